//go:build linux && !verbena_portable

package host

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The runtime promises to keep these two for packages that know a system call will block.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// ppoll sleeps until a descriptor is ready or a signal comes, and gives up its P first. After an ordinary system call the
// runtime's monitor would take the P back itself, and then wake every 20 µs for a while, on processors that are
// computing or polling. That slowed a ping-pong by a quarter.
//
//go:nosplit
//go:norace
func ppoll(fds *unix.PollFd, n int) {
	entersyscallblock()
	_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(fds)), uintptr(n), 0, 0, 0, 0)
	exitsyscall()
}
