package job

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// switchName is the namespace that holds the bridge.
const switchName = "switch"

// A testnet is hosts on one machine: network namespaces on a bridge, with no route out. Each host has an eth0, and is
// named by its address there.
type testnet struct {
	t      *testing.T
	prefix string // of its namespaces
	hosts  []string
}

// newTestnet makes a network that lasts until the end of the test, which also needs the given programs.
func newTestnet(t *testing.T, hosts int, programs ...string) *testnet {
	testenv.Root(t, append(programs, "ip")...)
	n := &testnet{t: t, prefix: "verbena-" + rand.Text()[:8] + "-"}
	n.addNamespace(switchName)
	n.do(switchName, "ip link add br0 up type bridge")
	for i := 1; i <= hosts; i++ {
		host := fmt.Sprintf("198.18.0.%d", i) // RFC 2544 sets these aside for tests
		n.hosts = append(n.hosts, host)
		n.addNamespace(host)
		n.do(switchName, "ip link add port%d master br0 up type veth peer name eth0 netns %s", i, n.prefix+host)
		n.do(host, "ip address add %s/24 dev eth0", host)
		n.do(host, "ip link set eth0 up")
		n.do(host, "ip link set lo up")
	}
	return n
}

func (n *testnet) addNamespace(name string) {
	newCommand(n.t, "ip", "netns", "add", n.prefix+name).output()
	n.t.Cleanup(func() { assert.Zero(n.t, newCommand(n.t, "ip", "netns", "delete", n.prefix+name).run()) })
}

// command returns a command that runs on a host or the switch.
func (n *testnet) command(where string, args ...string) *command {
	return newCommand(n.t, "ip", append([]string{"netns", "exec", n.prefix + where}, args...)...)
}

// do runs a command line, split at spaces, and returns its output.
func (n *testnet) do(where, format string, args ...any) string {
	n.t.Helper()
	return n.command(where, strings.Fields(fmt.Sprintf(format, args...))...).output()
}

// run runs a job with two ranks on each host, and returns its output.
func (n *testnet) run(args ...string) string {
	n.t.Helper()
	flags := []string{"--host", strings.Join(n.hosts, ","), "--rsh", "sh testdata/rsh " + n.prefix}
	return newJob(n.t, 2*len(n.hosts), append(flags, args...)...).output()
}

// turnOff turns off features of every host's interface, by their names in ethtool.
func (n *testnet) turnOff(features ...string) {
	for _, host := range n.hosts {
		n.do(host, "ethtool -K eth0 %s off", strings.Join(features, " off "))
	}
}

// cutFrames makes hosts cut a run into frames before the link. Otherwise veth hands it across whole.
func (n *testnet) cutFrames() { n.turnOff("tx-udp-segmentation") }

// lose makes the switch drop a share of the frames at random.
func (n *testnet) lose(percent int) {
	n.cutFrames()
	n.do(switchName, "nft add table bridge faults")
	n.do(switchName, "nft add counter bridge faults lost")
	n.do(switchName, "nft add chain bridge faults lose { type filter hook forward priority 0 ; }")
	n.do(switchName, "nft add rule bridge faults lose ether type ip numgen random mod 100 < %d counter name lost drop", percent)
}

// requireLoss checks that the switch did drop frames.
func (n *testnet) requireLoss() {
	require.Regexp(n.t, `packets [1-9]`, n.do(switchName, "nft list counter bridge faults lost"))
}
