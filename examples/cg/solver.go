package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

const epsilon = 0x1p-52

// A solver holds what the methods share. A reduction gives every rank the same bits, so all of them stop, or fail, together.
type solver struct {
	*meter.Meter
	a                 *operator
	l                 *factor
	b                 []float64
	bb                float64 // b·b
	tolerance         float64
	iterations, limit int
}

// solve returns the true residual |b - Ax| / |b| of the x that it finds. A method's own residual is a recurrence, which
// rounding lets fall further than the true one. It then starts again from where it got to, for as long as that helps.
func (s *solver) solve(m method) (residual float64, err error) {
	x, r := s.a.vector(), s.a.vector()
	copy(r, s.b)
	if s.bb, err = s.dot(r, r); err != nil {
		return 0, err
	}
	for best, futile := 1.0, 0; futile < 3; {
		if err := m.iterate(s, x, r); err != nil {
			return 0, err
		}
		if err := s.residual(r, x); err != nil {
			return 0, err
		}
		rr, err := s.dot(r, r)
		if residual = math.Sqrt(rr / s.bb); err != nil || residual <= s.tolerance {
			return residual, err
		}
		if futile++; residual < best/2 {
			best, futile = residual, 0
		}
	}
	return 0, fmt.Errorf("the true residual stalls at %.2g: the matrix is singular, or too ill-conditioned for this method and -tolerance %g",
		residual, s.tolerance)
}

// next takes r·r, and reports whether a method should make another iteration.
func (s *solver) next(rr float64) (bool, error) {
	residual := math.Sqrt(rr / s.bb)
	switch {
	case residual <= s.tolerance:
		return false, nil
	case !(residual*residual < 1/epsilon): // that square never exceeds the condition number
		return false, fmt.Errorf("%w: it is singular to working precision, as the residual has grown to %.2g", errNotDefinite, residual)
	case s.iterations == s.limit:
		return false, fmt.Errorf("no convergence in %d -iterations: the residual is %.2g", s.limit, residual)
	}
	s.iterations++
	s.Progress("iteration %d: residual %.2g", s.iterations, residual)
	return true, nil
}

// definite checks p·Ap.
func (s *solver) definite(pap float64) error {
	if !(pap > 0) {
		return fmt.Errorf("%w: iteration %d found a p with p·Ap = %.3g", errNotDefinite, s.iterations, pap)
	}
	return nil
}

// reduce starts to sum each value over all ranks, in place.
func (s *solver) reduce(sums []float64) mpi.Request {
	return s.Overlap(mpi.Iallreduce(s.a.comm, sums, sums, mpi.Sum))
}

// dot returns u·v over all ranks, and overlaps nothing.
func (s *solver) dot(u, v []float64) (float64, error) {
	sum := []float64{floats.Dot(u, v)}
	err := s.Wait(s.reduce(sum))
	return sum[0], err
}

// exchange starts to fill v's halo.
func (s *solver) exchange(v []float64) mpi.Request { return s.Overlap(s.a.exchange(v)) }

// backward replaces v with L⁻ᵀv, and starts to fill its halo. The border is solved first, so it travels during the rest.
func (s *solver) backward(v []float64) (halo mpi.Request) {
	s.l.backward(v, s.a.interior, s.a.rows)
	halo = s.exchange(v)
	s.l.backward(v, 0, s.a.interior)
	return halo
}

// multiply sets dst to Av. The interior rows are done while v's halo is on its way.
func (s *solver) multiply(dst, v []float64, halo mpi.Request) error {
	s.a.multiplyInterior(dst, v)
	err := s.Wait(halo)
	s.a.multiplyBorder(dst, v)
	return err
}

// residual sets r to b - Ax.
func (s *solver) residual(r, x []float64) error {
	err := s.multiply(r, x, s.exchange(x))
	floats.SubTo(r, s.b, r)
	return err
}

// precondition sets u to (LLᵀ)⁻¹v, and au to Au.
func (s *solver) precondition(u, au, v []float64) error {
	s.l.forward(u, v)
	return s.multiply(au, u, s.backward(u))
}
