package wire

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/layers"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// captureJob returns the packets of a job that sums vectors of eager and of rendezvous size on a lossy network.
func captureJob(t *testing.T, opts ...mpi.Option) trace {
	const ranks = 4
	c := capture{t: t}
	network := sim.New(sim.Config{Seed: 1, Faults: sim.Faults{Loss: 0.05, Duplicate: 0.01, Reorder: 0.01}, Tap: c.tap})
	require.NoError(t, mpitest.Simulate(network, ranks, func(world *mpi.Comm, _ *sim.Host) error {
		for _, count := range []int{1, 8000, 100_000} {
			sum := slices.Repeat([]int64{1}, count)
			if err := mpi.Allreduce(world, sum, sum, mpi.Sum); err != nil {
				return err
			}
			assert.Equal(t, []int64{ranks}, slices.Compact(sum))
		}
		return nil
	}, opts...))

	packets := c.take()
	require.Len(t, packets, network.Counters().Sent)
	assert.Subset(t, slices.Compact(slices.Sorted(slices.Values(column(packets, opcode)))), []layers.Opcode{
		layers.UD | layers.SendOnly, layers.SendOnly, layers.SendFirst, layers.SendMiddle, layers.SendLast,
		layers.WriteFirst, layers.WriteMiddle, layers.WriteLastImm, layers.Ack,
	})
	assert.True(t, slices.ContainsFunc(packets, isNAK), "no loss was reported")
	return packets
}

func TestJobUnderLossDecodes(t *testing.T) {
	assert.True(t, slices.ContainsFunc(captureJob(t), func(p packet) bool { return len(p.SelectiveAcks()) > 0 }))
}

func TestJobWithoutExtensionsIsStandardRoCE(t *testing.T) {
	requireStandard(t, captureJob(t, mpi.WithoutExtensions(roce.AllExtensions)))
}
