package main

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

// tolerance bounds a weight's distance from where one rank moves it in a step, as that rank's sums round differently.
const tolerance = 1e-9

// check repeats the first steps, which must lead to the given parameters again, while rank 0 also takes each of them alone.
// It returns, at that rank, how far the two have differed.
func check(world *mpi.Comm, c config, parameters []float64) (distance float64, err error) {
	self, err := world.Self()
	if err != nil {
		return 0, err
	}
	defer self.Close()
	m, err := meter.Start(world, c.blocking)
	if err != nil {
		return 0, err
	}
	together, alone := newTrainer(world, c), (*trainer)(nil)
	if world.Rank() == 0 {
		alone = newTrainer(self, c)
	}
	for step := 1; step <= c.checked; step++ {
		m.Progress("checking step %d of %d", step, c.checked)
		if _, err := together.step(m, step); err != nil {
			return 0, err
		}
		if alone != nil {
			d, err := alone.follow(together.net, m, step)
			if err != nil {
				return 0, err
			}
			distance = max(distance, d)
		}
	}
	if !slices.Equal(parameters, together.net.parameters()) {
		return 0, errors.New("the same steps on the same ranks have led to other weights")
	}
	return distance, nil
}

// follow takes a step that a network has just taken, and compares their weights. It then adopts the network's, since the
// training of a deep one magnifies rounding until two correct runs have nothing in common.
func (t *trainer) follow(net network, m *meter.Meter, step int) (distance float64, err error) {
	if _, err := t.step(m, step); err != nil {
		return 0, err
	}
	if distance = floats.Distance(t.net.parameters(), net.parameters(), math.Inf(1)); !(distance <= tolerance) {
		return 0, fmt.Errorf("in step %d, a weight differs by %.3g from that of a run on one rank", step, distance)
	}
	for i, l := range net {
		t.net[i].parameters.Copy(l.parameters)
	}
	return distance, nil
}
