package job

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

// newJob returns a verbena run command.
func newJob(t testing.TB, ranks int, args ...string) *proc.Command {
	return programs.Command(t, "verbena", append([]string{"run", "-n", strconv.Itoa(ranks)}, args...)...)
}

// eachWire runs a subtest for each wire, in parallel, and gives it the launcher's flag for that.
func eachWire(t *testing.T, f func(t *testing.T, flag string)) {
	for _, wire := range mpi.Wires() {
		t.Run(wire.String(), func(t *testing.T) {
			t.Parallel()
			f(t, wireFlag(wire))
		})
	}
}

func wireFlag(wire mpi.Wire) string { return "--wire=" + wire.String() }

// on puts a flag of the launcher before a rank's command line.
func on(flag string, args []string) []string { return append([]string{flag}, args...) }

// scenario returns the command line of a rank that plays the named scenario.
func scenario(t testing.TB, name string, flags ...string) []string {
	return append(append([]string{programs.Path(t, "rank"), "-dir", t.TempDir()}, flags...), name)
}

func count(n int) string { return "-count=" + strconv.Itoa(n) }

// A heldJob is one whose rank 0 waits for the test.
type heldJob struct {
	*proc.Command
	t     *testing.T
	pids  []int // by rank
	input io.Closer
}

// hold starts a job, and returns when every rank has announced itself.
func hold(t *testing.T, ranks int, args ...string) *heldJob {
	j := &heldJob{Command: newJob(t, ranks, args...), t: t}
	j.Stdout = nil
	stdout, err := j.StdoutPipe()
	require.NoError(t, err)
	j.input, err = j.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, j.Start())
	j.pids = readPIDs(t, stdout, ranks)
	return j
}

func (j *heldJob) release() { require.NoError(j.t, j.input.Close()) }

// readPIDs returns the process IDs that ranks announce, by rank.
func readPIDs(t *testing.T, output io.Reader, ranks int) []int {
	pids, lines := make([]int, ranks), bufio.NewReader(output)
	for range ranks {
		var rank, pid int
		_, err := fmt.Fscanln(lines, &rank, &pid)
		require.NoError(t, err)
		pids[rank] = pid
	}
	return pids
}
