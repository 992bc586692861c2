package bell

import (
	"math"
	"os"
	"sync"
	"time"
)

// A Timer is a bell that a Go timer rings. It is safe for concurrent use.
type Timer struct {
	now   func() time.Duration
	timer *time.Timer

	mu     sync.Mutex // guards the fields below
	bell   *Bell
	at     time.Duration
	closed bool
}

// NewTimer returns one that goes by the given clock, and is silent until it is set.
func NewTimer(now func() time.Duration) (*Timer, error) {
	b, err := New()
	if err != nil {
		return nil, err
	}
	t := &Timer{now: now, bell: b, at: math.MaxInt64}
	t.timer = time.AfterFunc(t.at, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.update()
	})
	return t, nil
}

// FD is readable while the bell rings.
func (t *Timer) FD() int { return t.bell.FD() }

// Set makes the bell ring from a time on, until it is set again.
func (t *Timer) Set(at time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at != t.at {
		t.at = at
		t.update()
	}
}

// update makes the bell and the timer agree with the setting. It goes by the clock, as the timer may have fired for an
// earlier setting.
func (t *Timer) update() {
	if t.closed {
		return
	}
	now := t.now()
	due := t.at <= now
	if t.bell.Set(due); !due {
		t.timer.Reset(t.at - now)
	}
}

// Close stops the timer and releases the pipe.
func (t *Timer) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return os.ErrClosed
	}
	t.closed = true
	t.timer.Stop()
	return t.bell.Close()
}
