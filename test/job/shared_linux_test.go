//go:build linux && !verbena_portable

package job

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

// sharing is a flag of the launcher that changes nothing.
const sharing = "--network-only=false"

// routes runs a job of that scenario, and returns the way from rank 0 to each other rank. The machine may deny direct
// copies, so they count as shared memory like the rest.
func routes(t *testing.T, ranks int, before ...string) []string {
	output := newJob(t, ranks, append(before, scenario(t, "routes", count(mebibyte))...)...).Output()
	return strings.Fields(strings.NewReplacer("direct", "shared", "rings", "shared").Replace(output))
}

// script is a command that runs shell code, which ends by running its arguments.
func script(code string) []string { return []string{"sh", "-c", code + ` "$@"`, "sh"} }

func TestRanksOfOneHostShareMemoryUnlessToldNotTo(t *testing.T) {
	assert.Equal(t, []string{"shared", "shared"}, routes(t, 3))
	for _, off := range [][]string{
		{"--network-only"}, {wireFlag(mpi.RoCE)}, {"env", "VERBENA_NETWORK_ONLY=1"}, {"env", "VERBENA_WIRE=roce"},
	} {
		assert.Equal(t, []string{"network"}, routes(t, 2, off...), off)
	}
	assert.Equal(t, []string{"network", "shared"}, routes(t, 3, script(`[ $PMI_RANK = 1 ] && export VERBENA_NETWORK_ONLY=1; exec`)...))
}

func TestSharedMemoryMixesWithTheNetwork(t *testing.T) {
	n := testnet.New(t, 2)
	hosts := n.HostFlags(t)
	assert.Equal(t, []string{"shared", "network", "network"}, routes(t, 4, hosts...))
	requireSolved(t, newJob(t, 4, append(hosts, programs.Path(t, "cg"), "-grid=32")...).Output())
}

func TestDeniedDirectCopiesGoThroughTheRingsS1(t *testing.T) {
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, 0); errno == unix.ENOSYS {
		t.Skip("there is no seccomp, as in an emulator")
	}
	assert.Equal(t, proc.Outcome{Stdout: "rings\n"}, newJob(t, 2, scenario(t, "sandboxed", "-confined=2", count(mebibyte))...).Run())

	o := newJob(t, 2, scenario(t, "sandboxed", "-confined=1", count(mebibyte))...).Run()
	assert.Zero(t, o.Status, "with only one side denied")
	assert.Empty(t, o.Stderr)
}

func TestFullDevShmIsNoObstacleS2(t *testing.T) {
	testenv.Root(t, "unshare", "mount")
	full := script(`mount -t tmpfs -o size=4k tmpfs /dev/shm && head -c 4096 /dev/zero >/dev/shm/full && exec`)
	assert.Equal(t, []string{"shared"}, routes(t, 2, append([]string{"unshare", "--mount"}, full...)...))
}

func TestRanksThatCannotAllocateRingsTakeTheNetworkS2(t *testing.T) {
	assert.Equal(t, []string{"network"}, routes(t, 2, script(`ulimit -f 8; exec`)...))
}

func TestSignalsLeaveNoFileS3(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		job := hold(t, 2, scenario(t, "idle")...)
		for _, pid := range job.pids {
			shared := regexp.MustCompile(`(?m) rw-s .* (/.*)$`).FindAllStringSubmatch(readProc(t, pid, "maps"), -1)
			require.NotEmpty(t, shared)
			for _, mapping := range shared {
				assert.Equal(t, "/memfd:verbena (deleted)", mapping[1], "memory that has no name to leave behind")
			}
		}
		require.NoError(t, syscall.Kill(job.pids[0], signal))
		assert.Equal(t, 128+int(signal), job.Wait().Status)
		files, _ := os.ReadDir("/dev/shm")
		for _, file := range files {
			assert.NotContains(t, file.Name(), "verbena")
		}
	}
}

func TestContainersWithOneHostNameTakeTheNetworkS4(t *testing.T) {
	n := testnet.New(t, 2)
	contain := fmt.Sprintf(`host=%s; [ $PMI_RANK = 2 ] && host=%s; exec ip netns exec %s$host`, n.Hosts[0], n.Hosts[1], n.Prefix)
	assert.Equal(t, []string{"shared", "network"}, routes(t, 3, script(contain)...))
}

func TestEndOfARankInSharedMemoryIsNamed(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^verbena: rank 2 [^\n]*\n$`, failLastRank(t, sharing, "kill").Stderr, "the cause, and no peer's complaint")
	assert.Contains(t, failLastRank(t, sharing, "return").Stderr, "rank 2: it has left the job")
}

func TestFrozenRankInSharedMemoryIsNamed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	assert.Regexp(t, `mpi: rank 2: .*no answer`, failLastRank(t, sharing, "freeze", "-patience=2s").Stderr)
}
