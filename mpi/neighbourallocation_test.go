//go:build linux && !verbena_portable

package mpi_test

import (
	"errors"
	"testing"

	"github.com/verbena-mpi/verbena/mpi"
)

// eachExchange repeats every neighbourhood collective in each form.
func eachExchange(world *mpi.Comm) func() error {
	edges := []mpi.Edge{{To: 1}, {To: 1}, {From: 1}, {From: 1}, {From: 1, To: 1}}
	graph, err := world.DistGraphCreate(either(world.Rank() == 0, nil, edges), false)
	if err != nil {
		return func() error { return err }
	}
	var rounds []func() error
	for kind := range 5 {
		x, _, _ := onEdges(graph, edges, kind, eager)
		p, err := x.persist()
		rounds = append(rounds, func() error { return errors.Join(err, x.run(), wait(x.start()), wait(p.Start())) })
	}
	next := 0
	return func() error {
		next++
		return rounds[next%len(rounds)]()
	}
}

func TestRepeatedExchangesAllocateNothing(t *testing.T) {
	const rounds = 1000
	requireNoAllocationPerRound(t, mpi.RoCE, eachExchange, rounds)
}
