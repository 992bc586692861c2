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
	fetched := false
	if e.driver.cond == nil {
		fetched = e.transport.Fetch()
		e.step(fetched)
		e.polled()
	}
	if !fetched && !e.busy() {
		e.outside(e.host.Relax)
	}
	e.dirty = true
}

func (e *engine) drive(c *verbs.Cond, epoch uint32) {
	d := &e.driver
	d.cond, d.epoch = c, epoch
	defer e.stopDriving()
	done := func() bool { return c.Epoch() != epoch || e.closed }

	e.displaceBackground()
	e.step(false)
	for idleSince := e.Now(); !done(); {
		busy := e.busy()
		fetched := e.seek(idleSince, busy)
		if e.closed {
			return
		}
		if fetched || busy {
			idleSince = e.Now()
		}
		e.step(fetched)
	}
}

func (e *engine) stopDriving() {
	e.driver.cond = nil
	e.background.takeover = e.Now() + watchdog
	if e.closed {
		e.closer.Unpark()
	}
}

// seek polls until it has fetched something or there is other work, and sleeps if that takes long.
func (e *engine) seek(idleSince time.Duration, once bool) (fetched bool) {
	d := &e.driver
	d.until = e.deadline()
	until := min(d.until, e.postponeBackground())
	var now time.Duration
	tired := false
	e.outside(func() {
		// The clock is read before the poll, so that no read stands between a packet and its handler.
		for !tired {
			now = e.host.Now()
			if fetched = e.transport.Fetch(); fetched || once || now >= until || d.kicked.Load() {
				return
			}
			tired = !e.host.Spin(now - idleSince)
		}
	})
	if tired && !d.kicked.Load() {
		d.alarm.setBy(e.Now(), d.until)
		d.asleep = true
		e.outside(func() {
			d.alarm.Sleep(true)
			now, fetched = e.host.Now(), e.transport.Fetch()
		})
		d.asleep = false
	}
	if d.kicked.Load() {
		d.kicked.Store(false)
	}
	// Another goroutine may have read the clock since, and time must not run backwards.
	e.now, e.timed = max(e.now, now), true
	return fetched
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
