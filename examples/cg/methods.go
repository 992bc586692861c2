package main

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"
)

// A method improves x, whose residual is r, until it believes that to be small.
type method struct {
	iterate     func(s *solver, x, r []float64) error
	needsFactor bool
}

var methods = map[string]method{"plain": {plain, false}, "preconditioned": {preconditioned, true}, "pipelined": {pipelined, true}}

// plain is the textbook method. It needs p·Ap at once, so only one of its two sums is hidden.
func plain(s *solver, x, r []float64) error {
	p, ap := s.a.vector(), s.a.vector()
	alpha, previous := 0.0, math.Inf(1) // which makes the first direction r
	for {
		rr := []float64{floats.Dot(r, r)}
		reduction := s.reduce(rr)
		floats.AddScaled(x, alpha, p)
		if err := s.Wait(reduction); err != nil {
			return err
		}
		if more, err := s.next(rr[0]); !more {
			return err
		}
		floats.AddScaledTo(p, r, rr[0]/previous, p)
		if err := s.multiply(ap, p, s.exchange(p)); err != nil {
			return err
		}
		pap, err := s.dot(p, ap)
		if err := cmp.Or(err, s.definite(pap)); err != nil {
			return err
		}
		alpha, previous = rr[0]/pap, rr[0]
		floats.AddScaled(r, -alpha, ap)
	}
}

// preconditioned is Demmel, Heath and van der Vorst's reordering, which hides both sums at no cost in stability. With
// t = L⁻¹r and z = L⁻ᵀt, r·z is t·t, so it is summed during the solve for z. And x moves an iteration late, while p·Ap is summed.
func preconditioned(s *solver, x, r []float64) error {
	z, p, last, ap := s.a.vector(), s.a.vector(), s.a.vector(), s.a.vector()
	alpha, previous := 0.0, math.Inf(1)
	for {
		s.l.forward(z, r)
		sums := []float64{floats.Dot(z, z), floats.Dot(r, r)}
		reduction := s.reduce(sums)
		halo := s.backward(z)
		if err := s.Wait(reduction); err != nil {
			return err
		}
		rz, rr := sums[0], sums[1]
		if more, err := s.next(rr); !more {
			floats.AddScaled(x, alpha, p)
			return cmp.Or(s.Wait(halo), err)
		}

		// The halo of p follows from that of z, which could leave much earlier.
		p, last = last, p
		floats.AddScaledTo(p, z, rz/previous, last)
		s.a.multiplyInterior(ap, p)
		if err := s.Wait(halo); err != nil {
			return err
		}
		floats.AddScaledTo(haloOf(p), haloOf(z), rz/previous, haloOf(last))
		s.a.multiplyBorder(ap, p)

		pap := []float64{floats.Dot(p, ap)}
		reduction = s.reduce(pap)
		floats.AddScaled(x, alpha, last)
		if err := cmp.Or(s.Wait(reduction), s.definite(pap[0])); err != nil {
			return err
		}
		alpha, previous = rz/pap[0], rz
		floats.AddScaled(r, -alpha, ap)
	}
}

// replacementPeriod is the iterations after which pipelined computes its vectors afresh, at the cost of three more.
const replacementPeriod = 50

// pipelined is Ghysels and Vanroose's method. It has one sum an iteration, hidden behind both the preconditioner M and the
// product. It pays with recurrences for four more vectors, whose rounding errors add up.
func pipelined(s *solver, x, r []float64) error {
	u, w, m, n := s.a.vector(), s.a.vector(), s.a.vector(), s.a.vector()  // M⁻¹r, Au, M⁻¹w, Am
	p, ap, q, z := s.a.vector(), s.a.vector(), s.a.vector(), s.a.vector() // the direction, Ap, M⁻¹Ap, Aq
	if err := s.precondition(u, w, r); err != nil {
		return err
	}
	alpha, previous := 1.0, math.Inf(1)
	for i := 1; ; i++ {
		sums := []float64{floats.Dot(r, u), floats.Dot(w, u), floats.Dot(r, r)}
		reduction := s.reduce(sums)
		if err := cmp.Or(s.precondition(m, n, w), s.Wait(reduction)); err != nil {
			return err
		}
		ru, wu, rr := sums[0], sums[1], sums[2]
		if more, err := s.next(rr); !more {
			return err
		}
		beta := ru / previous
		floats.AddScaledTo(p, u, beta, p)
		pap := wu - beta*ru/alpha
		if !(pap > 0 && ru > 0) { // Either the matrix or the recurrences are to blame. The real product tells which.
			failure := s.multiply(ap, p, s.exchange(p))
			pap, err := s.dot(p, ap)
			return cmp.Or(failure, err, s.definite(pap))
		}
		alpha, previous = ru/pap, ru
		floats.AddScaled(x, alpha, p)

		if i%replacementPeriod == 0 {
			err := cmp.Or(s.residual(r, x), s.precondition(u, w, r), s.multiply(ap, p, s.exchange(p)), s.precondition(q, z, ap))
			if err != nil {
				return err
			}
			continue
		}
		for k := range r { // one pass through memory, where gonum would make six
			ap[k], q[k], z[k] = w[k]+beta*ap[k], m[k]+beta*q[k], n[k]+beta*z[k]
			r[k], u[k], w[k] = r[k]-alpha*ap[k], u[k]-alpha*q[k], w[k]-alpha*z[k]
		}
	}
}
