package main

import (
	"bufio"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startPiped starts the job, and returns its output for the test to read as it comes.
func (j *job) startPiped() io.ReadCloser {
	j.Stdout = nil
	out, err := j.StdoutPipe()
	require.NoError(j.t, err)
	require.NoError(j.t, j.Start())
	return out
}

// lineReader returns a function that reads the next n lines.
func lineReader(t *testing.T, r io.Reader) func(n int) []string {
	scanner := bufio.NewScanner(r)
	return func(n int) (lines []string) {
		for len(lines) < n {
			require.True(t, scanner.Scan(), "the output ended after %q", lines)
			lines = append(lines, scanner.Text())
		}
		return lines
	}
}

func readLines(t *testing.T, r io.Reader, n int) []string { return lineReader(t, r)(n) }

// requireGone waits until the processes, of which there must be n, are dead. A container's init may never reap them.
func requireGone(t *testing.T, pids []string, n int) {
	t.Helper()
	require.Len(t, pids, n)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for _, text := range pids {
			pid, err := strconv.Atoi(text)
			require.NoError(t, err)
			status, _ := os.ReadFile("/proc/" + text + "/status")
			if !strings.Contains(string(status), "State:\tZ") {
				assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH, "process %d", pid)
			}
		}
	}, hangLimit/2, 10*time.Millisecond)
}

func TestSignalLeavesNoProcessL2(t *testing.T) {
	for sig, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		t.Run(sig.String(), func(t *testing.T) {
			everywhere(t, func(t *testing.T, newJob func(...string) *job) {
				j := newJob("-n", "2", rankProgram, "pid,child,hang")
				j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				pids := readLines(t, j.startPiped(), 4)
				require.NoError(t, syscall.Kill(-j.Process.Pid, sig)) // the whole group, as a terminal does
				assert.Equal(t, status, j.wait().status)
				requireGone(t, pids, 4)
			})
		})
	}
}

func TestRanksHearTheSignal(t *testing.T) {
	j := newJob(t, "sh", "-c", `trap 'echo saved >&2; exit' TERM; sh -c 'echo ready; exec sleep 60' & wait`)
	readLines(t, j.startPiped(), 1)
	require.NoError(t, j.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, outcome{status: 143, stderr: "saved\nverbena: stopped by SIGTERM\n"}, j.wait())
}

func TestSecondSignalKillsRanksL2(t *testing.T) {
	j := newJob(t, "-n", "2", rankProgram, "deaf,pid,hang")
	pids := readLines(t, j.startPiped(), 2)
	require.NoError(t, j.Process.Signal(syscall.SIGINT))
	require.NoError(t, j.Process.Signal(syscall.SIGTERM))
	assert.Contains(t, []int{130, 143}, j.wait().status)
	requireGone(t, pids, 2)
}

func TestSignalIsHeardWhileOutputIsStuck(t *testing.T) {
	j := newJob(t, "sh", "-c", "echo $$; exec yes")
	out := j.startPiped()
	pids := readLines(t, out, 1)
	require.NoError(t, j.Process.Signal(syscall.SIGTERM))
	requireGone(t, pids, 1)
	require.NoError(t, out.Close())
	assert.Equal(t, 143, j.wait().status)
}

func TestRankThatIgnoresSignalsIsKilled(t *testing.T) {
	t.Parallel()
	o := newJob(t, "-n", "2", rankProgram, "deaf,pid,init,barrier,hang", "init,barrier,exit=5").run()
	assert.Equal(t, 5, o.status)
	requireGone(t, strings.Fields(o.stdout), 1)
}

func TestChildrenEndWithTheJob(t *testing.T) {
	t.Parallel()
	requireGone(t, newJob(t, "-n", "2", rankProgram, "child").succeed(), 2)
}
