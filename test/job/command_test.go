package job

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// hangLimit turns a hang into a failure.
const hangLimit = 90 * time.Second

// A command is a process that cannot outlive its test.
type command struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr strings.Builder
}

type outcome struct {
	status         int
	stdout, stderr string
}

func newCommand(t testing.TB, name string, args ...string) *command {
	// Not the test's context, which has ended by the time that cleanups run their commands.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), hangLimit)
	c := &command{Cmd: exec.CommandContext(ctx, name, args...), t: t}
	c.Stdout, c.Stderr, c.Env = &c.stdout, &c.stderr, environment()
	// A launcher that is asked to stop ends its ranks first.
	c.Cancel, c.WaitDelay = func() error { return c.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	t.Cleanup(func() {
		cancel()
		_ = c.Wait()
	})
	return c
}

// newJob returns a verbena run command.
func newJob(t testing.TB, ranks int, args ...string) *command {
	return newCommand(t, built(t, "verbena"), append([]string{"run", "-n", strconv.Itoa(ranks)}, args...)...)
}

// scenario returns the command line of a rank that plays the named scenario.
func scenario(t testing.TB, name string, flags ...string) []string {
	return append(append([]string{built(t, "rank"), "-dir", t.TempDir()}, flags...), name)
}

func count(n int) string { return "-count=" + strconv.Itoa(n) }

func (c *command) run() outcome {
	c.t.Helper()
	require.NoError(c.t, c.Start())
	return c.wait()
}

func (c *command) wait() outcome {
	_ = c.Wait()
	return outcome{c.ProcessState.ExitCode(), c.stdout.String(), c.stderr.String()}
}

// output runs a command that must succeed.
func (c *command) output() string {
	c.t.Helper()
	o := c.run()
	require.Zero(c.t, o.status, "%v\n%s", c.Args, o.stderr)
	return o.stdout
}

// A heldJob is one whose rank 0 waits for the test.
type heldJob struct {
	*command
	pids  []int // by rank
	input io.Closer
}

// hold starts a job, and returns when every rank has announced itself.
func hold(t *testing.T, ranks int, args ...string) *heldJob {
	j := &heldJob{command: newJob(t, ranks, args...)}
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
