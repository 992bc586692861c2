package main

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A factor is the incomplete Cholesky factor L of the square block that lies within one rank: LLᵀ equals the block wherever
// that has an entry. Solving with it takes no communication.
type factor struct {
	csr               // below the diagonal
	inverse []float64 // of the diagonal
	shift   float64   // that was added to the block's diagonal
}

// newFactor cannot fail. The factorisation can break down even on a positive definite matrix, so it is tried with a larger and
// larger diagonal (Manteuffel's shift). At the latest it succeeds when the diagonal outweighs the rest of each row.
func newFactor(a *operator) *factor {
	l := &factor{}
	for !l.factorise(a) || !l.stable(a) {
		l.shift = max(2*l.shift, 1.0/1024)
	}
	return l
}

func (l *factor) factorise(a *operator) (ok bool) {
	l.csr, l.inverse = newCSR(a.rows, len(a.columns)/2), make([]float64, a.rows)
	current := make([]float64, a.rows) // the row so far, in full
	for i := range a.rows {
		pivot := 1 + l.shift
		columns, values := a.row(i)
		for k, j := range columns {
			if int(j) > i {
				break
			}
			current[j] = (values[k] - l.dot(int(j), current)) * l.inverse[j]
			pivot -= current[j] * current[j]
			l.add(j, current[j])
		}
		if !(pivot > 1e-10) { // less may be only rounding
			return false
		}
		l.endRow()
		l.inverse[i] = 1 / math.Sqrt(pivot)
		columns, _ = l.row(i)
		for _, j := range columns {
			current[j] = 0
		}
	}
	return true
}

// stable reports whether LLᵀ is nowhere far smaller than the block. A factor that only just exists can be, and is then worse
// than none. Solving for noise brings out such a direction z, and compares z·Az with z·LLᵀz.
func (l *factor) stable(a *operator) bool {
	z, az := a.rightHandSide(), a.vector()
	l.forward(z, z)
	zllz := floats.Dot(z, z)
	l.backward(z, 0, a.rows)
	a.multiplyInterior(az, z)
	a.multiplyBorder(az, z)              // with a halo of zeros
	return floats.Dot(z, az)-2*zllz <= 0 // which overflow fails
}

// forward sets dst to L⁻¹v.
func (l *factor) forward(dst, v []float64) {
	for i, inverse := range l.inverse {
		dst[i] = (v[i] - l.dot(i, dst)) * inverse
	}
}

// backward replaces v with L⁻ᵀv, a range of rows at a time, from the last. Those of each range are then final.
func (l *factor) backward(v []float64, from, to int) {
	for i := to - 1; i >= from; i-- {
		x := v[i] * l.inverse[i]
		v[i] = x
		columns, values := l.row(i)
		for k, j := range columns {
			v[j] -= values[k] * x
		}
	}
}
