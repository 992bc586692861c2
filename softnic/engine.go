package softnic

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/softnic/internal/memory"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

// An engine is a device's state, and the work that goes on under its lock.
type engine struct {
	host               host.Host
	transport          Transport
	spinners, sleepers atomic.Int32 // goroutines that are waiting for mu

	mu           sync.Mutex // guards the rest, the transport, and whatever handlers touch
	now          time.Duration
	timed        bool          // now was read since the lock was last taken
	dirty        bool          // the caller did something that Leave must follow up
	posted       bool          // the transport has something new to send
	sentAt       time.Duration // when a caller last left after posting
	rescheduleAt time.Duration
	closed       bool
	closer       host.Parker

	hub  queue.Hub
	jobs fifo.Queue[verbs.Job]
	// The users' timers are kept to the microsecond. The transport's may wait for the background's next turn, or each
	// message would cost a system call to set an alarm.
	timers, laxTimers timer.Queue
	backlog           transport.Backlog

	driver     driver
	parked     waiters
	background background

	random    *rand.Rand
	keys      *memory.Keys
	events    eventQueue
	listeners map[uint16]*listener
	quiet     transport.Quiet // the transport, if it is one
}

// handOver sends what the caller posted, and makes sure that somebody will drive the device in time.
func (e *engine) handOver() {
	if e.closed {
		return
	}
	if e.posted || e.jobs.Len() > 0 {
		e.flush()
		// A caller that only sends would leave the acknowledgements that open its window to the background.
		if e.backlog == transport.Blocked && e.driver.cond == nil && e.transport.Fetch() {
			e.transport.Deliver(e.Now())
			e.flush()
		}
		e.sentAt = e.Now()
	}
	e.dirty, e.parked.woke = false, false
	switch {
	case e.driver.cond != nil:
		e.updateDriver()
	case e.parked.first != nil && !e.parked.first.resigned:
		e.parked.first.Wake()
	default:
		e.updateBackground()
	}
}

// step does a bounded amount of work, after a Fetch.
func (e *engine) step(fetched bool) {
	if fetched && e.transport.Deliver(e.Now()) {
		e.posted = true
	}
	if now := e.Now(); e.deadline() <= now {
		e.laxTimers.Run(now)
		e.timers.Run(now)
		e.posted = true
	}
	if e.busy() {
		e.flush()
	}
}

// flush runs the handlers and the jobs that are due, and lets the transport send.
func (e *engine) flush() {
	e.hub.Dispatch()
	for n := e.jobs.Len(); n > 0; n-- {
		e.jobs.Pop().Run()
		e.hub.Dispatch()
	}
	e.posted, e.background.outlasted = false, false
	e.backlog = e.transport.Transmit()
	e.hub.Dispatch()
}

// busy reports whether there is work that needs neither a packet nor a timer.
func (e *engine) busy() bool { return e.posted || e.jobs.Len() > 0 || e.backlog == transport.More }

func (e *engine) deadline() time.Duration { return min(e.timers.Next(), e.laxTimers.Next()) }

// doze runs sleep without the lock, with descriptors that any input makes readable. It does not if some has come.
func (e *engine) doze(sleep func(fds []int)) {
	if e.quiet != nil {
		defer e.quiet.Rouse()
		if !e.quiet.Doze() {
			return
		}
	}
	fds := e.transport.FDs()
	e.outside(func() { sleep(fds) })
}

// rewatch wakes whoever sleeps on the transport's descriptors, which may have changed.
func (e *engine) rewatch() {
	if e.driver.cond != nil {
		e.kickDriver()
	}
	e.displaceBackground()
}

// ring is the doorbell: the transport has something new.
func (e *engine) ring() { e.dirty, e.posted = true, true }

func (e *engine) Now() time.Duration {
	if !e.timed {
		e.now, e.timed = e.host.Now(), true
	}
	return e.now
}

func (e *engine) SinceSend() time.Duration { return e.Now() - e.sentAt }

func (e *engine) Defer(j verbs.Job) {
	e.dirty = true
	e.jobs.Push(j)
}

func (e *engine) Closed() bool { return e.closed }

// Go has a driver give way to the new goroutine, for which another thread might find no processor.
func (e *engine) Go(f func()) {
	e.rescheduleAt = 0
	e.host.Go(f)
}

func (e *engine) NewTimer(j verbs.Job) verbs.Timer { return &userTimer{e, e.timers.New(j)} }

type userTimer struct {
	e *engine
	*timer.Timer
}

func (t *userTimer) Reset(d time.Duration) {
	t.e.dirty = true
	t.Set(timer.After(t.e.Now(), d))
}
