//go:build linux && !verbena_portable

package host

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Go's monitor thread takes the P from a goroutine that it finds in a system call, if that has not been through the
// scheduler for 10 ms. It then wakes every 20 µs for a while, on processors that are computing or polling, which slows a
// ping-pong by a quarter. These three functions give it no cause to. The runtime promises to keep them for outside use.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

//go:linkname goyield runtime.goyield
func goyield()

// nanotime may be called without a P.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

// reschedule is runtime.Gosched without the waking of another thread. A P looks at the global run queue on every 61st
// pass through the scheduler, so it makes many, until one has let somebody run.
func reschedule() {
	const passes, somebodyRan = 16, 5 * time.Microsecond
	start := time.Since(epoch)
	for range passes {
		if goyield(); time.Since(epoch)-start > somebodyRan {
			return
		}
	}
}

// ppoll gives up its P, and sleeps until a descriptor is ready or a signal comes. It returns how long it then waited for a P.
//
//go:nosplit
//go:norace
func ppoll(fds *unix.PollFd, n int) time.Duration {
	entersyscallblock()
	_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(fds)), uintptr(n), 0, 0, 0, 0)
	woke := nanotime()
	exitsyscall()
	return time.Duration(nanotime() - woke)
}

// yield offers the processor to another thread.
func yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
