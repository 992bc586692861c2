package host

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSharedSleepsAtOnceDuringARest(t *testing.T) {
	h := &Shared{System: System{Crowded: true}}
	assert.True(t, h.Spin(0))
	h.suspend(h.Now(), time.Hour)
	assert.False(t, h.Spin(0))
}

func TestRestsGrowOnlyWhileSlicesAreLost(t *testing.T) {
	const ms, slice = time.Millisecond, 2 * time.Millisecond
	var (
		h     Shared
		now   time.Duration
		rests []time.Duration
	)
	for _, calm := range []time.Duration{time.Second, 0, ms, 0, 0, 0, time.Second} {
		h.suspend(now+calm, slice)
		now += calm + slice
		began := now
		for h.resting(now) {
			now += ms
		}
		rests = append(rests, (now-began)/ms)
	}
	assert.Equal(t, []time.Duration{2, 8, 32, 128, 250, 250, 2}, rests)
}
