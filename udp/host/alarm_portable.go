//go:build !linux || verbena_portable

package host

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/udp/internal/bell"
)

// A pipeAlarm is a bell that a Go timer rings.
type pipeAlarm struct {
	polled pollSet
	timer  *time.Timer

	mu     sync.Mutex // guards the fields below
	bell   *bell.Bell
	at     time.Duration
	closed bool
}

func newAlarm(bool) (Alarm, error) {
	b, err := bell.New()
	if err != nil {
		return nil, fmt.Errorf("host: %w", err)
	}
	a := &pipeAlarm{bell: b, polled: newPollSet(b.FD()), at: Never}
	a.timer = time.AfterFunc(Never, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.update()
	})
	return a, nil
}

func (a *pipeAlarm) Set(at time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.at = at
	a.update()
}

// update makes the bell and the timer agree with the setting. It goes by the clock, as the timer may have fired for an
// earlier setting.
func (a *pipeAlarm) update() {
	if a.closed {
		return
	}
	now := time.Since(epoch)
	due := a.at <= now
	a.bell.Set(due)
	if !due {
		a.timer.Reset(a.at - now)
	}
}

func (a *pipeAlarm) Sleep(fds []int) {
	a.polled.watch(fds)
	_, _ = unix.Poll(a.polled, -1) // an interruption is an early return
}

func (a *pipeAlarm) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return os.ErrClosed
	}
	a.closed = true
	a.timer.Stop()
	return a.bell.Close()
}
