// Package host is what a NIC needs from the machine that it runs on, besides a link: a clock, randomness, goroutines and
// ways to wait. A NIC that takes all of these from a [Host] runs unchanged in the simulator.
package host

import (
	"math"
	"time"
)

// Never is a time that does not come.
const Never time.Duration = math.MaxInt64

// A Host is safe for concurrent use. Its times are durations since a fixed moment before its first use.
type Host interface {
	// Now reads a monotonic clock.
	Now() time.Duration
	// Seed returns a new seed for a random generator.
	Seed() [32]byte
	// Go runs f on a new goroutine.
	Go(f func())
	// Spin is called between two polls that found nothing, when nothing has happened for idle. It reports whether to
	// poll again rather than sleep, and may give the processor away first.
	Spin(idle time.Duration) bool
	// Relax is called after a poll that found nothing, by a caller that will not sleep and may soon poll again.
	Relax()
	// Yield lets another thread use the processor, if one is waiting for it.
	Yield()
	// Reschedule lets other goroutines use the thread, if they are waiting for it.
	Reschedule()
	// NewParker returns a Parker with no wake-up pending.
	NewParker() Parker
	// NewAlarm returns an Alarm that is set to Never.
	NewAlarm() (Alarm, error)
}

// A Parker blocks one goroutine until another lets it go.
type Parker interface {
	// Park returns when it can consume a wake-up.
	Park()
	// Unpark leaves a wake-up, unless one is pending. It does not block.
	Unpark()
}

// An Alarm puts one goroutine to sleep until a time, which others can move without waking it.
type Alarm interface {
	// Set replaces the time at which the alarm rings. From then on it rings until it is set again. Set does not block.
	// Calls must not overlap each other, but may overlap Sleep.
	Set(at time.Duration)
	// Sleep returns when the alarm is ringing or one of fds is readable. It may return early, as it does for a
	// descriptor that is closed.
	Sleep(fds []int)
	// Close must not overlap another call.
	Close() error
}

// A Keeper is an Alarm that can keep a P for its sleeper, which would otherwise wait 10 ms whenever the program has them all.
type Keeper interface {
	Alarm
	// Keep asks for that. The sleeper calls it between its steps of work, with no lock held.
	Keep()
}
