//go:build linux && !verbena_portable

package host

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newKeeper(t *testing.T, procs int) *keeper {
	before := runtime.GOMAXPROCS(procs)
	alarm, err := System{SpareP: true}.NewAlarm()
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, alarm.Close())
		runtime.GOMAXPROCS(before)
		keptUntil.Store(0)
	})
	alarm.(Keeper).Keep()
	return alarm.(*keeper)
}

func TestAKeeperThatWaitedForItsPKeepsItAndStillWakes(t *testing.T) {
	const procs = 2
	k := newKeeper(t, procs)
	var done atomic.Bool
	var program sync.WaitGroup
	for range procs {
		program.Go(func() {
			for !done.Load() {
				continue
			}
		})
	}
	for sleeps := 0; k.until == 0 && sleeps < 1000; sleeps++ {
		k.Set(time.Since(epoch) + time.Millisecond)
		k.Sleep(nil)
	}
	done.Store(true)
	program.Wait()
	require.Positive(t, k.until)

	// Both would hang: the collector if it could not get the P, and the sleep if it missed the alarm.
	k.until = Never
	k.Set(Never)
	done.Store(false)
	program.Go(func() {
		runtime.GC()
		done.Store(true)
		k.Set(0)
	})
	for !done.Load() {
		k.Sleep(nil)
	}
	program.Wait()
}

func TestKeepersLeaveTheProgramItsPs(t *testing.T) {
	alone := newKeeper(t, 1)
	alone.claim(0)
	assert.Zero(t, alone.until)

	first, second := newKeeper(t, 3), newKeeper(t, 3)
	first.claim(0)
	second.claim(tenure - 1)
	assert.Equal(t, tenure, first.until)
	assert.Zero(t, second.until)
	second.claim(tenure)
	assert.Equal(t, 2*tenure, second.until)
}
