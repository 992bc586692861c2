// Cg solves a sparse, symmetric positive definite system by conjugate gradients: Poisson's equation on a cube, or a matrix
// from a Matrix Market file.
//
// Each rank owns a block of rows. The exchange of a vector's halo and the sums over all ranks go on while it computes.
//
//	verbena run -n 4 ./examples/cg -grid 96
//	verbena run -n 4 ./examples/cg -method pipelined -matrix bcsstk17.tar.gz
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

type options struct {
	grid, iterations int
	matrix, method   string
	tolerance        float64
	blocking         bool
}

func main() {
	var o options
	flag.IntVar(&o.grid, "grid", 64, "`points` along each edge of the cube")
	flag.StringVar(&o.matrix, "matrix", "", "a Matrix Market `file` to solve in place of the cube: .mtx, .mtx.gz or .tar.gz")
	flag.StringVar(&o.method, "method", "preconditioned", "the `variant`: plain, preconditioned or pipelined")
	flag.Float64Var(&o.tolerance, "tolerance", 1e-8, "the `residual` to reach, relative to the right-hand side")
	flag.IntVar(&o.iterations, "iterations", 100_000, "give up after this `number` of iterations")
	flag.BoolVar(&o.blocking, "blocking", false, "wait for each collective at once, for comparison")
	command.Run(func(world *mpi.Comm) error {
		gridGiven := false
		flag.Visit(func(f *flag.Flag) { gridGiven = gridGiven || f.Name == "grid" })
		if gridGiven && o.matrix != "" {
			return errors.New("give -grid or -matrix, not both")
		}
		return run(world, o, os.Stdout)
	})
}

func run(world *mpi.Comm, o options, out io.Writer) error {
	method, known := methods[o.method]
	switch {
	case !known:
		return fmt.Errorf("-method %q is not plain, preconditioned or pipelined", o.method)
	case !(o.tolerance >= epsilon && o.tolerance < 1):
		return fmt.Errorf("-tolerance %g must be below 1, and at least %.2g", o.tolerance, epsilon)
	case o.iterations < 1:
		return fmt.Errorf("-iterations %d must be at least 1", o.iterations)
	}
	if world.Rank() != 0 {
		out = io.Discard
	}

	var m matrix
	var err error
	if o.matrix != "" {
		m, err = load(world, o.matrix)
	} else {
		m, err = poisson(world, o.grid)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "matrix: %s\nrows: %d\nmethod: %s\n", m.Name, m.Rows, o.method)
	a, err := newOperator(world, m)
	if err != nil {
		return err
	}
	defer a.comm.Close()

	s := &solver{a: a, b: a.rightHandSide(), tolerance: o.tolerance, limit: o.iterations}
	if method.needsFactor {
		s.l = newFactor(a)
		shift := []float64{s.l.shift}
		if err := mpi.Allreduce(world, shift, shift, mpi.Max); err != nil {
			return err
		}
		if shift[0] > 0 {
			fmt.Fprintf(out, "preconditioner's shift: %g\n", shift[0])
		}
	}

	if s.Meter, err = meter.Start(world, o.blocking); err != nil {
		return err
	}
	residual, err := s.solve(method)
	if err != nil {
		return err
	}
	if _, err := s.Stop(); err != nil {
		return err
	}
	fmt.Fprintf(out, "iterations: %d\ntrue residual: %.3g\n", s.iterations, residual)
	s.Report(out)
	return nil
}
