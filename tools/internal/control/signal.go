package control

import (
	"cmp"
	"syscall"

	"golang.org/x/sys/unix"
)

// SignalStatus returns the exit status by which a shell shows that a signal ended a process.
func SignalStatus(sig syscall.Signal) int { return 128 + int(sig) }

// SignalName returns a name such as SIGTERM.
func SignalName(sig syscall.Signal) string { return cmp.Or(unix.SignalName(sig), sig.String()) }
