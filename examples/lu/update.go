package main

import (
	"slices"

	"gonum.org/v1/gonum/blas"

	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

// stripWidth is how many columns are updated at once. Their part of U stays in the cache meanwhile.
const stripWidth = 256

// An updater applies a panel to the columns on its right, from left to right.
//
// The panel's swaps bring some rows up into the top block, where they become U. Every rank of the column needs those, so they
// are gathered at all. Rows from the top block take their places, and are scattered by its owner.
type updater struct {
	*matrix
	meter            *meter.Meter
	panel            *panel
	done             int      // the columns before this one are up to date
	rising, sinking  [][]move // by the rank that has the end outside the top block
	risen, sunk, top []float64
}

// A move says that a row gets what another had before the panel's swaps.
type move struct{ to, from int }

// A strip is some columns whose rows are on their way.
type strip struct {
	lo, hi      int
	risen, sunk []float64
	requests    []mpi.Request
}

func newUpdater(a *matrix, m *meter.Meter) *updater {
	u := &updater{matrix: a, meter: m, done: a.width, top: make([]float64, a.block*stripWidth)}
	u.risen, u.sunk = make([]float64, a.block*a.width), make([]float64, a.block*a.width)
	return u
}

// begin turns to a new panel, and works out where its swaps leave each row.
func (u *updater) begin(p *panel) {
	moves := make([]move, p.width)
	for k := range moves {
		moves[k] = move{p.first + k, p.first + k}
	}
	for k, number := range p.pivots {
		pivot := int(number)
		i := slices.IndexFunc(moves, func(m move) bool { return m.to == pivot })
		if i < 0 {
			i, moves = len(moves), append(moves, move{pivot, pivot})
		}
		moves[k].from, moves[i].from = moves[i].from, moves[k].from
	}
	u.panel, u.done = p, u.columns.local(p.end())
	u.rising, u.sinking = u.byOwner(moves[:p.width], func(m move) int { return m.from }), u.byOwner(moves[p.width:], func(m move) int { return m.to })
}

func (u *updater) byOwner(moves []move, row func(move) int) [][]move {
	groups := make([][]move, u.grid.P)
	for _, m := range moves {
		owner := u.rows.owner(row(m))
		groups[owner] = append(groups[owner], m)
	}
	return groups
}

// updateTo updates the rank's columns before end. The rows of later strips travel while it works on the earlier.
func (u *updater) updateTo(end int) error {
	var strips []strip
	for ; u.done < end; u.done = min(u.done+stripWidth, end) {
		strips = append(strips, u.send(u.done, min(u.done+stripWidth, end)))
	}
	for _, s := range strips {
		if err := u.meter.Wait(s.requests...); err != nil {
			return err
		}
		u.apply(s)
	}
	return nil
}

// send starts the swaps of a strip.
func (u *updater) send(lo, hi int) strip {
	s := strip{lo: lo, hi: hi, risen: u.risen[lo*u.block : hi*u.block], sunk: u.sunk[lo*u.block : hi*u.block]}
	risen, sunk := u.pack(s.risen, u.rising, s), u.pack(s.sunk, u.sinking, s)
	root, mine := u.rows.owner(u.panel.first), s.sunk[:sunk.Counts[u.rows.me]]
	if u.rows.me == root {
		mine = s.sunk[sunk.Offsets[root]:][:len(mine)]
	}
	s.requests = []mpi.Request{
		u.meter.Overlap(mpi.Iallgatherv(u.grid.Column, s.risen, risen, s.risen)),
		u.meter.Overlap(mpi.Iscatterv(u.grid.Column, mine, s.sunk, sunk, root)),
	}
	s.sunk = mine
	return s
}

// pack gives each move a row of the buffer and each group a block, and fills in the rows that this rank has.
func (u *updater) pack(buffer []float64, groups [][]move, s strip) (blocks mpi.Blocks) {
	at, width := 0, s.hi-s.lo
	for _, moves := range groups {
		blocks.Offsets, blocks.Counts = append(blocks.Offsets, at), append(blocks.Counts, len(moves)*width)
		for _, m := range moves {
			if u.rows.owns(m.from) {
				copy(buffer[at:], u.row(u.rows.local(m.from))[s.lo:s.hi])
			}
			at += width
		}
	}
	return blocks
}

// apply puts a strip's rows in their places, solves for its part of U, and subtracts L times that from the rows below.
func (u *updater) apply(s strip) {
	p, width := u.panel, s.hi-s.lo
	for i, m := range slices.Concat(u.rising...) {
		copy(u.top[(m.to-p.first)*width:], s.risen[i*width:][:width])
	}
	for i, m := range u.sinking[u.rows.me] {
		copy(u.row(u.rows.local(m.to))[s.lo:s.hi], s.sunk[i*width:])
	}
	impl.Dtrsm(blas.Left, blas.Lower, blas.NoTrans, blas.Unit, p.width, width, 1, p.top, p.width, u.top, width)
	base, below := u.rows.local(p.first), u.rows.local(p.end())
	for i := range below - base {
		copy(u.row(base + i)[s.lo:s.hi], u.top[i*width:])
	}
	// This is a Dgemm. But gonum's runs on GOMAXPROCS goroutines, which is more than the rank's share of the processors,
	// and on one it has half the speed of its Dgemv.
	for i := range u.height - below {
		impl.Dgemv(blas.Trans, p.width, width, -1, u.top, width, p.below[i*p.width:], 1, 1, u.row(below + i)[s.lo:], 1)
	}
}
