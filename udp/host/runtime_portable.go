//go:build !linux || verbena_portable

package host

import (
	"runtime"

	"golang.org/x/sys/unix"
)

func reschedule() { runtime.Gosched() }

// yield offers the processor to another thread. Go cannot call macOS's sched_yield, so it takes the shortest sleep.
func yield() {
	_, _ = unix.Select(0, nil, nil, nil, &unix.Timeval{Usec: 1}) // an interruption only shortens it
}
