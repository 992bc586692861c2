package xdp

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

var programs = proc.NewPrograms("./tools/verbena", "./test/job/internal/rank")

func TestMain(m *testing.M) { programs.Main(m, "verbena-xdp-test-") }

// job returns a launcher on the first host, whose ranks run a scenario of the job tests.
func job(t *testing.T, n *testnet.Network, ranks int, flags []string, scenario ...string) *proc.Command {
	return n.Command(t, n.Hosts[0], slices.Concat([]string{
		programs.Path(t, "verbena"), "run", "-n", strconv.Itoa(ranks), "--link", "xdp",
	}, n.HostFlags(t), flags, []string{programs.Path(t, "rank")}, scenario)...)
}

// The scenario sums vectors of 8 MiB, and rank 0 checks them.
var reduce = []string{"-count=1048576", "wire"}

func reducedOn(wire mpi.Wire) string { return "correct: true\n" + wire.String() + "\n" }

// counter reads one of the stack's counters on a host.
func counter(t *testing.T, n *testnet.Network, host int, name string) (value int) {
	_, line, _ := strings.Cut(do(t, n, host, "nstat --ignore --noupdate --zeros %s", name), name)
	_, err := fmt.Sscan(line, &value)
	require.NoError(t, err)
	return value
}

func TestJobsBypassTheStack(t *testing.T) {
	t.Parallel()
	n := inFrames(t, "nstat")
	const tolerated = 8 << 20 / 4
	for _, wire := range []mpi.Wire{mpi.RoCE, mpi.IWARPUDP} {
		// The sockets serve until a path has been looked up, which on a busy machine may take much of a job.
		eventually(t, "a job that the stack hardly sees", func() bool {
			in, out := counter(t, n, 1, "IpExtInOctets"), counter(t, n, 2, "IpExtOutOctets")
			o := job(t, n, 2, []string{"--wire", wire.String()}, reduce...).Run()
			require.Equal(t, proc.Outcome{Stdout: reducedOn(wire)}, o)
			return counter(t, n, 1, "IpExtInOctets")-in < tolerated && counter(t, n, 2, "IpExtOutOctets")-out < tolerated
		})
	}
	for host := range n.Hosts {
		awaitDetached(t, n, host+1)
	}
}

func TestFurtherRanksOfAHostUseSocketsAndSaySo(t *testing.T) {
	t.Parallel()
	n := testnet.New(t, 2)
	o := job(t, n, 4, nil, reduce...).Run()
	require.Zero(t, o.Status, o.Stderr)
	assert.Equal(t, reducedOn(mpi.RoCE), o.Stdout)
	assert.Equal(t, 2, strings.Count(o.Stderr, "uses a socket"), o.Stderr)
}

func TestJobUnderLoss(t *testing.T) {
	t.Parallel()
	n := testnet.New(t, 3, "ethtool", "nft")
	n.Lose(t, 2)
	assert.Equal(t, reducedOn(mpi.RoCE), job(t, n, 3, nil, reduce...).Output())
}

func TestKilledRankLeavesNoProgramBehind(t *testing.T) {
	t.Parallel()
	n := testnet.New(t, 2)
	running := job(t, n, 2, nil, "idle")
	input, err := running.StdinPipe() // rank 0 waits until it is closed
	require.NoError(t, err)
	defer input.Close()
	require.NoError(t, running.Start())
	eventually(t, "both programs", func() bool { return attached(t, n, 1) && attached(t, n, 2) })

	for _, pid := range strings.Fields(do(t, n, 2, "ip netns pids %s", n.Prefix+n.Hosts[1])) {
		if program, _ := os.Readlink("/proc/" + pid + "/exe"); filepath.Base(program) == "rank" {
			id, err := strconv.Atoi(pid)
			require.NoError(t, err)
			require.NoError(t, syscall.Kill(id, syscall.SIGKILL))
		}
	}
	assert.Equal(t, 128+int(syscall.SIGKILL), running.Wait().Status)
	awaitDetached(t, n, 2)
	awaitRing(t, reopen(t, n, 2, testnet.IPv4(2)), reopen(t, n, 1, testnet.IPv4(1)))
}
