package mpitest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestDeadlockSaysWhatEachWindowWaitsFor(t *testing.T) {
	program := func(world *mpi.Comm) error {
		win, err := mpi.CreateWin(world, []int{0})
		if err == nil && world.Rank() == 0 {
			err = win.Lock(0, mpi.Exclusive)
		}
		if err = errors.Join(err, world.Barrier()); err != nil {
			return err
		}
		switch world.Rank() {
		case 0:
			return errors.Join(win.Post(1), win.Wait())
		case 1:
			return win.Lock(0, mpi.Exclusive)
		case 2:
			return errors.Join(win.Start(0), win.Complete())
		case 3:
			return win.Fence()
		}
		return nil
	}
	subtest, wait := concurrently(t)
	for name, run := range runners {
		subtest(name, func(t *testing.T) {
			report := record(t, func(t testing.TB) { run(t, 5, program) }).message
			require.Regexp(t, `^mpitest: deadlock:
rank 0 waits at \S+window_test.go:\d+
	pending: on window \w+, others wait for this rank's lock, which is held by rank 0
	pending: on window \w+, a Complete by rank 1
rank 1 waits at \S+window_test.go:\d+
	pending: on window \w+, the lock of rank 0
rank 2 waits at \S+window_test.go:\d+
	pending: on window \w+, a Post by rank 0
rank 3 waits at \S+window_test.go:\d+
	pending: on window \w+, a Fence, which needs rank 2
rank 4 has returned, and waits to deliver what it sent
	pending: on window \w+, the Close of all ranks, which needs rank 3$`, report)
		})
	}
	wait()
	requireNoLibraryGoroutine(t)
}

func TestRanksWithEpochsInTheWrongOrderAreEnded(t *testing.T) {
	testenv.Slow(t)
	err := mpitest.Loopback(2, func(world *mpi.Comm) error {
		win, err := mpi.CreateWin(world, []int{0})
		if err != nil {
			return err
		}
		other := 1 - world.Rank()
		return mpi.WaitAll(win.Istart(other), win.Icomplete(), win.Ipost(other), win.Iwait())
	})
	require.ErrorIs(t, err, mpitest.ErrDeadlock)
	require.ErrorContains(t, err, "a Post by rank 1")
}

func TestSlowHolderOfALockIsNoDeadlock(t *testing.T) {
	hold := func(world *mpi.Comm, sleep func()) error {
		win, err := mpi.CreateWin(world, []int{0})
		if err != nil {
			return err
		}
		if world.Rank() > 0 {
			return errors.Join(world.Barrier(), win.Lock(0, mpi.Exclusive), win.Unlock(0), win.Free())
		}
		err = errors.Join(win.Lock(0, mpi.Exclusive), world.Barrier())
		sleep()
		return errors.Join(err, win.Unlock(0), win.Free())
	}
	err := mpitest.Simulate(sim.New(sim.Config{}), 3, func(world *mpi.Comm, h *sim.Host) error {
		return hold(world, func() { h.Sleep(time.Hour) })
	})
	require.ErrorIs(t, err, sim.ErrLimit)
	require.NotErrorIs(t, err, mpitest.ErrDeadlock)
	t.Run("real", func(t *testing.T) {
		testenv.Slow(t)
		mpitest.Run(t, 3, func(world *mpi.Comm) error { return hold(world, func() { time.Sleep(1500 * time.Millisecond) }) })
	})
}
