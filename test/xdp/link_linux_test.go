package xdp

import (
	"math/rand/v2"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/test/internal/testnet"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/xdp"
)

// inFrames returns two hosts that cut runs up themselves, so that a link sends all of them by its ring.
func inFrames(t *testing.T, programs ...string) *testnet.Network {
	n := testnet.New(t, 2, append(programs, "ethtool")...)
	n.TurnOff(t, "tx-udp-segmentation")
	return n
}

// longRun is as long as the link allows, and ends in a short datagram if it has several.
func longRun(from udp.Link, to netip.AddrPort, segment int) udp.Run {
	return runTo(to, min(from.Limits().Segments, udp.MaxRun/segment)*segment-segment/2, segment)
}

// anyRun returns a lone datagram, a run that is shorter than one frame, or a long one.
func anyRun(r *rand.Rand, from udp.Link, to netip.AddrPort) udp.Run {
	segment := 2 + r.IntN([]int{100, from.Limits().Datagram - 1}[r.IntN(2)])
	datagrams := min([]int{1, 1, 2, 40}[r.IntN(4)], from.Limits().Segments)
	return runTo(to, datagrams*segment-r.IntN(segment), segment)
}

// carryByRing repeats runs until the ring has sent them all. It may not at first, if the neighbour is due for a check.
func carryByRing(t *testing.T, from, to *xdp.Link, runs ...udp.Run) {
	eventually(t, "the ring to carry the runs", func() bool {
		sent, received := since(from), since(to)
		datagrams := uint64(len(carry(t, from, to, runs...)))
		require.Equal(t, datagrams, sent().RingSent+sent().SocketSent)
		require.Equal(t, datagrams, received().RingReceived+received().SocketReceived)
		return sent().RingSent == datagrams
	})
}

func TestRingsCarryEverySize(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, ip family) {
		a, b := pair(t, inFrames(t), ip)
		assert.Equal(t, xdp.Generic, a.Mode())
		for size := 1; size <= a.Limits().Datagram; size++ {
			carryByRing(t, a, b, runTo(b.Addr(), size, size))
		}
		for range 100 { // every frame is used again
			carryByRing(t, a, b, longRun(a, b.Addr(), 1000), runTo(b.Addr(), 8, 0))
		}
		assert.Greater(t, b.Counters().RingReceived, uint64(a.Limits().Datagram))
	})
}

func TestJumboFrames(t *testing.T) {
	t.Parallel()
	for _, mtu := range []int{1779, 3826, 3827, 9000} { // around the sizes of the buffers
		n := inFrames(t)
		for host := 1; host <= 2; host++ {
			n.Do(t, testnet.Switch, "ip link set port%d mtu %d", host, mtu)
			do(t, n, host, "ip link set eth0 mtu %d", mtu)
		}
		ip := []family{testnet.IPv4, testnet.IPv6}[mtu%2]
		a, b := pair(t, n, ip)
		socket, largest, received := openSocket(t, n, 2, ip(2)), a.Limits().Datagram, since(b)
		require.Equal(t, socket.Limits().Datagram, largest)
		for size := largest; size > 0; size -= 19 {
			carryByRing(t, a, b, runTo(b.Addr(), size, size), longRun(a, b.Addr(), largest))
		}
		assert.Greater(t, received().RingReceived, uint64(largest/19), "MTU %d", mtu)
		carry(t, a, socket, runTo(socket.Addr(), largest, largest))
		carry(t, socket, a, longRun(socket, a.Addr(), largest))
	}
}

// With offload, a run crosses a veth as one packet, and takes the sockets at both ends while a lone datagram takes the rings.
func TestRunsKeepTheirOrderAndBoundariesBetweenAnyLinks(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, ip family) {
		n := testnet.New(t, 2, "ethtool")
		a, b := pair(t, n, ip)
		near, far := openSocket(t, n, 1, ip(1)), openSocket(t, n, 2, ip(2))
		awaitRing(t, a, far)
		keepToOneProcessor(t)
		r := rand.New(rand.NewPCG(1, 1))
		exchange := func() {
			for _, ends := range [][2]udp.Link{{a, b}, {a, far}, {far, a}, {a, near}, {near, a}, {a, a}} {
				from, to := ends[0], ends[1]
				for range 30 {
					runs := []udp.Run{anyRun(r, from, to.Addr()), anyRun(r, from, to.Addr()), anyRun(r, from, to.Addr())}
					send(t, from, runs[0])
					send(t, from, runs[1:]...)
					expect(t, to, from.Addr(), runs...)
				}
			}
		}
		exchange()

		// With finished checksums, the rings take a socket's datagrams too.
		n.TurnOff(t, "tx")
		received := since(a)
		exchange()
		assert.Greater(t, received().RingReceived, uint64(45))
	})
}

// keepToOneProcessor keeps a veth from reordering what the test sends: each processor has its own backlog of frames.
func keepToOneProcessor(t *testing.T) {
	runtime.LockOSThread() // never unlocked, so that the thread ends with the test
	var allowed, one unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &allowed))
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	require.NoError(t, unix.SchedSetaffinity(0, &one))
}

func TestOneSendReachesPeersOfEveryKind(t *testing.T) {
	t.Parallel()
	n := testnet.New(t, 3)
	a, b := pair(t, n, testnet.IPv4)
	peers := []udp.Link{b, openSocket(t, n, 1, testnet.IPv4(1)), openXDP(t, n, 3, testnet.IPv4(3)), openSocket(t, n, 2, testnet.IPv4(2))}
	r := rand.New(rand.NewPCG(2, 2))
	for range 20 {
		var all []udp.Run
		each := make([][]udp.Run, len(peers))
		for range 6 {
			i := r.IntN(len(peers))
			run := runTo(peers[i].Addr(), 1+r.IntN(100*min(a.Limits().Segments, 2)), 100)
			all, each[i] = append(all, run), append(each[i], run)
		}
		send(t, a, all...)
		for i, peer := range peers {
			expect(t, peer, a.Addr(), each[i]...)
		}
	}
}

func TestRingDoesNotOvertakeWhatWaitsInTheQdisc(t *testing.T) {
	t.Parallel()
	n := testnet.New(t, 2, "tc")
	a, b := pair(t, n, testnet.IPv4)
	do(t, n, 1, "tc qdisc add dev eth0 root tbf rate 20mbit burst 4k limit 1m")
	awaitRing(t, a, b)
	long, lone := longRun(a, b.Addr(), 1400), runTo(b.Addr(), 8, 8)
	send(t, a, long)
	send(t, a, lone)
	expect(t, b, a.Addr(), long, lone)
	awaitRing(t, a, b)
}

func TestRingsHoldWhatTheLimitsPromise(t *testing.T) {
	t.Parallel()
	a, b := pair(t, testnet.New(t, 2), testnet.IPv4)
	run, fit := runTo(b.Addr(), 1, 1), b.Limits().ReceiveBuffer/udp.Footprint(1)
	for range fit {
		send(t, a, run)
	}
	receive(t, b, fit)

	for range 3 * fit {
		send(t, a, run)
	}
	awaitRing(t, a, b) // an overflow costs only datagrams
}

func TestRingsTakeOverAgainAfterTheSocketHasOverflowed(t *testing.T) {
	t.Parallel()
	n := testnet.New(t, 2)
	a, b := pair(t, n, testnet.IPv4)
	local := openSocket(t, n, 2, testnet.IPv4(2))
	for range 2 * local.Limits().ReceiveBuffer / 1400 {
		send(t, local, runTo(b.Addr(), 1400, 1400))
	}
	received := since(b)
	eventually(t, "the ring to take a datagram", func() bool {
		awaitRing(t, a, b)
		return received().RingReceived > 0
	})
}

func TestBadRunsAreRefusedAsASocketRefusesThem(t *testing.T) {
	t.Parallel()
	n := inFrames(t)
	a, b := pair(t, n, testnet.IPv4)
	good, to := runTo(b.Addr(), 8, 8), b.Addr()
	for _, bad := range []udp.Run{
		runTo(to, 1473, 1473), runTo(to, 100, 1), runTo(to, 70000, 1400), {Addr: to, Data: good.Data, DSCP: 64},
		runTo(netip.AddrPortFrom(to.Addr(), 0), 8, 8), runTo(netip.AddrPortFrom(testnet.IPv6(2), 1), 8, 8), {},
	} {
		limits := a.Limits()
		sent, err := a.Send([]udp.Run{good, bad, good})
		assert.Equal(t, 1, sent)
		assert.EqualError(t, err, limits.Check(&bad).Error())
		expect(t, b, a.Addr(), good)
	}
	_, err := a.Send([]udp.Run{runTo(netip.MustParseAddrPort("198.19.0.1:1"), 8, 8)})
	assert.ErrorIs(t, err, syscall.ENETUNREACH)

	require.NoError(t, a.Close())
	_, err = a.Send([]udp.Run{good})
	assert.ErrorIs(t, err, os.ErrClosed)
	assert.Empty(t, a.Receive())
}

func TestGroups(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, ip family) {
		n := testnet.New(t, 2)
		floodGroups(t, n)
		a, b := pair(t, n, ip)
		group := groupOf(a, a.Addr().Port())
		for range 2 {
			require.NoError(t, join(t, n, 1, a, group))
			require.NoError(t, join(t, n, 2, b, group))
			assert.ErrorIs(t, join(t, n, 2, b, group), udp.ErrJoined)
			for size := 1; size < 5; size++ {
				run := runTo(group, size, size)
				assert.Equal(t, &group, carry(t, a, b, run)[0].Group)
				expect(t, a, a.Addr(), run)
				assert.Nil(t, carry(t, a, b, runTo(b.Addr(), size, size))[0].Group)
			}
			require.NoError(t, b.Leave(group))
			carry(t, a, a, runTo(group, 8, 8))
			assert.Empty(t, drain(b))
			require.NoError(t, a.Leave(group))
		}
		assert.ErrorIs(t, b.Leave(group), udp.ErrNotJoined)
	})
}

// floodGroups spares a test the wait for the switch to learn of members, and for IPv6's multicast route.
func floodGroups(t *testing.T, n *testnet.Network) {
	n.Do(t, testnet.Switch, "ip link set br0 type bridge mcast_snooping 0")
	for host := range n.Hosts {
		n.Rail(0).SetUp(t, host+1)
		eventually(t, "the multicast route", func() bool { return do(t, n, host+1, "ip -6 route show table local ff00::/8") != "" })
	}
}

func groupOf(link udp.Link, port uint16) netip.AddrPort {
	if link.Limits().IPv6 {
		return netip.AddrPortFrom(netip.MustParseAddr("ff12::1"), port)
	}
	return netip.AddrPortFrom(netip.MustParseAddr("239.255.0.1"), port)
}

// join opens the group's socket on the link's host.
func join(t *testing.T, n *testnet.Network, host int, link udp.Link, group netip.AddrPort) error {
	_, err := on(t, n, host, func() (any, error) { return nil, link.Join(group) })
	return err
}

func TestExchangeByTheRingsAllocatesNothing(t *testing.T) {
	a, b := pair(t, testnet.New(t, 2), testnet.IPv4)
	runs := []udp.Run{runTo(b.Addr(), 8, 8)}
	assert.Zero(t, testing.AllocsPerRun(10_000, func() {
		_, _ = a.Send(runs)
		b.Receive()
	}))
}

// An error that is pending on a socket lasts until the socket is next read.
func TestIdleReceiveLeavesTheSocketAlone(t *testing.T) {
	t.Parallel()
	link := openXDP(t, testnet.New(t, 1), 1, testnet.IPv4(1))
	drain(link)
	socket := link.FDs()[len(link.FDs())-1]
	require.NoError(t, unix.SetsockoptInt(socket, unix.SOL_IP, unix.IP_RECVERR, 1))
	send(t, link, runTo(netip.AddrPortFrom(testnet.IPv4(1), 1), 8, 8))
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(socket)}}, 60_000)
	for range 10_000 {
		require.Empty(t, link.Receive())
	}
	pending, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_ERROR)
	require.NoError(t, err)
	assert.Equal(t, unix.ECONNREFUSED, unix.Errno(pending))
}
