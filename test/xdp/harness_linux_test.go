package xdp

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/xdp"
)

// A family gives each host's address.
type family func(host int) netip.Addr

func eachFamily(t *testing.T, test func(*testing.T, family)) {
	t.Run("IPv4", func(t *testing.T) { test(t, testnet.IPv4) })
	t.Run("IPv6", func(t *testing.T) { test(t, testnet.IPv6) })
}

// on runs f on a host, counted from 1.
func on[T any](t testing.TB, n *testnet.Network, host int, f func() (T, error)) (result T, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		n.Enter(t, n.Hosts[host-1])
		result, err = f()
	}()
	<-done
	return result, err
}

func do(t testing.TB, n *testnet.Network, host int, format string, args ...any) string {
	t.Helper()
	return n.Do(t, n.Hosts[host-1], format, args...)
}

func tryXDP(t testing.TB, n *testnet.Network, host int, ip netip.Addr) (*xdp.Link, error) {
	return on(t, n, host, func() (*xdp.Link, error) { return xdp.Listen(netip.AddrPortFrom(ip, 0)) })
}

func openXDP(t testing.TB, n *testnet.Network, host int, ip netip.Addr) *xdp.Link {
	t.Helper()
	link, err := tryXDP(t, n, host, ip)
	require.NoError(t, err)
	closeAtEnd(t, link)
	return link
}

func openSocket(t testing.TB, n *testnet.Network, host int, ip netip.Addr) *udp.Socket {
	t.Helper()
	link, err := on(t, n, host, func() (*udp.Socket, error) { return udp.Listen(netip.AddrPortFrom(ip, 0)) })
	require.NoError(t, err)
	closeAtEnd(t, link)
	return link
}

func closeAtEnd(t testing.TB, link udp.Link) {
	t.Cleanup(func() {
		if err := link.Close(); err != nil {
			assert.ErrorIs(t, err, os.ErrClosed)
		}
	})
}

// pair returns links on the first two hosts, whose rings carry what they send to each other.
func pair(t testing.TB, n *testnet.Network, ip family) (a, b *xdp.Link) {
	a, b = openXDP(t, n, 1, ip(1)), openXDP(t, n, 2, ip(2))
	awaitRing(t, a, b)
	awaitRing(t, b, a)
	return a, b
}

var noise = func() []byte {
	b := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// runTo returns a run whose bytes depend on its shape.
func runTo(to netip.AddrPort, size, segment int) udp.Run {
	return udp.Run{Addr: to, Data: noise[size+segment:][:size], Segment: segment}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(proc.HangLimit); !done(); time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(end), "waiting for %s", what)
	}
}

func send(t testing.TB, from udp.Link, runs ...udp.Run) {
	t.Helper()
	n, err := from.Send(runs)
	require.NoError(t, err)
	require.Equal(t, len(runs), n)
}

// drain returns a copy of each datagram that has arrived, as a run of its own.
func drain(link udp.Link) (got []udp.Run) {
	for runs := link.Receive(); len(runs) > 0; runs = link.Receive() {
		for _, run := range runs {
			for _, datagram := range run.Datagrams() {
				run.Data = bytes.Clone(datagram)
				got = append(got, run)
			}
		}
	}
	return got
}

// receive waits for n datagrams. It polls only when the link's descriptors say so, which tests that they wake a sleeper.
func receive(t testing.TB, link udp.Link, n int) (got []udp.Run) {
	t.Helper()
	var fds []unix.PollFd
	for _, fd := range link.FDs() {
		fds = append(fds, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	for end := time.Now().Add(proc.HangLimit); len(got) < n; {
		require.True(t, time.Now().Before(end), "%d of %d datagrams came", len(got), n)
		if ready, _ := unix.Poll(fds, 1000); ready > 0 {
			got = append(got, drain(link)...)
		}
	}
	require.Len(t, got, n)
	return got
}

// expect requires the datagrams of runs to arrive next, in order.
func expect(t testing.TB, link udp.Link, from netip.AddrPort, runs ...udp.Run) []udp.Run {
	t.Helper()
	var want [][]byte
	for _, run := range runs {
		for _, datagram := range run.Datagrams() {
			want = append(want, datagram)
		}
	}
	got := receive(t, link, len(want))
	for i := range got {
		require.Equal(t, from, got[i].Addr)
		require.True(t, bytes.Equal(want[i], got[i].Data), "datagram %d has %d bytes, and should have %d others",
			i, len(got[i].Data), len(want[i]))
	}
	return got
}

// carry sends runs, and requires them to arrive.
func carry(t testing.TB, from, to udp.Link, runs ...udp.Run) []udp.Run {
	t.Helper()
	send(t, from, runs...)
	return expect(t, to, from.Addr(), runs...)
}

// awaitRing probes until a datagram has arrived that the sender's ring carried. It leaves none under way.
func awaitRing(t testing.TB, from *xdp.Link, to udp.Link) {
	t.Helper()
	var byRing []byte
	probe := 0
	eventually(t, "the ring to carry a datagram", func() bool {
		if byRing == nil || probe%100 == 0 { // the last may have been lost
			run, before := udp.Run{Addr: to.Addr(), Data: noise[probe:][:16]}, from.Counters().RingSent
			if _, _ = from.Send([]udp.Run{run}); from.Counters().RingSent > before { // it fails while the link is down
				byRing = run.Data
			}
		}
		probe++
		got := drain(to)
		return len(got) > 0 && bytes.Equal(got[len(got)-1].Data, byRing)
	})
}

// since returns a function that tells what a link has counted from now on.
func since(link *xdp.Link) func() xdp.Counters {
	start := link.Counters()
	return func() xdp.Counters {
		now := link.Counters()
		return xdp.Counters{
			RingSent: now.RingSent - start.RingSent, RingReceived: now.RingReceived - start.RingReceived,
			SocketSent: now.SocketSent - start.SocketSent, SocketReceived: now.SocketReceived - start.SocketReceived,
		}
	}
}
