//go:build linux && !verbena_portable

package host

import "golang.org/x/sys/unix"

// yield offers the processor to another thread.
func yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
