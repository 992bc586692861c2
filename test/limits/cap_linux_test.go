package limits

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// capMemory makes a missing check end the process that lacks it, which is this one or a child, and spare the machine.
func capMemory() error {
	const room = 6 << 30
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	var limit unix.Rlimit
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, pages*uint64(os.Getpagesize())+room)
	return unix.Setrlimit(unix.RLIMIT_AS, &limit)
}
