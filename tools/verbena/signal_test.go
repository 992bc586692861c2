package main

import (
	"io"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/tools/internal/control"
)

func TestSignalsOfTheProgramDoNotEndTheJob(t *testing.T) {
	everywhere(t, func(t *testing.T, newJob func(...string) *job) {
		j := newJob("-n", "2", rankProgram, "catch,pid,signal,signal,signal")
		next := lineReader(t, j.startPiped())
		next(2)
		for _, sig := range []syscall.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2} {
			require.NoError(t, j.Process.Signal(sig))
			assert.Equal(t, []string{control.SignalName(sig), control.SignalName(sig)}, next(2))
		}
		assert.Equal(t, outcome{}, j.wait())
	})
}

func TestGraceOutlastsOtherRanksAndASecondSIGTERM(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	j := newJob(t, "-n", "2", rankProgram, "init,catch,pid,signal,input,finalize,pid", "init,catch,pid,signal,exit=1")
	stdin, err := j.StdinPipe()
	require.NoError(t, err)
	next := lineReader(t, j.startPiped())
	next(2)
	require.NoError(t, j.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, []string{"SIGTERM", "SIGTERM"}, next(2))
	require.NoError(t, j.Process.Signal(syscall.SIGTERM))
	time.Sleep(control.Moment + control.Pulse) // any other ending has killed by now
	_, err = io.WriteString(stdin, "\n")
	require.NoError(t, err)
	next(1)
	assert.Equal(t, outcome{status: 143, stderr: "verbena: stopped by SIGTERM\n"}, j.wait())
}

func TestRanksAreKilledAfterTheGrace(t *testing.T) {
	t.Parallel()
	j := newJob(t, "--grace=10ms", rankProgram, "deaf,pid,hang")
	pids := readLines(t, j.startPiped(), 1)
	require.NoError(t, j.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 143, j.wait().status)
	requireGone(t, pids, 1)
}

func TestSIGTERMToOneAgentReachesEveryHost(t *testing.T) {
	j := newJob(t, onHosts(twoHosts, "sh", "-c", `echo $PPID; exec "$0" catch,pid,signal`, rankProgram)...)
	next := lineReader(t, j.startPiped())
	agent, err := strconv.Atoi(next(4)[0])
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(agent, syscall.SIGTERM))
	assert.Equal(t, []string{"SIGTERM", "SIGTERM"}, next(2))
	assert.Equal(t, 143, j.wait().status)
}

func TestFailureSendsSIGHUP(t *testing.T) {
	o := newJob(t, "-n", "2", rankProgram, "catch,init,barrier,signal", "init,barrier,exit=3").run()
	assert.Equal(t, 3, o.status)
	assert.Equal(t, "SIGHUP\n", o.stdout)
}

func TestTimeLimitAsksForReportsFirst(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	assert.Equal(t,
		outcome{status: 124, stdout: "SIGQUIT\nSIGHUP\n", stderr: "verbena: the job reached its time limit of 3s\n"},
		newJob(t, "-timeout", "3", rankProgram, "catch,signal,signal").run())
	assert.Equal(t, outcome{}, newJob(t, "--time-limit", "1h", "true").run())
}

func TestFrozenRankIsNamed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	o := newJob(t, "--patience=1s", "-n", "2", rankProgram, "hang", "pid,stop,hang").run()
	assert.Equal(t, 1, o.status)
	assert.Equal(t, "verbena: rank 1 on localhost was frozen: it stayed stopped for 5s\n", o.stderr)
	requireGone(t, strings.Fields(o.stdout), 1)
}

func TestProgramLengthensThePatience(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	o := newJob(t, "--patience=1s", rankProgram, "init,patience=8,stop,hang").run()
	assert.Equal(t, outcome{status: 1, stderr: "verbena: rank 0 on localhost was frozen: it stayed stopped for 6s\n"}, o)
}

func TestProgramLengthensTheGrace(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	j := newJob(t, "--grace=10ms", rankProgram, "init,grace=9223372036,catch,pid,signal,input,pid")
	stdin, err := j.StdinPipe()
	require.NoError(t, err)
	next := lineReader(t, j.startPiped())
	next(1)
	require.NoError(t, j.Process.Signal(syscall.SIGTERM))
	next(1)
	time.Sleep(control.Moment + control.Pulse) // the flag's grace has run out by now
	_, err = io.WriteString(stdin, "\n")
	require.NoError(t, err)
	next(1)
	assert.Equal(t, 143, j.wait().status)
}

func TestHugePatienceDoesNotOverflow(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	assert.Equal(t, outcome{}, newJob(t, onHosts("far", "--patience=1000000h", "sh", "-c", "(sleep 7; kill -CONT $$) & kill -STOP $$")...).run())
}

func TestPausesAreNotTakenForDeaths(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	j := newJob(t, onHosts("far", "--patience=1s", rankProgram, "pid,input")...)
	stdin, err := j.StdinPipe()
	require.NoError(t, err)
	rank, err := strconv.Atoi(readLines(t, j.startPiped(), 1)[0])
	require.NoError(t, err)
	for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
		require.NoError(t, syscall.Kill(rank, sig))
		time.Sleep(control.Pulse)
	}
	require.NoError(t, j.Process.Signal(syscall.SIGTSTP))
	time.Sleep(13 * control.Pulse) // an agent bears ten
	require.NoError(t, j.Process.Signal(syscall.SIGCONT))
	_, err = io.WriteString(stdin, "\n")
	require.NoError(t, err)
	assert.Equal(t, outcome{}, j.wait())
}
