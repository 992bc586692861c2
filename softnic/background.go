package softnic

import (
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/udp/host"
)

const (
	// watchdog is how long after a caller's last poll the background takes over.
	watchdog = 2 * time.Millisecond
	// grace replaces it when work is unfinished. A caller that comes straight back to wait then wakes nobody.
	grace = 25 * time.Microsecond
	// longSend is about the bytes that leave in that time.
	longSend = 32 << 10
	// standIn replaces it while callers that have resigned are waiting.
	standIn = 250 * time.Microsecond
	// tightLoop is the most time between the polls of a caller that does nothing else.
	tightLoop = 50 * time.Microsecond
	// pushMargin is how near the alarm may come before a caller puts it off, which takes a few microseconds.
	pushMargin = 200 * time.Microsecond
	// linger is how long the background polls after a packet. It bridges the gaps in a transfer, where a sleep would leave
	// the thread for the kernel to place again; any longer would take processor time from the program.
	linger = 250 * time.Microsecond
)

// The background goroutine drives the device when no caller does. While callers are active it sleeps on an alarm alone,
// as every packet would pay to wake it from the socket, and they keep putting the alarm off, so it does not wake at all.
type background struct {
	state     backgroundState
	alarm     alarm
	pushAt    time.Duration // when callers should put the alarm off
	takeover  time.Duration // from when the device is the background's to drive
	urgent    bool          // the caller asked for a handoff
	outlasted bool          // what has been posted takes longer to send than the grace
	lastPoll  time.Duration
}

type backgroundState uint8

const (
	stopped  backgroundState = iota
	awake                    // it will look at the engine before it sleeps
	resting                  // asleep on its alarm
	watching                 // asleep on its alarm and the transport
)

func (e *engine) runBackground() {
	b := &e.background
	keep := func() {}
	if keeper, ok := b.alarm.Alarm.(host.Keeper); ok {
		keep = keeper.Keep
	}
	keep()
	e.enter()
	defer e.mu.Unlock()
	for idleSince := e.Now(); !e.closed; {
		now := e.Now()
		switch due := min(b.takeover, e.timers.Next()); {
		case e.driver.cond != nil:
			e.sleepBackground(resting, host.Never)
			continue
		case now < due:
			e.sleepBackground(resting, due)
			continue
		}
		b.takeover = 0
		fetched := e.transport.Fetch()
		e.step(fetched)
		if fetched || e.busy() {
			idleSince = now
			e.outside(keep)
			continue
		}
		again := false
		if idle := now - idleSince; idle < linger {
			e.outside(func() { keep(); again = e.host.Spin(idle) })
		}
		// A caller may have come while the lock was free.
		if !again && !e.closed && !e.busy() && e.driver.cond == nil && b.takeover == 0 {
			e.sleepBackground(watching, e.deadline())
		}
	}
	b.state = stopped
	e.closer.Unpark()
}

func (e *engine) sleepBackground(state backgroundState, until time.Duration) {
	b := &e.background
	if b.state = state; state == watching {
		b.alarm.setBy(e.Now(), until)
		e.doze(b.alarm.Sleep)
	} else {
		e.setBackground(until)
		e.outside(func() { b.alarm.Sleep(nil) })
	}
	b.state = awake
}

func (e *engine) setBackground(at time.Duration) {
	now := e.Now()
	e.background.alarm.set(at)
	e.background.pushAt = at - min((at-now)/2, pushMargin)
}

func (e *engine) Handoff() { e.dirty, e.background.urgent = true, true }

// updateBackground sets the alarm when a caller leaves the device with no driver.
func (e *engine) updateBackground() {
	b, now := &e.background, e.Now()
	unfinished := e.busy() || e.backlog == transport.Blocked
	if b.urgent || unfinished {
		b.takeover, b.urgent = min(b.takeover, now+grace), false
	}
	if e.parked.first != nil {
		b.takeover = min(b.takeover, now+standIn)
	}
	switch {
	case b.state == awake:
	case b.state == watching && b.takeover == 0:
		due := min(e.timers.Next(), max(e.laxTimers.Next(), now+watchdog))
		if unfinished {
			due = min(due, now+grace)
		}
		if due < b.alarm.at {
			b.alarm.set(due)
		}
	default:
		if due := min(b.takeover, e.timers.Next()); due < b.alarm.at || due > b.alarm.at && now >= b.pushAt {
			e.setBackground(due)
		}
	}
}

// postponeBackground keeps the alarm from ringing while a caller drives, and returns when to call it again.
func (e *engine) postponeBackground() time.Duration {
	b := &e.background
	if b.state != resting || b.alarm.at == host.Never {
		return host.Never
	}
	if now := e.Now(); now >= b.pushAt {
		e.setBackground(now + watchdog)
	}
	return b.pushAt
}

// withdrawHandoff is for a caller that has come back to drive, and would be too busy to put the alarm off in time.
func (e *engine) withdrawHandoff() {
	if b, now := &e.background, e.Now(); b.state == resting && b.alarm.at <= now+grace {
		e.setBackground(now + watchdog)
	}
}

// displaceBackground takes the background off the socket. It stays in state awake until it has run, so that nobody puts
// its alarm off before it has rung.
func (e *engine) displaceBackground() {
	if b := &e.background; b.state == watching {
		b.alarm.set(0)
		b.state = awake
	}
}

// polled records a caller's single poll. Only a caller that polls in a loop takes the device from the background: for
// one that computes between polls, the two would pass it back and forth.
func (e *engine) polled() {
	b, now := &e.background, e.Now()
	if b.takeover != 0 || now-b.lastPoll < tightLoop {
		e.displaceBackground()
		b.takeover = now + watchdog
	}
	if e.quiet != nil && now-b.lastPoll >= tightLoop {
		e.quiet.Sweep()
	}
	b.lastPoll = now
}
