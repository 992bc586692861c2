package testnet

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

// Switch is the place that holds the bridge, br0.
const Switch = "switch"

// IPv4 returns the address of host i, counted from 1. RFC 2544 sets these aside for tests.
func IPv4(i int) netip.Addr { return netip.MustParseAddr(fmt.Sprintf("198.18.0.%d", i)) }

// IPv6 returns the other address of host i. RFC 5180 sets these aside for tests.
func IPv6(i int) netip.Addr { return netip.MustParseAddr(fmt.Sprintf("2001:2::%d", i)) }

// A Network is hosts on a switch. Each host has an eth0, and is named by its IPv4 address there.
type Network struct {
	// Prefix and the name of a host or the switch make the name of its namespace.
	Prefix string
	Hosts  []string
}

// New makes a network that lasts until the end of the test, which also needs the given programs.
func New(t testing.TB, hosts int, programs ...string) *Network {
	testenv.Root(t, append(programs, "ip")...)
	n := &Network{Prefix: "verbena-" + rand.Text()[:8] + "-"}
	n.addNamespace(t, Switch)
	n.Do(t, Switch, "ip link add br0 up type bridge")
	for i := 1; i <= hosts; i++ {
		host := IPv4(i).String()
		n.Hosts = append(n.Hosts, host)
		n.addNamespace(t, host)
		n.Do(t, Switch, "ip link add port%d master br0 up type veth peer name eth0 netns %s", i, n.Prefix+host)
		n.Do(t, host, "ip address add %s/24 dev eth0", host)
		n.Do(t, host, "ip address add %s/64 dev eth0 nodad", IPv6(i))
		n.Do(t, host, "ip link set eth0 up")
		n.Do(t, host, "ip link set lo up")
	}
	return n
}

func (n *Network) addNamespace(t testing.TB, name string) {
	proc.New(t, "ip", "netns", "add", n.Prefix+name).Output()
	t.Cleanup(func() { proc.New(t, "ip", "netns", "delete", n.Prefix+name).Output() })
}

// Command returns a command that runs on a host or the switch.
func (n *Network) Command(t testing.TB, where string, args ...string) *proc.Command {
	return proc.New(t, "ip", append([]string{"netns", "exec", n.Prefix + where}, args...)...)
}

// Do runs a command line, split at spaces, and returns its output.
func (n *Network) Do(t testing.TB, where, format string, args ...any) string {
	t.Helper()
	return n.Command(t, where, strings.Fields(fmt.Sprintf(format, args...))...).Output()
}

// DoOn runs command lines on a host, counted from 1. In them, # stands for that number.
func (n *Network) DoOn(t testing.TB, host int, lines ...string) {
	t.Helper()
	for _, line := range lines {
		n.Do(t, n.Hosts[host-1], "%s", strings.ReplaceAll(line, "#", strconv.Itoa(host)))
	}
}

// DoOnAll is DoOn for every host.
func (n *Network) DoOnAll(t testing.TB, lines ...string) {
	t.Helper()
	for i := range n.Hosts {
		n.DoOn(t, i+1, lines...)
	}
}

// Enter moves the calling goroutine to a host for good: the sockets that it opens are that host's.
func (n *Network) Enter(t testing.TB, host string) {
	namespace, err := os.Open("/run/netns/" + n.Prefix + host)
	require.NoError(t, err)
	defer namespace.Close()
	runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
	require.NoError(t, unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
}
