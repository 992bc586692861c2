package host

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Shared is a [System] that finds out for itself who else wants the processor, as a service has no launcher to tell it.
//
// A client and a server that poll on one processor must yield to each other, or each call takes four times as long. But a
// yield to a thread that computes loses a whole time slice, whereas the kernel lets a sleeper back in at once.
type Shared struct {
	System
	crowding atomic.Int32 // how many more yields must find no other thread, before they stop
	// Polling is suspended for the length of a rest, up to its end. Two goroutines may race to set them, to no harm.
	rest, restEnd atomic.Int64
}

const (
	// A wait is looked into once it is longer than a round trip on loopback.
	suspectWait = 20 * time.Microsecond
	// A yield that takes longer than idleYield has let another thread run. Past lostSlice, that one was computing.
	idleYield, lostSlice = 3 * time.Microsecond, 500 * time.Microsecond
	calmAfter            = 32
	// If the next slice is lost within so many slices of a rest's end, the next rest is so many times as long.
	relapse = 4
	maxRest = 250 * time.Millisecond
)

// NewShared returns a host for one device.
func NewShared() *Shared {
	return &Shared{System: System{Crowded: runtime.GOMAXPROCS(0) == 1}}
}

// Spin is [System.Spin]. It yields between polls while other threads want the processor, and has the caller sleep while they
// keep it for long.
func (h *Shared) Spin(idle time.Duration) bool {
	crowding := h.crowding.Load()
	if crowding == 0 && idle < suspectWait && !h.Crowded {
		return true
	}
	began := h.Now()
	if h.resting(began) {
		return false
	}
	again := System{Crowded: crowding > 0 || h.Crowded}.Spin(idle)
	took := h.Now() - began
	if took > idleYield {
		h.crowding.Store(calmAfter)
	} else if crowding > 0 {
		h.crowding.Store(crowding - 1)
	}
	if took > lostSlice {
		h.suspend(began, took)
	}
	return again
}

// Yield is [System.Yield], but does nothing while polling is suspended.
func (h *Shared) Yield() {
	if !h.resting(h.Now()) {
		yield()
	}
}

func (h *Shared) resting(now time.Duration) bool { return now < time.Duration(h.restEnd.Load()) }

// suspend starts a rest. One lost slice may be the collector's, so the first is short.
func (h *Shared) suspend(began, lost time.Duration) {
	rest := lost
	if began-time.Duration(h.restEnd.Load()) < relapse*lost {
		rest = max(rest, relapse*time.Duration(h.rest.Load()))
	}
	rest = min(rest, maxRest)
	h.rest.Store(int64(rest))
	h.restEnd.Store(int64(began + lost + rest))
}
