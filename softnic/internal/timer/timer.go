// Package timer orders deadlines. It reads no clock.
package timer

import (
	"container/heap"
	"time"

	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

// After is the deadline d from now. It cuts a wait that is so long that the sum could overflow.
func After(now, d time.Duration) time.Duration { return now + min(d, host.Never/2) }

// A Queue holds the timers that are set. Its zero value is empty.
type Queue struct {
	timers byDeadline
	next   time.Duration // the first timer's deadline, two pointers nearer
}

// A Timer runs a job at a deadline.
type Timer struct {
	queue *Queue
	job   verbs.Job
	at    time.Duration
	index int
}

// New returns a stopped timer of the queue.
func (q *Queue) New(job verbs.Job) *Timer { return &Timer{queue: q, job: job, at: host.Never} }

// Next is the earliest deadline.
func (q *Queue) Next() time.Duration {
	if len(q.timers) == 0 {
		return host.Never
	}
	return q.next
}

// Run stops and runs the timers that are due. One that sets itself to a time that has come may wait for the next call.
func (q *Queue) Run(now time.Duration) {
	for n := len(q.timers); n > 0 && q.Next() <= now; n-- {
		t := q.timers[0]
		t.Stop()
		t.job.Run()
	}
}

// Set replaces the deadline.
func (t *Timer) Set(at time.Duration) {
	was := t.at
	t.at = at
	switch {
	case at == was:
	case was == host.Never:
		heap.Push(&t.queue.timers, t)
	case at == host.Never:
		heap.Remove(&t.queue.timers, t.index)
	case len(t.queue.timers) > 1:
		heap.Fix(&t.queue.timers, t.index)
	}
	if q := t.queue; len(q.timers) > 0 {
		q.next = q.timers[0].at
	}
}

// Advance moves the deadline only if at is earlier.
func (t *Timer) Advance(at time.Duration) {
	if at < t.at {
		t.Set(at)
	}
}

// Stop cancels the deadline.
func (t *Timer) Stop() { t.Set(host.Never) }

type byDeadline []*Timer

func (h byDeadline) Len() int           { return len(h) }
func (h byDeadline) Less(i, j int) bool { return h[i].at < h[j].at }

func (h byDeadline) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byDeadline) Push(x any) {
	t := x.(*Timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *byDeadline) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return t
}
