//go:build !linux || verbena_portable

package host

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/udp/internal/bell"
)

// A pipeAlarm is a bell that a Go timer rings.
type pipeAlarm struct {
	*bell.Timer
	polled pollSet
}

func newAlarm(bool) (Alarm, error) {
	b, err := bell.NewTimer(System{}.Now)
	if err != nil {
		return nil, fmt.Errorf("host: %w", err)
	}
	return &pipeAlarm{b, newPollSet(b.FD())}, nil
}

func (a *pipeAlarm) Sleep(fds []int) {
	a.polled.watch(fds)
	_, _ = unix.Poll(a.polled, -1) // an interruption is an early return
}
