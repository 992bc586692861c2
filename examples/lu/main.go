// Lu solves a dense system of equations as HPL does: by LU factorisation with partial pivoting, on a matrix whose blocks are
// dealt out over a grid of ranks. It looks ahead, so that the next panel is broadcast while this one updates the matrix.
//
//	verbena run -n 4 ./examples/lu -n 2000 -block 48 -grid 2x2
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/verbena-mpi/verbena/examples/internal/command"
	"github.com/verbena-mpi/verbena/examples/internal/grid"
	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

// maxOrder keeps products of indices far from overflow. Such a matrix has 9 exabytes.
const maxOrder = 1 << 30

type config struct {
	n, block int
	grid     grid.Shape
	blocking bool
}

func main() {
	var c config
	flag.IntVar(&c.n, "n", 2000, "how many `equations` there are")
	flag.IntVar(&c.block, "block", 48, "`rows` and columns in a block")
	flag.Var(&c.grid, "grid", "the ranks' rows and columns, as `PxQ` (default near to square)")
	flag.BoolVar(&c.blocking, "blocking", false, "wait for each collective at once")
	command.Run(func(world *mpi.Comm) error { return run(world, c, randomSystem, os.Stdout) })
}

func (c config) validate() error {
	switch {
	case c.n < 1 || c.n > maxOrder:
		return fmt.Errorf("-n must be from 1 to %d", maxOrder)
	case c.block < 1:
		return errors.New("-block must be positive")
	}
	return nil
}

func run(world *mpi.Comm, c config, s system, out io.Writer) error {
	if err := c.validate(); err != nil {
		return err
	}
	g, err := grid.New(world, c.grid)
	if err != nil {
		return err
	}
	defer g.Close()
	a := newMatrix(g, c.n, min(c.block, c.n))
	if err := meter.Fits(world, a.bytes()); err != nil {
		return fmt.Errorf("%d equations: %w", c.n, err)
	}
	a.fill(s)

	m, err := meter.Start(world, c.blocking)
	if err != nil {
		return err
	}
	if err := a.factor(m, c.blocking); err != nil {
		return err
	}
	x, err := a.solve(m)
	if err != nil {
		return err
	}
	elapsed, err := m.Stop()
	if err != nil {
		return err
	}

	residual, err := s.check(world, x)
	if err == nil && world.Rank() == 0 {
		n := float64(c.n)
		fmt.Fprintf(out, "n: %d\nblock: %d\ngrid: %v\n", c.n, a.block, g.Shape)
		m.Report(out)
		fmt.Fprintf(out, "gflops: %.3f\nscaled residual: %.3g\n", (2*n/3+1.5)*n*n/float64(elapsed), residual)
	}
	return err
}
