package sim_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestSeedChoosesTheOrderOfGoroutines(t *testing.T) {
	order := func(seed uint64) (ran []int) {
		n := sim.New(sim.Config{Seed: seed})
		h := n.NewHost()
		for i := range 12 {
			h.Go(func() { ran = append(ran, i) })
		}
		require.NoError(t, n.Run())
		return ran
	}
	want := order(1)
	assert.Equal(t, want, order(1))
	assert.NotEqual(t, want, order(2))
	assert.ElementsMatch(t, want, order(2))
}

func TestHostSeedsFollowTheNetworkSeed(t *testing.T) {
	first := func(seed uint64) [32]byte { return sim.New(sim.Config{Seed: seed}).NewHost().Seed() }
	want := first(1)
	assert.Equal(t, want, first(1))
	assert.NotEqual(t, want, first(2))
}

func TestOnlyWaitingTakesTime(t *testing.T) {
	n := sim.New(sim.Config{})
	h := n.NewHost()
	h.Go(func() {
		assert.False(t, h.Spin(0))
		h.Sleep(-time.Second)
		assert.Zero(t, h.Now())
		h.Sleep(time.Minute)
		h.Relax()
	})
	require.NoError(t, n.Run())
	assert.Equal(t, time.Minute+time.Microsecond, n.Now())
}

func TestGoroutinesSwitchOnlyWhenTheyWait(t *testing.T) {
	n := sim.New(sim.Config{})
	h := n.NewHost()
	link, parker, alarm := h.Listen(), h.NewParker(), newAlarm(t, h)
	others := 0
	h.Go(func() { parker.Park(); others++ })
	h.Go(func() { alarm.Sleep(nil); others++ })
	h.Go(func() {
		h.Relax()
		h.Go(func() { others++ })
		parker.Unpark()
		alarm.Set(0)
		send(t, link, link, 1, 8)
		link.Receive()
		assert.Zero(t, others)
	})
	require.NoError(t, n.Run())
	assert.Equal(t, 3, others)
}

func TestWaitingOutsideRunDrivesTheNetwork(t *testing.T) {
	n := sim.New(sim.Config{})
	h := n.NewHost()
	parker := h.NewParker()
	h.Go(func() { h.Sleep(time.Second); parker.Unpark() })
	parker.Park()
	assert.Equal(t, time.Second, n.Now())
	require.NoError(t, n.Run())
	assert.PanicsWithError(t, "sim: a wait outside Run cannot end: sim: deadlock at 1s", parker.Park)
}

func TestPauseStopsGoroutinesButNotLinks(t *testing.T) {
	n, a, b := pair(sim.Config{})
	alarm := newAlarm(t, b.Host)
	b.Go(func() {
		alarm.Sleep(b.FDs())
		assert.Equal(t, 20*time.Second, b.Now())
		assert.Equal(t, count(10), numbers(drain(b)))
	})
	a.Go(func() {
		a.Relax()
		b.Pause(20*time.Second - a.Now())
		send(t, a, b, 10, 100)
		a.Sleep(time.Second)
		assert.Equal(t, 10, n.Counters().Delivered)
		alarm.Set(0)
	})
	require.NoError(t, n.Run())
}

func TestDeadlockNamesTheWaiters(t *testing.T) {
	n, a, b := pair(sim.Config{})
	for _, h := range []node{a, b} {
		h.Go(func() { h.Sleep(time.Second); h.Sleep(host.Never) })
	}
	err := n.Run()
	require.ErrorIs(t, err, sim.ErrDeadlock)
	assert.ErrorContains(t, err, "deadlock at 1s")
	assert.ErrorContains(t, err, "waiting on 198.18.0.1, 198.18.0.2:")
	assert.ErrorContains(t, err, t.Name())
	assert.Equal(t, err, n.Run(), "the failure is final")
}

func TestLimitEndsALoopAroundARingingAlarm(t *testing.T) {
	n := sim.New(sim.Config{Limit: time.Millisecond})
	h := n.NewHost()
	alarm := newAlarm(t, h)
	alarm.Set(0)
	h.Go(func() {
		for {
			alarm.Sleep(nil)
		}
	})
	require.ErrorIs(t, n.Run(), sim.ErrLimit)
	assert.Equal(t, time.Millisecond, n.Now())
}

// stubborn starts goroutines that wait for ever under a mutex, as a NIC's do, and resist being unwound. The result
// reports whether all have ended.
func stubborn(t *testing.T, h *sim.Host) (ended func() bool) {
	var mu sync.Mutex
	park := func() {
		mu.Unlock()
		defer mu.Lock()
		h.NewParker().Park()
	}
	left := 3
	for range left {
		h.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			defer func() { left-- }()
			defer park()
			defer h.Go(func() { t.Error("a goroutine started on a failed network") })
			for {
				func() {
					defer func() { _ = recover() }()
					park()
				}()
			}
		})
	}
	return func() bool { return left == 0 && mu.TryLock() }
}

func TestUnwindingSurvivesDeferredCallsThatWait(t *testing.T) {
	before := runtime.NumGoroutine()
	n := sim.New(sim.Config{})
	ended := stubborn(t, n.NewHost())
	require.ErrorIs(t, n.Run(), sim.ErrDeadlock)
	assert.True(t, ended())
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > before; runtime.Gosched() {
		require.True(t, time.Now().Before(deadline), "a goroutine leaked")
	}
}

func explode() { panic("boom") }

func TestPanicComesWithItsStack(t *testing.T) {
	n := sim.New(sim.Config{})
	h := n.NewHost()
	ended := stubborn(t, h)
	h.Go(func() {
		h.Relax()
		h.Go(func() { t.Error("a goroutine started after the panic") })
		explode()
	})
	err := n.Run()
	require.ErrorIs(t, err, sim.ErrPanic)
	assert.ErrorContains(t, err, "on 198.18.0.1 at 1µs: boom")
	assert.ErrorContains(t, err, "sim_test.explode")
	assert.True(t, ended())
}

func TestPanicUnderAMutexIsStillReported(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := sim.New(sim.Config{})
	h := n.NewHost()
	var mu sync.Mutex
	h.Go(func() { defer mu.Lock(); h.Sleep(host.Never) })
	h.Go(func() { h.Relax(); mu.Lock(); explode() })
	err := n.Run()
	require.ErrorIs(t, err, sim.ErrPanic)
	assert.ErrorContains(t, err, "stuck in a deferred call")
}

func TestGoexitEndsTheCallerOfRun(t *testing.T) {
	n := sim.New(sim.Config{})
	h := n.NewHost()
	ended := stubborn(t, h)
	h.Go(func() { h.Relax(); runtime.Goexit() })
	var caller sync.WaitGroup
	caller.Go(func() { t.Errorf("Run returned %v", n.Run()) })
	caller.Wait()
	assert.True(t, ended())
}

func TestMistakesAreNamed(t *testing.T) {
	for want, config := range map[string]sim.Config{
		"Loss is 20, but must be from 0 to 1":        {Faults: sim.Faults{Loss: 20}},
		"Jitter is -1s, but must not be negative":    {Faults: sim.Faults{Jitter: -time.Second}},
		"Rate is -1, but must not be negative":       {Rate: -1},
		"MTU is 10, but must be from 68 to 65535":    {MTU: 10},
		"MTU is 576, but must be from 1280 to 65535": {MTU: 576, IPv6: true},
		"Mark is 2, but must be from 0 to 1":         {Faults: sim.Faults{Mark: 2}},
	} {
		assert.EqualError(t, sim.New(config).Run(), "sim: "+want)
	}

	n, a, _ := pair(sim.Config{})
	a.Go(func() { assert.ErrorContains(t, n.Run(), "from a simulated goroutine") })
	require.NoError(t, n.Run())
	a.SetMTU(9000)
	assert.ErrorContains(t, n.Run(), "SetMTU was called after Listen")
}

func Example() {
	n := sim.New(sim.Config{Seed: 1})
	h := n.NewHost()
	h.Go(func() {
		h.Sleep(time.Minute)
		fmt.Println(h.Listen().Addr(), h.Now())
	})
	fmt.Println(n.Run())
	// Output:
	// 198.18.0.1:49152 1m0s
	// <nil>
}
