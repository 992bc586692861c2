// Train fits a small neural network to generated data. Each rank takes a share of every batch, and the ranks add up a layer's
// gradients while they compute those of the next.
//
//	verbena run -n 4 ./examples/train -width 256 -steps 500
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/verbena-mpi/verbena/examples/internal/command"
	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

type config struct {
	width, layers, batch, steps, checked int
	rate                                 float64
	blocking                             bool
}

func main() {
	var c config
	flag.IntVar(&c.width, "width", 128, "`units` in a hidden layer")
	flag.IntVar(&c.layers, "layers", 4, "how many hidden layers there are")
	flag.IntVar(&c.batch, "batch", 128, "`samples` in a step, over all ranks")
	flag.IntVar(&c.steps, "steps", 100, "how many batches to learn from")
	flag.IntVar(&c.checked, "check", 100, "repeat the first `steps` on one rank, and compare")
	flag.Float64Var(&c.rate, "rate", 2, "the learning rate, times the width")
	flag.BoolVar(&c.blocking, "blocking", false, "wait for each reduction at once")
	command.Run(func(world *mpi.Comm) error { return run(world, c, os.Stdout) })
}

func (c config) validate(ranks int) error {
	switch {
	case min(c.width, c.layers, c.steps, c.checked) < 1 || !(c.rate > 0):
		return errors.New("-width, -layers, -steps, -check and -rate must be positive")
	case c.batch < ranks:
		return fmt.Errorf("-batch %d is too small: each of the %d ranks needs a sample", c.batch, ranks)
	}
	return nil
}

// bytes is about the memory of one of so many ranks: for four copies of the parameters, and its share of a batch in each layer.
func (c config) bytes(ranks int) float64 {
	const bookkeeping = 1000 // of a layer
	layers, width, samples := float64(c.layers), float64(c.width), float64(c.batch)/float64(ranks)
	parameters := (features + layers + (layers-1)*width + 1) * width
	return 8*(4*parameters+samples*(features+2*layers*width+3)) + layers*bookkeeping
}

func run(world *mpi.Comm, c config, out io.Writer) error {
	if err := c.validate(world.Size()); err != nil {
		return err
	}
	need := c.bytes(world.Size())
	if world.Rank() == 0 {
		need += c.bytes(1) // for the check
	}
	if err := meter.Fits(world, need); err != nil {
		return err
	}
	c.checked = min(c.checked, c.steps)
	r, err := train(world, c)
	if err != nil {
		return err
	}
	distance, err := check(world, c, r.checked)
	if err != nil || world.Rank() != 0 {
		return err
	}
	fmt.Fprintf(out, "first loss: %.4f\nlast loss: %.4f\ndistance from one rank: %.1e\n", r.firstLoss, r.lastLoss, distance)
	r.meter.Report(out)
	return nil
}

type result struct {
	firstLoss, lastLoss float64
	checked             []float64 // the parameters after the steps that are to be checked
	meter               *meter.Meter
}

func train(comm *mpi.Comm, c config) (r result, err error) {
	t := newTrainer(comm, c)
	if r.meter, err = meter.Start(comm, c.blocking); err != nil {
		return r, err
	}
	for step := 1; step <= c.steps; step++ {
		if r.lastLoss, err = t.step(r.meter, step); err != nil {
			return r, err
		}
		if step == 1 {
			r.firstLoss = r.lastLoss
		}
		if !(r.lastLoss < 1000*max(1, r.firstLoss)) {
			return r, fmt.Errorf("the loss has grown to %.3g by step %d: -rate %g is too high", r.lastLoss, step, c.rate)
		}
		if step == c.checked {
			r.checked = t.net.parameters()
		}
		r.meter.Progress("step %d of %d: loss %.4f", step, c.steps, r.lastLoss)
	}
	_, err = r.meter.Stop()
	return r, err
}
