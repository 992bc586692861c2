package limits

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll/slurm"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/mpi/workload"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func errorOf[T any](_ T, err error) error { return err }

func TestCallsPastALimitAreRefused(t *testing.T) {
	const huge = 1 << 50
	one := []byte{0}
	require.NoError(t, simulate(2, 0, func(world *mpi.Comm, _ *sim.Host, _ int) error {
		win, err := mpi.AllocateWin[byte](world, 1)
		if err != nil {
			return err
		}
		require.NoError(t, win.LockAll())
		for _, c := range []struct {
			err  error
			text string
		}{
			{mpi.Send(world, one, 0, mpi.MaxTag+1), "not between 0 and 2147483647"},
			{mpi.Send(world, one, math.MaxInt, 0), "not in a communicator of size 2"},
			{world.Keyed(1 << 31).Barrier(), "not between 0 and 2147483647"},
			{errorOf(mpi.PsendInit(world, make([]byte, 1<<21), 1<<21, 0, 0)), "of which there may be 1048576"},
			{errorOf(mpi.AllocateWin[byte](world, huge)), "cannot have 1125899906842624 elements"},
			{errorOf(mpi.AllocateSharedWin[int64](world, math.MaxInt)), "cannot have"},
			{win.Put(one, 0, math.MaxInt), "out of range"},
			{win.Invoke(make([]byte, mpi.MaxActiveMessage+1), 0, 1), "16777216"},
			{mpi.Strided(one, math.MaxInt, 1, 2).Err(), "longer than memory"},
			{mpi.Strided[byte](nil, huge, 1, 2).Bsend(world, 0, 0), "the slice has 0"},
			{mpi.BlockCyclic[byte](nil, []int{huge}, []int{1}, []int{2}, 0).Err(), "more than 16777216 pieces"},
			{mpi.BlockCyclic[byte](nil, []int{huge, 4}, []int{0, 1}, []int{1, 2}, 0).Err(), "more than 16777216 pieces"},
			{mpi.BlockCyclic[byte](nil, []int{huge}, []int{1}, []int{huge}, 0).Err(), "the slice has 0"},
			{mpi.Allgatherv(world, one, mpi.Blocks{Counts: []int{math.MaxInt, math.MaxInt}}, one), "more than memory can hold"},
			{errorOf(mpi.DimsCreate(huge, 0, 0)), "no communicator has"},
			{errorOf(world.CartCreate(mpi.Grid{Dims: []int{1 << 32, 1 << 32}}, false)), "needs more than"},
			{errorOf(world.Group().IncludeRanges(mpi.Range{Last: math.MaxInt, Stride: 1})), "rank 2"},
		} {
			assert.ErrorIs(t, c.err, mpi.ErrInvalid, c.text)
			assert.ErrorContains(t, c.err, c.text)
		}
		assert.ErrorContains(t, errorOf(mpi.AllocateWin[byte](world, 1<<44)), "cannot allocate 17592186044416 bytes")
		return errors.Join(win.UnlockAll(), win.Free(), world.Barrier())
	}))
}

func TestOptionsMayBeEndless(t *testing.T) {
	for _, wire := range []mpi.Wire{mpi.RoCE, mpi.IWARPUDP, mpi.IWARPTCP} {
		network := sim.New(sim.Config{Seed: 1, Faults: sim.Faults{Loss: 0.1}})
		mpitest.RunSimulated(t, network, 2, func(world *mpi.Comm, h *sim.Host) error {
			h.Sleep(time.Duration(world.Rank()) * time.Minute)
			return mpi.Bcast(world, make([]byte, 300<<10), 1)
		}, mpi.WithWire(wire), mpi.WithPatience(math.MaxInt64), mpi.WithUnexpectedLimit(math.MaxInt, math.MaxInt))
	}
}

func TestWindowPastTheLimitIsRefusedUntilOneHasClosed(t *testing.T) {
	require.NoError(t, simulate(2, 0, func(world *mpi.Comm, _ *sim.Host, _ int) (err error) {
		var last *mpi.Win[byte]
		if self, err := world.Self(); world.Rank() == 1 {
			require.NoError(t, err)
			require.NoError(t, forEach(mpi.MaxWindows, func(int) (err error) {
				last, err = mpi.CreateDynamicWin[byte](self)
				return err
			}))
		}
		_, err = mpi.AllocateWin[byte](world, 1)
		assert.ErrorIs(t, err, mpi.ErrLimit)
		assert.ErrorContains(t, err, "rank 1 has 32768 windows")
		return errors.Join(last.Close(), errorOf(mpi.AllocateWin[byte](world, 1)))
	}))
}

// maxGated is how many accesses can wait for their epoch to begin.
const maxGated = 1 << 17

// count adds one at rank 1 until that fails, at most n times, and returns how often it did.
func count(win *mpi.Win[int], n int) (done int, err error) {
	one := []int{1}
	for ; done < n; done++ {
		if err = win.Accumulate(one, 1, 0, mpi.Sum); err != nil {
			break
		}
	}
	return done, err
}

func TestAccessesBehindALockAreBounded(t *testing.T) {
	const hold = time.Minute // longer than the patience
	for name, c := range map[string]struct {
		open func(*mpi.Win[int]) error
		want error
	}{
		"LockAll":  {(*mpi.Win[int]).LockAll, nil},
		"IlockAll": {func(win *mpi.Win[int]) error { return win.IlockAll().Free() }, mpi.ErrLimit},
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, simulate(2, 0, func(world *mpi.Comm, h *sim.Host, _ int) error {
				return whileLocked(world, h, hold, func(win *mpi.Win[int]) error {
					require.NoError(t, c.open(win))
					done, err := count(win, maxGated+10)
					assert.ErrorIs(t, err, c.want)
					assert.Equal(t, c.want == nil, h.Now() >= hold, "it waited for the lock")
					assert.GreaterOrEqual(t, done, maxGated-1)

					var sum int
					err = errors.Join(win.Flush(1), win.FetchAndOp(&sum, 0, 1, 0, mpi.NoOp), win.UnlockAll())
					assert.Equal(t, done, sum)
					return err
				})
			}))
		})
	}
}

func TestNamesPastALimitAreRefused(t *testing.T) {
	for list, want := range map[string]string{
		"n[1-99999999999]":                         "more than 1048576 names",
		"r[1-2000]n[1-2000]":                       "more than 1048576 names",
		strings.Repeat("n", 1<<16) + "[1-1000000]": "more than 255 bytes",
		"n[1-1000000]" + strings.Repeat("n", 255):  "more than 255 bytes",
		strings.Repeat("[1]", 1<<14):               "more than 8 pairs",
	} {
		assert.ErrorContains(t, errorOf(slurm.Expand(list)), want)
	}
}

type endlessLines struct{}

func (endlessLines) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat("\n", len(p))), nil
}

func TestEndlessListOfFlowsIsRefused(t *testing.T) {
	testenv.Slow(t)
	assert.ErrorContains(t, errorOf(workload.ReadFlows(endlessLines{})), "more than 4194304 lines")
}
