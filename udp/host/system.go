package host

import (
	"crypto/rand"
	"time"
)

// How long a caller polls an idle link before it sleeps.
const (
	// spinAlone covers a round trip on a local network, during which even a yield would add latency.
	spinAlone = 30 * time.Microsecond
	spinLimit = time.Millisecond
	// crowdedSpinLimit is longer, as the awaited rank may first have to wait for its turn. Yielding costs it little, while
	// ranks that sleep are woken onto the same processors and leave others idle.
	crowdedSpinLimit = 2 * time.Millisecond
	// crowdedTurn is when it lets other goroutines run too, as the ranks may be those of one process.
	crowdedTurn = 200 * time.Microsecond
)

// epoch is time zero of every [System].
var epoch = time.Now()

// System is the real machine.
type System struct {
	// Crowded says that more ranks than processors share the machine, so that polling should give way to the others.
	Crowded bool
	// SpareP says that GOMAXPROCS counts a P for the NIC. On Linux an alarm is then a [Keeper], as a program may
	// compute on that P too: gonum does.
	SpareP bool
}

var _ Host = System{}

// Now reads the monotonic clock.
func (System) Now() time.Duration { return time.Since(epoch) }

// Seed returns a seed that cannot be predicted.
func (System) Seed() (seed [32]byte) {
	rand.Read(seed[:]) // never fails
	return seed
}

// Go runs f on a new goroutine.
func (System) Go(f func()) { go f() }

// Spin keeps a caller polling for a short while, and yields the processor once an answer is no longer imminent.
func (s System) Spin(idle time.Duration) bool {
	alone, limit := spinAlone, spinLimit
	if s.Crowded {
		alone, limit = 0, crowdedSpinLimit
	}
	if idle >= limit {
		return false
	}
	if idle >= alone {
		yield()
	}
	if s.Crowded && idle >= crowdedTurn {
		reschedule()
	}
	return true
}

// Relax yields the processor if the machine is crowded.
func (s System) Relax() {
	if s.Crowded {
		yield()
	}
}

// Yield lets another thread use the processor, if one is waiting for it.
func (System) Yield() { yield() }

// Reschedule lets other goroutines use the thread, if they are waiting for it.
func (System) Reschedule() { reschedule() }

// NewParker returns a Parker with no wake-up pending.
func (System) NewParker() Parker { return make(parker, 1) }

// NewAlarm returns an Alarm that is set to [Never].
func (s System) NewAlarm() (Alarm, error) { return newAlarm(s.SpareP) }

type parker chan struct{}

func (p parker) Park() { <-p }

func (p parker) Unpark() {
	select {
	case p <- struct{}{}:
	default:
	}
}
