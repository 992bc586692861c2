package timer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

func TestTimersRunOnceInOrderOfDeadline(t *testing.T) {
	var q timer.Queue
	var ran string
	named := func(name string) *timer.Timer {
		tm := q.New(verbs.JobFunc(func() { ran += name }))
		tm.Set(20)
		return tm
	}
	named("c").Advance(40)
	named("d").Set(30)
	named("x").Stop()
	named("b").Advance(10)
	named("a").Set(5)

	q.Run(29)
	assert.Equal(t, "abc", ran)
	assert.EqualValues(t, 30, q.Next())
	q.Run(30)
	assert.Equal(t, "abcd", ran)
	assert.Equal(t, host.Never, q.Next())
}

func TestTimerThatIsAlwaysDueLetsRunReturn(t *testing.T) {
	var q timer.Queue
	var tm *timer.Timer
	runs := 0
	tm = q.New(verbs.JobFunc(func() {
		runs++
		tm.Set(0)
	}))
	tm.Set(0)
	q.Run(0)
	assert.Equal(t, 1, runs)
}
