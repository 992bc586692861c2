// Stencil lets a square plate cool, whose edges are held at zero. It is where docs/tutorial.md ends.
//
//	verbena run -n 4 ./examples/stencil -n 512 -steps 1000
package main

import (
	"flag"
	"fmt"
	"io"
	"math"
	"os"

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
	flag.Parse()
	mpi.Run(func(world *mpi.Comm) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q", flag.Arg(0))
		}
		return run(world, c, os.Stdout)
	})
}

func run(world *mpi.Comm, c config, out io.Writer) error {
	if c.steps < 0 {
		return fmt.Errorf("-steps %d is negative", c.steps)
	}
	if err := meter.Fits(world, 2*8*float64(c.n)*float64(c.n)/float64(world.Size())); err != nil {
		return err
	}
	s, err := newStrip(world, c.n)
	if err != nil {
		return err
	}
	// Half a sine wave each way keeps its shape as it cools, by a known factor a step. So the answer can be checked.
	angle := math.Pi / float64(c.n+1)
	wave := func(x, y int) float64 { return math.Sin(angle*float64(x)) * math.Sin(angle*float64(s.first+y)) }
	cooled := math.Pow(math.Cos(angle), float64(c.steps))
	for x, y := range s.points {
		s.now[y][x] = wave(x, y)
	}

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

	worst := []float64{0}
	for x, y := range s.points {
		worst[0] = max(worst[0], math.Abs(s.now[y][x]-cooled*wave(x, y)))
	}
	if err := mpi.Allreduce(world, worst, worst, mpi.Max); err != nil {
		return err
	}
	if rounding := 1e-15 * float64(c.steps+1); !(worst[0] <= rounding) {
		return fmt.Errorf("a temperature is off by %.3g", worst[0])
	}
	if world.Rank() == 0 {
		fmt.Fprintf(out, "heat left: %.2f%%\nerror: %.1e\nseconds: %.4f\n", 100*cooled, worst[0], elapsed.Seconds())
	}
	return nil
}
