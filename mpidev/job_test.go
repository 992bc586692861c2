package mpidev_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/udp/tcp"
	"github.com/verbena-mpi/verbena/verbs"
)

const gigabit = 1e9

var (
	priorities = [...]verbs.Priority{verbs.Low, verbs.Normal, verbs.High}
	lossy      = sim.Faults{Loss: 0.03, Duplicate: 0.01, Reorder: 0.03, Jitter: 30 * time.Microsecond}
)

// A job is simulated ranks, each on a host of its own.
type job struct {
	wire    guestWire
	size    int     // 2 by default
	rails   []int64 // the rate of each; by default there is one of a gigabit
	network sim.Config
	device  mpidev.Config
}

// A rank has a context of each priority.
type rank struct {
	*mpidev.Device
	*sim.Host
	t                 *testing.T
	self              int
	all               []*rank
	nic               verbs.Device
	low, normal, high *mpidev.Context
}

// run calls f at each rank, and then closes its device unless f has.
func (j job) run(t *testing.T, f func(*rank)) {
	if j.rails == nil {
		j.rails = []int64{gigabit}
	}
	j.network.Rate = j.rails[0]
	network, ranks := sim.New(j.network), make([]*rank, max(j.size, 2))
	for self := range ranks {
		r := &rank{Host: network.NewHost(), t: t, self: self, all: ranks}
		ranks[self] = r
		j.open(r)
		r.Go(func() {
			defer r.nic.Close()
			f(r)
			require.NoError(t, r.Close())
		})
	}
	require.NoError(t, network.Run())
}

func (j job) open(r *rank) {
	for _, rate := range j.rails[1:] {
		r.AddInterface(rate)
	}
	var err error
	r.nic, err = softnic.Open(j.wire(func() udp.Link { return r.ListenAll() }, func() tcp.Link { return r.ListenTCP(0) }), r.Host)
	require.NoError(r.t, err)
	config := j.device
	config.Self, config.Size, config.Incarnation, config.Patience = r.self, len(r.all), 1, guestPatience
	config.Resolve = func(peer int) (netip.AddrPort, error) { return r.all[peer].nic.Addr(), nil }
	if config.Rails == nil {
		config.Rails = func(peer int) ([]netip.AddrPort, error) { return r.all[peer].nic.Rails(), nil }
	}
	r.Device, err = mpidev.Open(r.nic, config)
	require.NoError(r.t, err)
	for i, c := range [...]**mpidev.Context{&r.low, &r.normal, &r.high} {
		*c, err = r.NewContext(mpidev.ContextConfig{ID: uint64(i + 1), Priority: priorities[i]})
		require.NoError(r.t, err)
	}
}

func (r *rank) contexts() []*mpidev.Context { return []*mpidev.Context{r.low, r.normal, r.high} }

func (r *rank) now() time.Duration { return r.Host.Now() }

// die is what the end of the rank's process does.
func (r *rank) die() {
	require.NoError(r.t, r.nic.Close())
	_ = r.Close() // it can deliver nothing
}

// noise has no period that could hide a stripe in the wrong place.
var noise = func() []byte {
	b := make([]byte, 9<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}()

// payload is the message with a tag. It must not be changed.
func payload(n, tag int) []byte { return noise[tag:][:n] }

func (r *rank) send(c *mpidev.Context, dest, n, tag int) {
	r.t.Helper()
	require.NoError(r.t, c.Send(payload(n, tag), mpidev.ByteType, dest, tag))
}

func (r *rank) isend(c *mpidev.Context, dest, n, tag int) mpidev.Request {
	return c.Isend(payload(n, tag), mpidev.ByteType, dest, tag)
}

// recv requires the next message from the source to be the one described.
func (r *rank) recv(c *mpidev.Context, source, n, tag int) {
	r.t.Helper()
	buf := make([]byte, n)
	status, err := c.Recv(buf, mpidev.ByteType, source, mpidev.AnyTag)
	require.NoError(r.t, err)
	require.Equal(r.t, mpidev.Status{Source: source, Tag: tag, Count: n}, status)
	r.check(buf, tag)
}

func (r *rank) check(buf []byte, tag int) {
	r.t.Helper()
	require.True(r.t, bytes.Equal(payload(len(buf), tag), buf), "the %d bytes with tag %d differ", len(buf), tag)
}

// pingPong passes n bytes from rank 0 to rank 1 and none back, and returns how long that took.
func (r *rank) pingPong(c *mpidev.Context, n int) time.Duration {
	start := r.now()
	if r.self == 0 {
		r.send(c, 1, n, 0)
		r.recv(c, 1, 0, 0)
	} else {
		r.recv(c, 0, n, 0)
		r.send(c, 0, 0, 0)
	}
	return r.now() - start
}

// shift starts a collective that passes n bytes round the ring. The function waits for it, and checks them.
func (r *rank) shift(c *mpidev.Context, n, tag int) (wait func()) {
	size, dst := len(r.all), make([]byte, n)
	from := (r.self + size - 1) % size
	call := callOf(r.t, dst, func(b *offload.Builder) {
		b.Recv(from, 0, offload.Ref{Slot: offload.Dst, Len: n})
		b.Send((r.self+1)%size, 0, offload.Ref{Slot: offload.Src, Len: n})
	})
	call.Args.Src = payload(n, tag+r.self)
	request := c.Lane().StartCollective(call)
	return func() {
		require.NoError(r.t, outcome(request))
		r.check(dst, tag+from)
	}
}

// A window has room bytes at every rank.
type window struct {
	*mpidev.Window
	r      *rank
	memory []byte
}

func (r *rank) newWindow(c *mpidev.Context, id uint64, room int) *window {
	w, sizes := &window{r: r, memory: make([]byte, room)}, make([]int, len(r.all))
	for i := range sizes {
		sizes[i] = room
	}
	var err error
	w.Window, err = c.NewWindow(mpidev.WindowConfig{ID: id, Memory: w.memory, Sizes: sizes})
	require.NoError(r.t, err)
	_, err = c.Agree(0, 0)
	require.NoError(r.t, err)
	w.fence()
	return w
}

func (w *window) fence() {
	require.NoError(w.r.t, w.Synchronize(mpidev.Synchronization{Kind: mpidev.Fence}))
}

// shift puts n bytes into the next rank, and gets them back.
func (w *window) shift(n, tag int) {
	r, size := w.r, len(w.r.all)
	next, got := (r.self+1)%size, make([]byte, n)
	require.NoError(r.t, w.Access(&mpidev.Access{Verb: mpidev.Put, Element: 1, Target: next, Src: mpidev.Data{Buf: payload(n, tag+r.self)}}))
	w.fence()
	r.check(w.memory[:n], tag+(r.self+size-1)%size)
	require.NoError(r.t, w.Access(&mpidev.Access{Verb: mpidev.Get, Element: 1, Target: next, Dst: mpidev.Data{Buf: got}}))
	w.fence()
	r.check(got, tag+r.self)
}

// mingle runs rounds of every kind of traffic in all classes at once. All ranks draw the same plan from the seed.
func (r *rank) mingle(seed uint64, rounds int) {
	const largest = 300 << 10
	random, size := rand.New(rand.NewPCG(seed, 0)), len(r.all)
	length := func() int { return 1 + random.IntN([]int{100, 70 << 10, largest}[random.IntN(3)]) }
	anyContext := func() *mpidev.Context { return r.contexts()[random.IntN(len(priorities))] }
	w := r.newWindow(anyContext(), 9, largest)
	for range rounds {
		var waits []func()
		for tag := range 8 {
			c, from, to, n, early := anyContext(), random.IntN(size), random.IntN(size), length(), random.IntN(2) == 0
			if r.self == to {
				buf := make([]byte, n+tag)
				start := func() mpidev.Request { return c.Irecv(buf, mpidev.ByteType, from, tag) }
				if early {
					request := start()
					start = func() mpidev.Request { return request }
				}
				waits = append([]func(){func() {
					status, err := start().Wait()
					require.NoError(r.t, err)
					require.Equal(r.t, n, status.Count)
					r.check(buf[:n], tag)
					clear(buf)
					r.t.Cleanup(func() { require.Equal(r.t, len(buf), bytes.Count(buf, []byte{0}), "written after its end") })
				}}, waits...)
			}
			if pause := time.Duration(random.IntN(200)) * time.Microsecond; r.self == from {
				r.Sleep(pause)
				request := r.isend(c, to, n, tag)
				waits = append(waits, func() { require.NoError(r.t, outcome(request)) })
			}
		}
		shifted := r.shift(anyContext(), length(), 1)
		w.shift(length(), 2)
		for _, wait := range append(waits, shifted) {
			wait()
		}
	}
	require.NoError(r.t, w.Free())
}

func eachSeed(t *testing.T, seeds uint64, f func(t *testing.T, network sim.Config)) {
	for seed := range seeds {
		network := sim.Config{Seed: seed}
		if seed > 0 {
			network.Faults = lossy
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { f(t, network) })
	}
}
