package job

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

// failLastRank runs a scenario in which rank 2 of 3 fails, and checks that no rank is left.
func failLastRank(t *testing.T, name string, flags ...string) outcome {
	o := newJob(t, 3, scenario(t, name, flags...)...).run()
	for _, pid := range readPIDs(t, strings.NewReader(o.stdout), 3) {
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
	return o
}

func TestAbortKeepsTextAndCodeL4(t *testing.T) {
	const lines = 20_000 // more than a pipe holds
	o := failLastRank(t, "abort", count(lines))
	assert.Equal(t, 42, o.status)
	assert.Equal(t, lines, strings.Count(o.stderr, "trouble\n"))
	assert.Contains(t, o.stderr, "last words\n")
}

func TestExitBeforeInitFailsTheJobL6(t *testing.T) {
	o := newJob(t, 3, scenario(t, "barriers", "-absent=1")...).run()
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "rank 1 on localhost exited before Init")
}

func TestExitWithoutFinalizeFailsTheJobL6(t *testing.T) {
	o := failLastRank(t, "exit")
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "rank 2 on localhost exited without Finalize")
}

func TestEarlyReturnIsNamedByThoseWhoWait(t *testing.T) {
	t.Parallel()
	o := failLastRank(t, "return")
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "rank 2: it has left the job")
}

func TestSecondInitIsRefused(t *testing.T) {
	o := failLastRank(t, "init")
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "this process has joined it already")
}

func TestErrorPastADeferredCloseEndsTheJob(t *testing.T) {
	o := failLastRank(t, "error")
	assert.Equal(t, 1, o.status)
	assert.Regexp(t, `^rank 2: the matrix is singular\nverbena: rank 2 [^\n]*\n$`, o.stderr, "the cause, and no peer's complaint")
}

func TestPanicPastADeferredCloseEndsTheJobL7(t *testing.T) {
	o := failLastRank(t, "panic")
	assert.Equal(t, 2, o.status)
	assert.Regexp(t, `^rank 2: panic: the matrix is singular\n`, o.stderr)
	assert.Contains(t, o.stderr, "main.panicPastClose")
}

func TestRanksLeaveRightAfterAReduceL8(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{"-loss=0", "-loss=0.2"} {
		for _, elements := range []int{1, 1 << 15} {
			o := newJob(t, 5, scenario(t, "reduce", loss, count(elements))...).run()
			assert.Equal(t, outcome{stdout: "correct: true\n"}, o, "%s, %d elements", loss, elements)
		}
	}
}
