package job

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

// failLastRank runs a scenario in which rank 2 of 3 fails, and checks that no rank is left.
func failLastRank(t *testing.T, wire, name string, flags ...string) proc.Outcome {
	o := newJob(t, 3, on(wire, scenario(t, name, flags...))...).Run()
	for _, pid := range readPIDs(t, strings.NewReader(o.Stdout), 3) {
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
	return o
}

func TestAbortKeepsTextAndCodeL4(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		const lines = 20_000 // more than a pipe holds
		o := failLastRank(t, wire, "abort", count(lines))
		assert.Equal(t, 42, o.Status)
		assert.Equal(t, lines, strings.Count(o.Stderr, "trouble\n"))
		assert.Contains(t, o.Stderr, "last words\n")
	})
}

func TestExitBeforeInitFailsTheJobL6(t *testing.T) {
	o := newJob(t, 3, scenario(t, "barriers", "-absent=1")...).Run()
	assert.Equal(t, 1, o.Status)
	assert.Contains(t, o.Stderr, "rank 1 on localhost exited before Init")
}

func TestExitWithoutFinalizeFailsTheJobL6(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		o := failLastRank(t, wire, "exit")
		assert.Equal(t, 1, o.Status)
		assert.Contains(t, o.Stderr, "rank 2 on localhost exited without Finalize")
	})
}

func TestEarlyReturnIsNamedByThoseWhoWait(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, wire string) {
		o := failLastRank(t, wire, "return")
		assert.Equal(t, 1, o.Status)
		assert.Contains(t, o.Stderr, "rank 2: it has left the job")
	})
}

func TestKilledRankIsNamedWithItsSignal(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		o := failLastRank(t, wire, "kill")
		assert.Equal(t, 128+int(syscall.SIGKILL), o.Status)
		assert.Regexp(t, `^verbena: rank 2 [^\n]*\n$`, o.Stderr, "the cause, and no peer's complaint")
	})
}

func TestRankThatStaysStoppedIsNamedByThoseWhoWait(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, wire string) {
		o := failLastRank(t, wire, "freeze", "-patience=2s")
		assert.Equal(t, 1, o.Status)
		assert.Regexp(t, `mpi: rank 2: .*no answer`, o.Stderr)
	})
}

func TestLauncherAllowsForTheProgramsPatience(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	o := failLastRank(t, "--patience=1s", "freeze", "-patience=8s")
	assert.Equal(t, 1, o.Status)
	assert.Regexp(t, `stayed stopped for 6s|mpi: rank 2: .*no answer`, o.Stderr)
}

func TestSecondInitIsRefused(t *testing.T) {
	o := failLastRank(t, wireFlag(mpi.RoCE), "init")
	assert.Equal(t, 1, o.Status)
	assert.Contains(t, o.Stderr, "this process has joined it already")
}

func TestErrorPastADeferredCloseEndsTheJob(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		o := failLastRank(t, wire, "error")
		assert.Equal(t, 1, o.Status)
		assert.Regexp(t, `^rank 2: the matrix is singular\nverbena: rank 2 [^\n]*\n$`, o.Stderr, "the cause, and no peer's complaint")
	})
}

func TestPanicPastADeferredCloseEndsTheJobL7(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		o := failLastRank(t, wire, "panic")
		assert.Equal(t, 2, o.Status)
		assert.Regexp(t, `^rank 2: panic: the matrix is singular\n`, o.Stderr)
		assert.Contains(t, o.Stderr, "main.panicPastClose")
	})
}

func TestRanksLeaveRightAfterAReduceL8(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{"-loss=0", "-loss=0.2"} {
		for _, elements := range []int{1, 1 << 15} {
			o := newJob(t, 5, scenario(t, "reduce", loss, count(elements))...).Run()
			assert.Equal(t, proc.Outcome{Stdout: "correct: true\n"}, o, "%s, %d elements", loss, elements)
		}
	}
}
