package mpi_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	maxEager     = 64 * kib
	maxLoneEager = 256 * kib // for a blocking send on a network
	// A message of the first size travels with its envelope, and one of the second by rendezvous.
	eager, rendezvous = 96, maxLoneEager + 2*kib

	// promptly is far longer than any exchange on a network without faults, and shorter than any timeout.
	promptly = 100 * time.Millisecond
)

// noise is what tests send. Parts at different offsets differ, and none may be changed.
var noise = func() []byte {
	b := make([]byte, 17*mib)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func payload(offset, n int) []byte { return noise[offset:][:n] }

// A program is one rank's. The simulator lets it fail the test with require.
type program func(world *mpi.Comm, h *sim.Host)

// simulateOn runs ranks on the network's wire, and checks that nothing else carried their data.
func simulateOn(t *testing.T, network *network, size int, p program, opts ...mpi.Option) {
	t.Helper()
	worlds := make([]*mpi.Comm, size)
	require.NoError(t, mpitest.Simulate(network.Network, size, func(world *mpi.Comm, h *sim.Host) error {
		worlds[world.Rank()] = world
		p(world, h)
		return nil
	}, append(opts, mpi.WithWire(network.wire))...), "on %s", network.wire)
	network.requireCarried(t, worlds)
}

// simulate runs ranks once on each wire, on a network without faults.
func simulate(t *testing.T, size int, p program, opts ...mpi.Option) {
	t.Helper()
	for _, wire := range mpi.Wires() {
		t.Log("on", wire)
		simulateOn(t, newNetwork(wire, sim.Config{}), size, p, opts...)
	}
}

// loopback runs ranks once on each wire, with real sockets.
func loopback(t *testing.T, size int, f func(*mpi.Comm) error) {
	t.Helper()
	for _, wire := range mpi.Wires() {
		require.NoError(t, mpitest.Loopback(size, f, mpi.WithWire(wire)), "on %s", wire)
	}
}

func eachWire(t *testing.T, f func(*testing.T, mpi.Wire)) {
	for _, wire := range mpi.Wires() {
		t.Run(wire.String(), func(t *testing.T) { f(t, wire) })
	}
}

// wireOf deals cases out among the wires.
func wireOf(i int) mpi.Wire { return mpi.Wires()[i%len(mpi.Wires())] }

// byRank gives each rank a program of its own.
func byRank(programs ...program) program {
	return func(world *mpi.Comm, h *sim.Host) { programs[world.Rank()](world, h) }
}

// spawn runs f on a simulated goroutine, and returns a function that waits for it.
func spawn(h *sim.Host, f func()) (join func()) {
	ended := h.NewParker()
	h.Go(func() {
		f()
		ended.Unpark()
	})
	return ended.Park
}

func bothProtocols(t *testing.T, f func(t *testing.T, n int)) {
	t.Run("eager", func(t *testing.T) { f(t, eager) })
	t.Run("rendezvous", func(t *testing.T) { f(t, rendezvous) })
}

// expect receives a message, and requires it to be want.
func expect(t *testing.T, c *mpi.Comm, want []byte, source, tag int) {
	t.Helper()
	got := make([]byte, len(want))
	status, err := mpi.Recv(c, got, source, tag)
	require.NoError(t, err)
	require.Equal(t, len(want), status.Count)
	requireSame(t, want, got)
}

// requireSame is require.Equal without a diff of megabytes.
func requireSame(t *testing.T, want, got []byte) {
	if !bytes.Equal(want, got) {
		t.Helper()
		require.FailNow(t, "the data differs", "want %d bytes: %.16x\n got %d bytes: %.16x", len(want), want, len(got), got)
	}
}

func wait(r mpi.Request) error {
	_, err := r.Wait()
	return err
}

func recv[T any](c *mpi.Comm, buf []T, source, tag int) error {
	_, err := mpi.Recv(c, buf, source, tag)
	return err
}

// requireError requires an error of a kind, which names each of the facts.
func requireError(t *testing.T, err, kind error, facts ...string) {
	t.Helper()
	require.ErrorIs(t, err, kind)
	for _, fact := range facts {
		require.ErrorContains(t, err, fact)
	}
}

func requireRank0Error(t *testing.T, err error) {
	t.Helper()
	var gone *mpi.PeerError
	require.ErrorAs(t, err, &gone)
	require.Zero(t, gone.Rank, "%v", err)
}

// requireUsable passes a message round the ranks, and counts them.
func requireUsable(t *testing.T, c *mpi.Comm) {
	t.Helper()
	sent := mpi.Isend(c, payload(0, eager), (c.Rank()+1)%c.Size(), 0)
	expect(t, c, payload(0, eager), mpi.AnySource, mpi.AnyTag)
	require.NoError(t, wait(sent))
	ranks := []int{1}
	require.NoError(t, mpi.Allreduce(c, ranks, ranks, mpi.Sum))
	require.Equal(t, c.Size(), ranks[0])
}

// A trial is one seed's network, and the source of all else that a property test draws.
type trial struct {
	*rand.Rand
	seed    uint64
	network *network
}

func newTrial(wire mpi.Wire, seed uint64) trial {
	r := rand.New(rand.NewPCG(seed, 1))
	return trial{r, seed, newNetwork(wire, sim.Config{Seed: seed, Faults: sim.Faults{
		Loss:      pick(r, 0, 0.01, 0.05, 0.1, 0.2),
		Duplicate: 0.05 * r.Float64(),
		Reorder:   0.1 * r.Float64(),
		Corrupt:   0.02 * r.Float64(),
		Jitter:    upTo(r, 50*time.Microsecond),
	}})}
}

// ranks goes through 1 to 33 with the seeds, in strides so that a few seeds span the range.
func (tr trial) ranks() int { return 1 + int(tr.seed*8%33) }

// forRank returns a source for what only one goroutine draws.
func (tr trial) forRank(rank int) *rand.Rand { return rand.New(rand.NewPCG(tr.seed, uint64(2+rank))) }

// sweep checks a property under each seed, and that the network really did each kind of harm to datagrams. The quick seeds,
// of which the ordinary suite tries a dozen, are dealt out among the wires. A full sweep gives all to each.
func sweep(t *testing.T, quick uint64, property func(*testing.T, trial)) {
	t.Parallel()
	seeds, wires := testenv.Seeds(testenv.Scale(min(quick, 12), quick), 1000), mpi.Wires()
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		var lost, duplicated, reordered, corrupted, left int
		for seed := range seeds {
			if seeds <= quick && wires[seed%uint64(len(wires))] != wire {
				continue
			}
			left++
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				tr := newTrial(wire, seed)
				property(t, tr)
				s := tr.network.Counters()
				lost, duplicated, reordered, corrupted = lost+s.Lost, duplicated+s.Duplicated, reordered+s.Reordered, corrupted+s.Corrupted
				left--
			})
		}
		if left == 0 && seeds >= quick && wire != mpi.IWARPTCP {
			require.NotContains(t, []int{lost, duplicated, reordered, corrupted}, 0, "a kind of fault never happened")
		}
	})
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func upTo(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }

// dawdle sometimes sleeps, so that either side of an exchange may come first.
func dawdle(r *rand.Rand, h *sim.Host) {
	if r.IntN(4) == 0 {
		h.Sleep(upTo(r, pick(r, 20*time.Microsecond, time.Millisecond)))
	}
}

func filled[T any](n int, v T) []T { return slices.Repeat([]T{v}, n) }

func either[T any](odd bool, usual, other T) T {
	if odd {
		return other
	}
	return usual
}
