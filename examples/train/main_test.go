package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
)

var small = config{width: 12, layers: 2, batch: 23, steps: 60, checked: 60, rate: 2}

func TestAnyRanksLearnWhatOneDoes(t *testing.T) {
	for _, ranks := range []int{1, 2, 5} {
		c := small
		c.blocking = ranks == 2
		var out strings.Builder
		mpitest.Run(t, ranks, func(world *mpi.Comm) error { return run(world, c, &out) })
		var first, last float64
		_, err := fmt.Sscanf(out.String(), "first loss: %g\nlast loss: %g\n", &first, &last)
		require.NoError(t, err, out.String())
		assert.Less(t, last, first/2)
	}
}

func TestGradientIsTheSlopeOfTheLoss(t *testing.T) {
	net, data := newNetwork(3, 2), newShard(4, 0, 1)
	data.draw(1)
	loss := func() float64 {
		for i := range net {
			net.forward(i, data.samples)
		}
		return net.loss(data.targets, 4)
	}
	loss()
	for i := len(net) - 1; i >= 0; i-- {
		net.backward(i, data.samples)
	}
	for _, l := range net {
		parameters := elements(l.parameters)
		for j, was := range parameters {
			slope := fd.Derivative(func(p float64) float64 { parameters[j] = p; return loss() }, was, nil)
			parameters[j] = was
			assert.InDelta(t, slope, elements(l.gradient)[j], 1e-6)
		}
	}
}

func TestCheckNoticesAWrongWeight(t *testing.T) {
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		r, err := train(world, small)
		require.NoError(t, err)
		r.checked[7] += 1e-6
		_, err = check(world, small, r.checked)
		assert.ErrorContains(t, err, "have led to other weights")

		wrong := newTrainer(world, small)
		_, err = wrong.step(r.meter, 1)
		require.NoError(t, err)
		elements(wrong.net[1].parameters)[7] += 1e-6
		_, err = newTrainer(world, small).follow(wrong.net, r.meter, 1)
		assert.ErrorContains(t, err, "in step 1, a weight differs by 1e-06")
		return nil
	})
}

// Left to itself, a run on one rank ends far from this one.
func TestRoundingInADeepNetworkIsNoFault(t *testing.T) {
	c := config{width: 16, layers: 40, batch: 8, steps: 100, checked: 100, rate: 2}
	mpitest.Run(t, 2, func(world *mpi.Comm) error { return run(world, c, io.Discard) })
}

func TestArgumentsThatDoNotFit(t *testing.T) {
	for message, change := range map[string]func(*config){
		"each of the 2 ranks needs a sample": func(c *config) { c.batch = 1 },
		"must be positive":                   func(c *config) { c.layers = 0 },
		"the problem is too large":           func(c *config) { c.width = 1 << 40 },
		"too large: it needs":                func(c *config) { c.width, c.layers, c.batch = 1, 1, 1<<50 },
		"-rate 1000 is too high":             func(c *config) { c.rate = 1000 },
	} {
		c := small
		change(&c)
		assert.ErrorContains(t, mpitest.Loopback(2, func(world *mpi.Comm) error { return run(world, c, io.Discard) }), message)
	}
}
