//go:build linux && !verbena_portable

package host

import (
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A timerAlarm is a timerfd. Nothing reads it, so once it has expired it stays readable until it is set again.
type timerAlarm struct {
	fd     int
	polled pollSet
	origin time.Duration // the kernel's monotonic clock at epoch
}

func newAlarm(spareP bool) (Alarm, error) {
	origin, err := kernelEpoch()
	if err != nil {
		return nil, fmt.Errorf("host: read the monotonic clock: %w", err)
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("host: create a timerfd: %w", err)
	}
	a := &timerAlarm{fd: fd, polled: newPollSet(fd), origin: origin}
	if spareP {
		return &keeper{timerAlarm: a}, nil
	}
	return a, nil
}

// kernelEpoch finds what CLOCK_MONOTONIC read at epoch, which Go knows but does not tell. Each estimate is late by the
// time between two readings, so an alarm never rings early; the least of several leaves out a preemption.
func kernelEpoch() (time.Duration, error) {
	best := Never
	for range 4 {
		var kernel unix.Timespec
		elapsed := time.Since(epoch)
		if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &kernel); err != nil {
			return 0, err
		}
		best = min(best, time.Duration(kernel.Nano())-elapsed)
	}
	return best, nil
}

func (a *timerAlarm) Set(at time.Duration) {
	var setting unix.ItimerSpec // zero disarms the timer
	if at < Never-a.origin {
		setting.Value = unix.NsecToTimespec(int64(max(a.origin+at, 1)))
	}
	// With a valid time, this fails only after Close.
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(a.fd), unix.TFD_TIMER_ABSTIME,
		uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
}

func (a *timerAlarm) Sleep(fds []int) {
	a.polled.watch(fds)
	ppoll(&a.polled[0], len(a.polled))
}

func (a *timerAlarm) Close() error {
	fd := a.fd
	if fd < 0 {
		return os.ErrClosed
	}
	a.fd = -1
	return unix.Close(fd)
}
