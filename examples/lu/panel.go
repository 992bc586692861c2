package main

import (
	"math"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

// A panel is one block of columns, from the diagonal down. Once factored, it is all that a row of ranks needs for an update.
type panel struct {
	first, width int
	message      []float64 // the three that follow, end to end
	pivots       []float64 // for each row of the diagonal block in turn, the one that it was swapped with
	top          []float64 // that block, as L and U
	below        []float64 // this rank's rows of L under it
}

// newPanel lays out in a buffer the panel that starts at a column.
func (a *matrix) newPanel(first int, buffer []float64) *panel {
	w := min(a.block, a.n-first)
	message := buffer[:(1+w+a.height-a.rows.local(first+w))*w]
	return &panel{first, w, message, message[:w], message[w:][:w*w], message[w+w*w:]}
}

func (p *panel) end() int { return p.first + p.width }

// factorPanel is collective in the column of ranks that owns the panel. For each of its columns, one Allgather finds the
// pivot and swaps its row with the diagonal's.
func (a *matrix) factorPanel(p *panel, m *meter.Meter) error {
	w, base, left := p.width, a.rows.local(p.first), a.columns.local(p.first)
	// The rank works on its rows within the message. They start at the top block if it has that, and else just after.
	work := p.message[len(p.message)-(a.height-base)*w:]
	row := func(local int) []float64 { return work[(local-base)*w:][:w] }
	for i := base; i < a.height; i++ {
		copy(row(i), a.row(i)[left:])
	}

	// A rank's offer is the number of its best row, that row, and the diagonal's if it has it.
	offers := make([]float64, a.grid.P*(1+2*w))
	offer := func(rank int) (number *float64, best, diagonal []float64) {
		o := offers[rank*(1+2*w):]
		return &o[0], o[1:][:w], o[1+w:][:w]
	}
	for k := range w {
		number, best, diagonal := offer(a.rows.me)
		clear(best)
		if from := a.rows.local(p.first + k); from < a.height {
			i := from + impl.Idamax(a.height-from, work[(from-base)*w+k:], w)
			*number = float64(a.rows.global(i))
			copy(best, row(i))
			copy(diagonal, row(from))
		}
		if err := m.Call(func() error { return mpi.Allgather(a.grid.Column, offers, offers) }); err != nil {
			return err
		}
		number, best, diagonal = offer(a.rows.owner(p.first))
		for rank := range a.grid.P {
			if n, b, _ := offer(rank); math.Abs(b[k]) > math.Abs(best[k]) {
				number, best = n, b
			}
		}

		p.pivots[k] = *number
		if pivot := int(*number); a.rows.owns(pivot) {
			copy(row(a.rows.local(pivot)), diagonal)
		}
		copy(p.top[k*w:], best)
		if from := a.rows.local(p.first + k + 1); from < a.height {
			rest := work[(from-base)*w+k:]
			impl.Dscal(a.height-from, 1/best[k], rest, w)
			impl.Dger(a.height-from, w-k-1, -1, rest, w, best[k+1:], 1, rest[1:], w)
		}
	}

	for i := base; i < a.rows.local(p.end()); i++ {
		copy(a.row(i)[left:], row(i))
	}
	return nil
}
