package main

import (
	"gonum.org/v1/gonum/blas"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

// solve substitutes backwards through the factored matrix, a block at a time, and returns the whole solution at every rank.
func (a *matrix) solve(m *meter.Meter) ([]float64, error) {
	// Summed over a row of ranks, rest is the right-hand side less the terms of the unknowns that have been found.
	x, rest := make([]float64, a.n), make([]float64, a.height)
	if a.columns.owns(a.n) {
		for i := range rest {
			rest[i] = a.row(i)[a.width-1]
		}
	}
	for first := (a.n - 1) / a.block * a.block; first >= 0; first -= a.block {
		found, i, j := x[first:min(first+a.block, a.n)], a.rows.local(first), a.columns.local(first)
		if a.rows.owns(first) {
			sum := func() error {
				return mpi.Reduce(a.grid.Row, found, rest[i:][:len(found)], mpi.Sum, a.columns.owner(first))
			}
			if err := m.Call(sum); err != nil {
				return nil, err
			}
		}
		if !a.columns.owns(first) {
			continue
		}
		if a.rows.owns(first) {
			impl.Dtrsv(blas.Upper, blas.NoTrans, blas.NonUnit, len(found), a.data[i*a.width+j:], a.width, found, 1)
		}
		if err := m.Call(func() error { return mpi.Bcast(a.grid.Column, found, a.rows.owner(first)) }); err != nil {
			return nil, err
		}
		if i > 0 {
			impl.Dgemv(blas.NoTrans, i, len(found), -1, a.data[j:], a.width, found, 1, 1, rest, 1)
		}
	}
	// Each column of ranks has its own unknowns, and zeros for the others.
	return x, m.Call(func() error { return mpi.Allreduce(a.grid.Row, x, x, mpi.Sum) })
}
