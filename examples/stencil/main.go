// Stencil lets a square plate cool, whose edges are held at zero. It is where docs/tutorial.md ends.
//
//	verbena run -n 4 ./examples/stencil -n 512 -steps 1000
package main

import (
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/verbena-mpi/verbena/examples/internal/command"
	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

type config struct {
	n, steps int
	blocking bool
}

func main() {
	var c config
	flag.IntVar(&c.n, "n", 512, "`points` along each edge of the plate")
	flag.IntVar(&c.steps, "steps", 1000, "how many time steps to take")
	flag.BoolVar(&c.blocking, "blocking", false, "exchange the halo before computing, not during it")
	command.Run(func(world *mpi.Comm) error { return run(world, c, os.Stdout) })
}

func run(world *mpi.Comm, c config, out io.Writer) error {
	if c.steps < 0 {
		return fmt.Errorf("-steps %d is negative", c.steps)
	}
	if c.n < world.Size() {
		return fmt.Errorf("-n %d is too small: each of the %d ranks needs a row", c.n, world.Size())
	}
	if err := meter.Fits(world, 2*8*float64(c.n)*float64(c.n)/float64(world.Size())); err != nil {
		return err
	}
	s, w := newStrip(world, c.n), newWave(c.n)
	w.fill(s)

	step := s.stepOverlapped
	if c.blocking {
		step = s.stepBlocking
	}
	m, err := meter.Start(world, c.blocking)
	if err != nil {
		return err
	}
	for i := range c.steps {
		if err := step(); err != nil {
			return err
		}
		m.Progress("step %d of %d", i+1, c.steps)
	}
	elapsed, err := m.Stop()
	if err != nil {
		return err
	}

	worst, err := w.check(s, c.steps)
	if err == nil && world.Rank() == 0 {
		fmt.Fprintf(out, "heat left: %.2f%%\nerror: %.1e\nseconds: %.4f\n", 100*w.left(c.steps), worst, elapsed.Seconds())
	}
	return err
}
