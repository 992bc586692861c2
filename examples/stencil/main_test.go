package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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

func TestMoreRanksThanRowsAreRefused(t *testing.T) {
	err := mpitest.Loopback(3, func(world *mpi.Comm) error { return run(world, config{n: 2}, io.Discard) })
	assert.ErrorContains(t, err, "each of the 3 ranks needs a row")
}
