package softnic

import "time"

const (
	// lockTries, each after a yield, outlast one step of the engine.
	lockTries = 200
	// A caller passes through Go's scheduler this often. After 10 ms the runtime would force it to, with a signal and the
	// waking of other threads.
	rescheduleEvery = 3 * time.Millisecond
)

func (e *engine) enter() *engine {
	if !e.mu.TryLock() {
		e.contend()
	}
	e.timed = false
	return e
}

// contend stays on its thread for as long as a step takes. A goroutine that sleeps on a mutex comes back on another
// thread, which the kernel often puts on a processor that is busy with another rank.
func (e *engine) contend() {
	e.spinners.Add(1)
	locked := false
	for try := 0; !locked && try < lockTries; try++ {
		e.host.Yield()
		locked = e.mu.TryLock()
	}
	if e.spinners.Add(-1); !locked {
		e.sleepers.Add(1)
		e.mu.Lock()
		e.sleepers.Add(-1)
	}
}

func (e *engine) Leave() {
	if e.dirty || e.driver.cond != nil {
		e.handOver()
	}
	overdue := e.overdue()
	if e.mu.Unlock(); overdue {
		e.host.Reschedule()
	}
}

func (e *engine) overdue() bool {
	if e.now < e.rescheduleAt {
		return false
	}
	e.rescheduleAt = e.now + rescheduleEvery
	return true
}

// outside runs f without the lock.
func (e *engine) outside(f func()) {
	defer e.enter()
	e.stepOut()
	f()
}

// stepOut unlocks for a goroutine that will soon enter again. One that polls would otherwise keep both the lock and the
// processor from those that wait for it, and from those that it has just woken.
func (e *engine) stepOut() {
	others := e.parked.woke || e.driver.cond != nil && e.overdue()
	e.parked.woke = false
	e.mu.Unlock()
	if others || e.sleepers.Load() > 0 {
		e.host.Reschedule()
	} else if e.spinners.Load() > 0 {
		e.host.Yield()
	}
}
