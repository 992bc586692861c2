package main

import (
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/verbena-mpi/verbena/examples/internal/grid"
)

var impl gonum.Implementation

// A cycle deals blocks of rows, or of columns, to some ranks in turn.
type cycle struct{ block, ranks, me int }

func (c cycle) owner(i int) int { return i / c.block % c.ranks }
func (c cycle) owns(i int) bool { return c.owner(i) == c.me }

// local returns how many of the rank's indices are below i. If it owns i, that is where it keeps it.
func (c cycle) local(i int) int {
	round := c.block * c.ranks
	return i/round*c.block + min(max(i%round-c.me*c.block, 0), c.block)
}

func (c cycle) global(i int) int { return (i/c.block*c.ranks+c.me)*c.block + i%c.block }

// A matrix is a rank's blocks of a system of order n, by rows. The right-hand side is one more column, so the factorisation
// applies the pivots and L to it, and neither need be kept.
type matrix struct {
	grid          grid.Grid
	n, block      int
	rows, columns cycle
	height, width int
	data          []float64
}

func newMatrix(g grid.Grid, n, block int) *matrix {
	a := &matrix{grid: g, n: n, block: block}
	a.rows, a.columns = cycle{block, g.P, g.Column.Rank()}, cycle{block, g.Q, g.Row.Rank()}
	a.height, a.width = a.rows.local(n), a.columns.local(n+1)
	return a
}

// bytes is about the memory that the rank needs: for its blocks, two panels, the strips, and the solution.
func (a *matrix) bytes() float64 {
	height, width, block := float64(a.height), float64(a.width), float64(a.block)
	return 8 * (height*width + 2*(height+block)*block + 3*block*(width+stripWidth) + 2*float64(a.n))
}

func (a *matrix) fill(s system) {
	a.data = make([]float64, a.height*a.width)
	for i := range a.height {
		global, row := a.rows.global(i), a.row(i)
		for j := range row {
			row[j] = s(global, a.columns.global(j))
		}
	}
}

func (a *matrix) row(i int) []float64 { return a.data[i*a.width:][:a.width] }
