package job

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

// windowJob returns the output of a job whose ranks first run the shell code. It must leave no temporary file.
func windowJob(t *testing.T, ranks int, before []string, code, name string, n int) string {
	dir := t.TempDir()
	args := slices.Concat(before, []string{"env", "TMPDIR=" + dir, "sh", "-c", code + "\n" + `exec "$@"`, "sh"})
	output := newJob(t, ranks, append(args, scenario(t, name, count(n))...)...).Output()
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
	return output
}

func TestSameHostAndRemoteRanksShareACounterO3(t *testing.T) {
	assert.Equal(t, "2000 2000\n", windowJob(t, 4, nil, `[ $PMI_RANK -ge 2 ] && export VERBENA_NETWORK_ONLY=1`, "counter", 500))
}

func TestRanksAcrossHostsShareACounterUnderLossO3(t *testing.T) {
	n := testnet.New(t, 2, "ethtool", "nft")
	n.Lose(t, 5)
	hosts := n.HostFlags(t)
	assert.Equal(t, "2000 2000\n", windowJob(t, 4, hosts, "", "counter", 500))
	assert.Equal(t, "mapped\nsent\nsent\n", windowJob(t, 4, hosts, "", "allocated", mebibyte))
}

func TestRanksOfOneHostMapAnAllocatedWindow(t *testing.T) {
	const n = 2 * mebibyte
	assert.Equal(t, "sent\nmapped\n", windowJob(t, 3, nil, `[ $PMI_RANK = 1 ] && export VERBENA_NETWORK_ONLY=1`, "allocated", n))
	assert.Equal(t, "sent\n", windowJob(t, 2, nil, "ulimit -f 8", "allocated", n), "each allocates its own")
}

func TestLargeSharedWindowWorksOrFailsAtCreationS2(t *testing.T) {
	assert.Equal(t, "filled\nfilled\n", windowJob(t, 2, nil, "", "sharedwin", 100<<20))
	failures := windowJob(t, 2, nil, "ulimit -f 8", "sharedwin", 100<<20)
	assert.Regexp(t, `^(AllocateSharedWin: (at rank 0: )?cannot allocate 104857600 bytes[^\n]*\n){2}$`, failures)
	assert.Contains(t, failures, "at rank 0", "the other rank hears where")
}

func TestLargeSharedWindowNeedsNoDevShmS2(t *testing.T) {
	testenv.Root(t, "unshare", "mount")
	const full = `mount -t tmpfs -o size=4k tmpfs /dev/shm && head -c 4096 /dev/zero >/dev/shm/full || exit`
	assert.Equal(t, "filled\nfilled\n", windowJob(t, 2, []string{"unshare", "--mount"}, full, "sharedwin", 100<<20))
}
