//go:build linux && !verbena_portable

package mpi_test

import (
	"errors"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
)

// requireNoAllocationPerRound takes several attempts, as the count is the process's, and a pool still grows when the timing
// is new to it. An allocation for each round would show in all of them.
func requireNoAllocationPerRound(t *testing.T, wire mpi.Wire, w workload, rounds int) {
	t.Helper()
	const few = 100
	require.Greater(t, rounds, 2*few)
	least := math.MaxInt
	for attempt := 0; attempt < 5 && least >= few; attempt++ {
		measure(t, wire, w, rounds, func(play func()) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			play()
			runtime.ReadMemStats(&after)
			least = min(least, int(after.Mallocs-before.Mallocs))
		})
	}
	require.Less(t, least, few)
}

func TestInterCollectivesAllocateNothing(t *testing.T) {
	const rounds = 400
	requireNoAllocationPerRound(t, mpi.RoCE, func(world *mpi.Comm) func() error {
		c, side := interOf(t, world, []int{0}, []int{1})
		dst, src, blocks := make([]int, 2), make([]int, 2), mpi.Blocks{Counts: []int{2}}
		return func() error {
			return errors.Join(c.Barrier(), mpi.Bcast(c, dst, either(side == 0, 0, mpi.Root)), mpi.Alltoall(c, dst, src),
				mpi.Allgatherv(c, dst, blocks, src), wait(mpi.Iallreduce(c, dst, src, mpi.Sum)))
		}
	}, rounds)
}
