package host

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Shared is a [System] that finds out for itself whether the machine is crowded, as a service has no launcher to tell it. A
// client and a server that poll on one processor without yielding would make each call four times as slow.
type Shared struct {
	System
	crowding atomic.Int32 // how many more yields must find no other thread, before they stop
}

const (
	// A wait is looked into once it is longer than a round trip on loopback.
	suspectWait = 20 * time.Microsecond
	// A yield that takes longer than this has let another thread run.
	idleYield = 3 * time.Microsecond
	calmAfter = 32
)

// NewShared returns a host for one device.
func NewShared() *Shared {
	return &Shared{System: System{Crowded: runtime.GOMAXPROCS(0) == 1}}
}

// Spin is [System.Spin], and yields between polls while other threads want the processor.
func (h *Shared) Spin(idle time.Duration) bool {
	crowding := h.crowding.Load()
	if h.Crowded || crowding == 0 && idle < suspectWait {
		return h.System.Spin(idle)
	}
	began := h.Now()
	again := System{Crowded: crowding > 0}.Spin(idle)
	if h.Now()-began > idleYield {
		h.crowding.Store(calmAfter)
	} else if crowding > 0 {
		h.crowding.Store(crowding - 1)
	}
	return again
}
