package udp_test

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/udp"
)

// enterNamespace moves the test to a network of its own, with a cable between the interfaces near and far. The thread
// stays locked, so it ends with the test, and the namespace with it.
func enterNamespace(t *testing.T) {
	testenv.Root(t, "ip")
	runtime.LockOSThread()
	require.NoError(t, unix.Unshare(unix.CLONE_NEWNET))
	ip(t, `link set lo up
		link add near type veth peer name far
		link set near up
		link set far up
		address add 198.18.0.1/24 dev near
		address add 2001:2::1/64 dev near nodad
		address add fe80::1/64 dev near nodad
		address add fe80::2/64 dev far nodad
		address add fe80::3/64 dev near nodad
		address add fe80::3/64 dev far nodad
	`)
	// IPv6 adds an interface's multicast route only once the kernel has noticed the carrier.
	for deadline := time.Now().Add(5 * time.Second); strings.Count(ip(t, "route show table all"), "ff00::/8") < 2; {
		require.True(t, time.Now().Before(deadline), "the cable did not come up")
	}
}

func ip(t *testing.T, commands string) string {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(commands)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestLinkLocalAddressesHaveNoZone(t *testing.T) {
	enterNamespace(t)
	a, b := openSocketAt(t, "[fe80::1%near]:0"), openSocketAt(t, "[fe80::2]:0")
	assert.Equal(t, "fe80::1", a.Addr().Addr().String())
	assert.Equal(t, 1500-48, a.Limits().Datagram)
	b.expect(t, a.send(t, runTo(b, 1452, 1452)))
	a.expect(t, b.send(t, runTo(a, min(b.Limits().Segments, 5)*1452, 1452)))

	_, err := udp.Listen(netip.MustParseAddrPort("[fe80::1%far]:0"))
	assert.ErrorContains(t, err, "no interface has the address")
	_, err = udp.Listen(netip.MustParseAddrPort("[fe80::3]:0"))
	assert.ErrorContains(t, err, "needs a zone")
	openSocketAt(t, "[fe80::3%far]:0")
}

func TestGroupsWorkOnARealInterface(t *testing.T) {
	for name, addrs := range map[string][3]string{
		"IPv4":           {"198.18.0.1:0", "198.18.0.1:0", "198.18.0.1:0"},
		"IPv6":           {"[2001:2::1]:0", "[2001:2::1]:0", "[2001:2::1]:0"},
		"across a cable": {"[fe80::1]:0", "[fe80::2]:0", "[fe80::2]:0"},
	} {
		t.Run(name, func(t *testing.T) {
			enterNamespace(t)
			groupReachesItsMembersOnly(t, openSocketAt(t, addrs[0]), openSocketAt(t, addrs[1]), openSocketAt(t, addrs[2]))
		})
	}
}

func TestGroupIsHeardOnTheLinksInterfaceOnly(t *testing.T) {
	enterNamespace(t)
	for inner, outer := range map[string]string{loopback4: "198.18.0.1:0", loopback6: "[2001:2::1]:0"} {
		a, b := openSocketAt(t, inner), openSocketAt(t, outer)
		group := a.group(1)
		if a.Limits().IPv6 {
			group = netip.AddrPortFrom(netip.MustParseAddr("ff15::1"), group.Port()) // wider than one link
		}
		join(t, group, a, b)
		b.expect(t, b.send(t, runAt(group, 8, 8)))
		assert.Empty(t, a.Receive())
	}
}

func TestMulticastLeavesWithTheHeaderOfUnicast(t *testing.T) {
	enterNamespace(t)
	far, err := net.InterfaceByName("far")
	require.NoError(t, err)
	capture, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(capture)
	ipv4 := binary.NativeEndian.Uint16([]byte{0x08, 0x00})
	require.NoError(t, unix.Bind(capture, &unix.SockaddrLinklayer{Protocol: ipv4, Ifindex: far.Index}))
	require.NoError(t, unix.SetsockoptTimeval(capture, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 5}))

	a := openSocketAt(t, "198.18.0.1:0")
	for range 3 {
		a.send(t, runAt(a.group(1), 8, 8))
		var header [20]byte
		_, err := unix.Read(capture, header[:])
		require.NoError(t, err)
		assert.EqualValues(t, capable, header[1])
		assert.Equal(t, []byte{0, 0, 0x40, 0}, header[4:8], "ID 0 and Don't Fragment")
	}
}

func TestPinnedSocketLeavesByItsOwnInterfaceOfASharedSubnet(t *testing.T) {
	enterNamespace(t)
	ip(t, `address add 198.18.0.2/24 dev far
		address add 2001:2::2/64 dev far nodad
	`)
	// The kernel asks for a neighbour on the interface that it has chosen. Nobody here has these addresses.
	for i, from := range []struct{ addr, dev string }{
		{"198.18.0.1:0", "near"}, {"198.18.0.2:0", "far"}, {"[2001:2::1]:0", "near"}, {"[2001:2::2]:0", "far"},
	} {
		a := openSocketAt(t, from.addr)
		require.NoError(t, a.Link.(*udp.Socket).Pin())
		to := a.Addr().Addr()
		for range 10 * (i + 1) {
			to = to.Next()
		}
		a.send(t, runAt(netip.AddrPortFrom(to, 9), 8, 8))
		assert.Contains(t, ip(t, "neighbour show nud all to "+to.String()), "dev "+from.dev)
	}
}

func TestBadRouteLeavesOffloadOn(t *testing.T) {
	for _, c := range []struct{ from, to string }{{"198.18.0.1:0", "198.18.0.9"}, {"[2001:2::1]:0", "2001:2::9"}} {
		t.Run(c.to, func(t *testing.T) {
			enterNamespace(t)
			a := openSocketAt(t, c.from)
			limits := a.Limits()
			run := runAt(netip.AddrPortFrom(netip.MustParseAddr(c.to), 9), min(limits.Segments, 3)*1400, 1400)
			for _, route := range []string{"blackhole " + c.to, c.to + " dev near mtu 1300"} {
				ip(t, "route replace "+route)
				_, err := a.Send([]udp.Run{run})
				require.Error(t, err, route)
				assert.NotErrorIs(t, err, udp.ErrNoSegmentation, route)
				assert.Equal(t, limits, a.Limits(), route)
			}
		})
	}
}
