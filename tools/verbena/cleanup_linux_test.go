//go:build linux && !verbena_portable

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDaemonsEndWithTheJob(t *testing.T) {
	t.Parallel()
	requireGone(t, newJob(t, "-n", "2", rankProgram, "daemon").succeed(), 2)
}

func TestDaemonsEndWhenTheLauncherIsKilled(t *testing.T) {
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
