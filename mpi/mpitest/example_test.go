package mpitest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// solve is a program that checks its own answer.
func solve(world *mpi.Comm) error {
	ones := make([]int, 10_000)
	for range 3 {
		ones[0] = 1
		if err := mpi.Allreduce(world, ones, ones, mpi.Sum); err != nil {
			return err
		}
		if ones[0] != world.Size() {
			return fmt.Errorf("%d ranks count themselves as %d", world.Size(), ones[0])
		}
	}
	return nil
}

func TestSolver(t *testing.T) {
	mpitest.Run(t, 4, solve)

	network := sim.New(sim.Config{Seed: 1, Faults: sim.Faults{Loss: 0.2}})
	mpitest.RunSimulated(t, network, 33, func(world *mpi.Comm, _ *sim.Host) error {
		return solve(world)
	})
}

// A job on hosts with two networks outlives the loss of the first.
func ExampleSimulateOn() {
	network := sim.New(sim.Config{Rate: 1e9})
	hosts := []*sim.Host{network.NewHost(), network.NewHost()}
	for _, h := range hosts {
		h.AddInterface(1e9)
	}
	err := mpitest.SimulateOn(network, hosts, func(world *mpi.Comm, h *sim.Host) error {
		h.Go(func() {
			h.Sleep(time.Millisecond)
			h.Interface(0).Cut()
		})
		return solve(world)
	})
	fmt.Println(err)
	// Output: <nil>
}
