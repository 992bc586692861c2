//go:build linux && !verbena_portable

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// needSubreapers skips a test where the agent cannot adopt orphans, as in an emulator. The call changes nothing.
func needSubreapers(t *testing.T) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0); err != nil {
		t.Skip("PR_SET_CHILD_SUBREAPER: ", err)
	}
}

func TestDaemonsEndWithTheJob(t *testing.T) {
	needSubreapers(t)
	t.Parallel()
	requireGone(t, newJob(t, "-n", "2", rankProgram, "daemon").succeed(), 2)
}

func TestDaemonsEndWhenTheLauncherIsKilled(t *testing.T) {
	needSubreapers(t)
	j := newJob(t, "-n", "2", rankProgram, "daemon,hang")
	pids := readLines(t, j.startPiped(), 2)
	require.NoError(t, j.Process.Kill())
	j.wait()
	requireGone(t, pids, 2)
}

func TestRanksEndWhenTheAgentIsKilled(t *testing.T) {
	j := newJob(t, "sh", "-c", "echo $$; read _; kill -KILL $PPID; exec sleep 60")
	stdin, err := j.StdinPipe()
	require.NoError(t, err)
	pids := readLines(t, j.startPiped(), 1)
	require.NoError(t, stdin.Close())
	j.wait()
	requireGone(t, pids, 1)
}
