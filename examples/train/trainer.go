package main

import (
	"gonum.org/v1/gonum/floats"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

// A trainer is one rank's part in stochastic gradient descent. Every rank gets the same bits from a reduction, so their copies
// of the network never drift apart.
type trainer struct {
	config
	comm *mpi.Comm
	net  network
	data shard
}

func newTrainer(comm *mpi.Comm, c config) *trainer {
	return &trainer{c, comm, newNetwork(c.width, c.layers), newShard(c.batch, comm.Rank(), comm.Size())}
}

// step learns from one batch, and returns the loss on it.
func (t *trainer) step(m *meter.Meter, step int) (float64, error) {
	t.data.draw(step)
	for i := range t.net {
		t.net.forward(i, t.data.samples)
	}
	loss := []float64{t.net.loss(t.data.targets, t.batch)}
	reductions := []mpi.Request{m.Overlap(mpi.Iallreduce(t.comm, loss, loss, mpi.Sum))}

	// The NIC sums each layer's gradient over the ranks while they compute the next one's.
	for i := len(t.net) - 1; i >= 0; i-- {
		t.net.backward(i, t.data.samples)
		gradient := elements(t.net[i].gradient)
		reductions = append(reductions, m.Overlap(mpi.Iallreduce(t.comm, gradient, gradient, mpi.Sum)))
	}
	if err := m.Wait(reductions...); err != nil {
		return 0, err
	}
	// A wide layer sums many small changes, so it takes a smaller step.
	rate := t.rate / float64(features+t.width)
	for _, l := range t.net {
		floats.AddScaled(elements(l.parameters), -rate, elements(l.gradient))
	}
	return loss[0], nil
}
