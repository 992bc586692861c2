// Cg solves Poisson's equation on a cube by conjugate gradients.
//
// Each rank owns a slab of the grid. Both halves of an iteration hide communication behind
// computation: the halo exchange behind the stencil, and a sum over all ranks behind a vector update.
//
//	verbena run -n 4 ./examples/cg -grid 96
package main

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
)

const tolerance = 1e-8 // on the residual, relative to the right-hand side

func main() {
	grid := flag.Int("grid", 80, "`points` along each edge of the cube")
	flag.Parse()
	mpi.Run(func(world *mpi.Comm) error { return run(world, *grid) })
}

func run(world *mpi.Comm, grid int) error {
	s, err := newSlab(world, grid)
	if err != nil {
		return err
	}
	// A lopsided source: a symmetric one would converge in fewer steps, and a sine in one.
	b := s.sample(func(x, y, z float64) float64 { return math.Exp(x*y) + x*z*z - y })

	start := time.Now()
	x, iterations, err := solve(s, b)
	if err != nil {
		return err
	}
	elapsed := time.Since(start)

	residual, err := trueResidual(s, x, b)
	if err != nil {
		return err
	}
	// The solver's own residual is a recurrence: it drifts a little, and can fall though x is wrong.
	if !(residual <= 2*tolerance) {
		return fmt.Errorf("no convergence: the true residual is %.3g after %d iterations", residual, iterations)
	}
	if world.Rank() == 0 {
		fmt.Printf("iterations: %d\ntime: %v\ntrue residual: %.3g\n", iterations, elapsed.Round(time.Microsecond), residual)
	}
	return nil
}

// solve iterates towards Ax = b until the residual is small, or should long have been.
// Every rank gets the same bits from a reduction, so all stop at the same iteration.
func solve(s *slab, b []float64) (x []float64, iterations int, err error) {
	x, ap := s.vector(), s.vector()
	r, p := slices.Clone(b), slices.Clone(b) // the residual and the search direction
	rr, err := s.dot(r, r)
	if err != nil {
		return nil, 0, err
	}
	sum := make([]float64, 1)
	for goal := tolerance * tolerance * rr; rr > goal && iterations < 20*s.n; iterations++ {
		if err := s.apply(ap, p); err != nil {
			return nil, 0, err
		}
		pap, err := s.dot(p, ap)
		if err != nil {
			return nil, 0, err
		}
		alpha := rr / pap
		s.add(r, r, -alpha, ap)

		// Only the next direction needs the new r·r, so x moves while the ranks add it up.
		sum[0] = s.localDot(r, r)
		reduction := mpi.Iallreduce(s.comm, sum, sum, mpi.Sum)
		s.add(x, x, alpha, p)
		if _, err := reduction.Wait(); err != nil {
			return nil, 0, err
		}
		s.add(p, r, sum[0]/rr, p)
		rr = sum[0]
	}
	return x, iterations, nil
}

// trueResidual returns |b - Ax| / |b|.
func trueResidual(s *slab, x, b []float64) (float64, error) {
	r := s.vector()
	if err := s.apply(r, x); err != nil {
		return 0, err
	}
	s.add(r, b, -1, r)
	sums := []float64{s.localDot(r, r), s.localDot(b, b)}
	err := mpi.Allreduce(s.comm, sums, sums, mpi.Sum)
	return math.Sqrt(sums[0] / sums[1]), err
}
