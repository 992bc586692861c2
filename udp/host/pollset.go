package host

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// A pollSet is an alarm's own descriptor, which is readable while it rings, followed by those that it can watch.
type pollSet []unix.PollFd

func newPollSet(bell int, watched []int) pollSet {
	set := pollSet{{Fd: int32(bell), Events: unix.POLLIN}}
	for _, fd := range watched {
		set = append(set, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	return set
}

// awaited returns the descriptors that end a sleep.
func (s pollSet) awaited(watch bool) []unix.PollFd {
	if watch {
		return s
	}
	return s[:1]
}

// checkOpen catches a bad descriptor, which poll would ignore or report as ready for ever.
func checkOpen(fds []int) error {
	for _, fd := range fds {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil {
			return fmt.Errorf("host: cannot watch descriptor %d: %w", fd, err)
		}
	}
	return nil
}
