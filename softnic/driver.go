package softnic

import (
	"sync/atomic"
	"time"

	"github.com/verbena-mpi/verbena/verbs"
)

// A driver is the caller that polls the transport while it waits. It polls without the lock, so that others can post.
type driver struct {
	cond   *verbs.Cond // that it waits for; nil if no caller is driving
	epoch  uint32
	until  time.Duration // when it will next look at the timers
	kicked atomic.Bool
	asleep bool
	alarm  alarm
}

func (e *engine) Wait(c *verbs.Cond) error {
	e.dirty = true
	for epoch := c.Epoch(); c.Epoch() == epoch; {
		switch {
		case e.closed:
			return verbs.ErrClosed
		case e.driver.cond != nil:
			if e.handOver(); c.Epoch() == epoch {
				e.park(c)
			}
		default:
			e.drive(c, epoch)
		}
	}
	e.dirty = true
	return nil
}

func (e *engine) Poll() {
	if e.closed {
		return
	}
	idle := true
	if e.driver.cond == nil {
		fetched := e.transport.Fetch()
		e.step(fetched)
		e.polled()
		idle = !fetched && !e.busy()
	} else {
		// The caller may poll again without leaving, and the driver needs both the news and the lock.
		e.handOver()
	}
	if idle {
		e.outside(e.host.Relax)
	}
	e.dirty = true
}

func (e *engine) drive(c *verbs.Cond, epoch uint32) {
	d := &e.driver
	d.cond, d.epoch = c, epoch
	defer e.stopDriving()
	e.displaceBackground()
	if e.busy() {
		e.flush()
	}
	for idleSince := e.Now(); c.Epoch() == epoch && !e.closed; {
		busy := e.busy()
		d.until = e.deadline()
		until := min(d.until, e.postponeBackground())
		if busy {
			until = 0
		}
		now, fetched, tired := e.spin(idleSince, until)
		if tired && !d.kicked.Load() {
			now, fetched = e.sleep()
		}
		if d.kicked.Load() {
			d.kicked.Store(false)
		}
		// Another goroutine may have read the clock since, and time must not run backwards.
		e.now, e.timed = max(e.now, now), true
		if fetched || busy {
			idleSince = e.now
		}
		if !e.closed {
			e.step(fetched)
		}
	}
}

func (e *engine) stopDriving() {
	e.driver.cond = nil
	e.background.takeover = e.Now() + watchdog
	if e.closed {
		e.closer.Unpark()
	}
}

// spin polls at least once, and on until it fetches something, the time comes, it is kicked, or it had better sleep.
func (e *engine) spin(idleSince, until time.Duration) (now time.Duration, fetched, tired bool) {
	defer e.enter()
	for e.stepOut(); !tired; tired = !e.host.Spin(now - idleSince) {
		// The clock is read before the poll, so that no read stands between a packet and its handler.
		now = e.host.Now()
		if fetched = e.transport.Fetch(); fetched || now >= until || e.driver.kicked.Load() {
			break
		}
	}
	return now, fetched, tired
}

func (e *engine) sleep() (now time.Duration, fetched bool) {
	d := &e.driver
	d.alarm.setBy(e.Now(), d.until)
	d.asleep = true
	e.outside(func() {
		d.alarm.Sleep(true)
		now, fetched = e.host.Now(), e.transport.Fetch()
	})
	d.asleep = false
	return now, fetched
}

// updateDriver interrupts the driver if what another goroutine did concerns it.
func (e *engine) updateDriver() {
	if d := &e.driver; d.cond.Epoch() != d.epoch || e.busy() || e.deadline() < d.until {
		e.kickDriver()
	}
}

func (e *engine) kickDriver() {
	e.driver.kicked.Store(true)
	if e.driver.asleep {
		e.driver.alarm.set(0)
	}
}
