package main

import (
	"fmt"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

// factor eliminates all below the diagonal, a panel at a time. The owners of the next panel update and factor it first, so
// that it travels during the rest of the update.
//
// A blocking broadcast would keep the other ranks idle while the owners do that. So they first do as much work themselves,
// which is to update about two blocks.
func (a *matrix) factor(m *meter.Meter, blocking bool) error {
	size := (1 + a.block + a.height) * a.block
	buffer, spare := make([]float64, size), make([]float64, size)
	u := newUpdater(a, m)
	for first := 0; first < a.n; first += a.block {
		m.Progress("column %d of %d", first, a.n)
		next := a.newPanel(first, buffer)
		ahead := a.columns.local(next.end())
		if blocking && !a.columns.owns(first) {
			ahead = min(ahead+2*a.block, a.width)
		}
		if err := u.updateTo(ahead); err != nil {
			return err
		}
		if a.columns.owns(first) {
			if err := a.factorPanel(next, m); err != nil {
				return err
			}
		}
		broadcast := m.Overlap(mpi.Ibcast(a.grid.Row, next.message, a.columns.owner(first)))
		if err := u.updateTo(a.width); err != nil {
			return err
		}
		if err := m.Wait(broadcast); err != nil {
			return err
		}
		for k := range next.width {
			if next.top[k*next.width+k] == 0 {
				return fmt.Errorf("the matrix is singular: column %d has no pivot", first+k+1)
			}
		}
		u.begin(next)
		buffer, spare = spare, buffer
	}
	return u.updateTo(a.width)
}
