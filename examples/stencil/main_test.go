package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestPlateCoolsOnAnyRanks(t *testing.T) {
	for _, ranks := range []int{1, 2, 7} {
		for _, blocking := range []bool{false, true} {
			var out strings.Builder
			mpitest.Run(t, ranks, func(world *mpi.Comm) error {
				return run(world, config{n: 9, steps: 20, blocking: blocking}, &out)
			})
			assert.Contains(t, out.String(), "heat left: 36.65%")
		}
	}
}

func TestPlateCoolsOnALossyNetwork(t *testing.T) {
	network := sim.New(sim.Config{Seed: 1, Faults: sim.Faults{Loss: 0.2}})
	mpitest.RunSimulated(t, network, 16, func(world *mpi.Comm, _ *sim.Host) error {
		return run(world, config{n: 40, steps: 20}, io.Discard)
	})
}

func TestCheckNoticesASmallErrorOnAColdPlate(t *testing.T) {
	const n, steps = 9, 1000 // which leave 2e-22 of the heat
	mpitest.RunSimulated(t, sim.New(sim.Config{Seed: 1}), 2, func(world *mpi.Comm, _ *sim.Host) error {
		s, w := newStrip(world, n), newWave(n)
		w.fill(s)
		for range steps {
			require.NoError(t, s.stepOverlapped())
		}
		_, err := w.check(s, steps)
		require.NoError(t, err)
		if world.Rank() == 1 {
			s.now[1][1] *= 1 + 1e-9
		}
		_, err = w.check(s, steps)
		assert.ErrorContains(t, err, "a temperature is off")
		return nil
	})
}

func TestMoreRanksThanRowsAreRefused(t *testing.T) {
	err := mpitest.Loopback(3, func(world *mpi.Comm) error { return run(world, config{n: 2}, io.Discard) })
	assert.ErrorContains(t, err, "each of the 3 ranks needs a row")
}
