//go:build linux && !verbena_portable

package host

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// A wait this long for a P shows that the program has them all.
	contestedWait = 2 * time.Millisecond
	// tenure is how long the P is then kept. The wait that renews it is a small part of that.
	tenure = 500 * time.Millisecond
	// The runtime preempts a goroutine that has not been through the scheduler for 10 ms. These two add up to less.
	passEvery, napLimit = 3 * time.Millisecond, 5 * time.Millisecond
)

// keptUntil is when the latest tenure ends. A process may have many NICs, but has one spare P.
var keptUntil atomic.Int64

// A keeper is an alarm whose sleeper keeps its P, once it has had to wait for one.
type keeper struct {
	*timerAlarm
	wanted        bool // Keep has been called
	until, passAt time.Duration
}

var _ Keeper = (*keeper)(nil)

func (k *keeper) Keep() {
	k.wanted = true
	if now := time.Since(epoch); now >= k.passAt {
		k.passAt = now + passEvery
		goyield() // only once, as every 61st pass lets a waiting goroutine have the P
	}
}

func (k *keeper) Sleep(fds []int) {
	k.polled.watch(fds)
	for time.Since(epoch) < k.until {
		if k.Keep(); k.nap() {
			return
		}
	}
	if ppoll(&k.polled[0], len(k.polled)) >= contestedWait && k.wanted {
		k.claim(time.Since(epoch))
	}
}

// claim starts a tenure, unless the process has no P to spare.
func (k *keeper) claim(now time.Duration) {
	last := keptUntil.Load()
	if time.Duration(last) <= now && runtime.GOMAXPROCS(0) > 1 && keptUntil.CompareAndSwap(last, int64(now+tenure)) {
		k.until = now + tenure
	}
}

// nap sleeps with the P, and reports whether it was woken. The collector's signal ends it like any other.
func (k *keeper) nap() bool {
	limit := unix.NsecToTimespec(int64(napLimit))
	ready, _, _ := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&k.polled[0])), uintptr(len(k.polled)),
		uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	return ready != 0
}
