package main

import (
	"github.com/verbena-mpi/verbena/examples/internal/grid"
	"github.com/verbena-mpi/verbena/examples/internal/meter"
	"github.com/verbena-mpi/verbena/mpi"
)

// depth is how many slabs are in each transpose at once. With more than one, the link has the next at hand when one ends.
const depth = 3

// A plan is one rank's part in a transform. On a grid of P by Q, the rank has in turn
//
//	1/P of x, 1/Q of y, all of z   the input; a transpose in its row then gives it
//	1/P of x, all of y, 1/Q of z   and one in its column
//	all of x, 1/P of y, 1/Q of z   which is where the output stays.
//
// Until the last of these, the planes across x have nothing to do with each other, so they go a few at a time: a slab.
type plan struct {
	grid    grid.Grid
	size    size
	in, out box
	slabs   int // of a field
	room    int // for a slab in any of its forms, in points
	x, y, z axis

	inRow, inColumn [depth]transit
}

// A field is a rank's part of an array and of its transform.
type field struct{ in, out []complex128 }

// A transit is a slab's place in a transpose.
type transit struct {
	sent, received []complex128
	request        mpi.Request
}

func newPlan(g grid.Grid, s size, slabPoints int) *plan {
	row, column := g.Column.Rank(), g.Row.Rank()
	p := &plan{grid: g, size: s, x: newAxis(s.x), y: newAxis(s.y), z: newAxis(s.z)}
	p.in = box{share(s.x, g.P, row), share(s.y, g.Q, column), span{0, s.z}}
	p.out = box{span{0, s.x}, share(s.y, g.P, row), share(s.z, g.Q, column)}
	// All ranks must have as many slabs, so the number comes from the largest share.
	plane := max(divideUp(s.y, g.Q)*s.z, s.y*divideUp(s.z, g.Q))
	planes := min(divideUp(slabPoints, plane), divideUp(s.x, g.P))
	p.slabs, p.room = divideUp(divideUp(s.x, g.P), planes), planes*plane
	return p
}

func divideUp(a, b int) int { return (a-1)/b + 1 }

// bytes is about the memory that the rank needs.
func (p *plan) bytes(fields int) float64 {
	const point, header = 16, 48
	return float64(fields)*(point*float64(p.in.points()+p.out.points())+header) + 3*depth*point*float64(p.room)
}

// allocate readies the plan for use, once its size is known to fit.
func (p *plan) allocate() {
	for i := range depth {
		p.inRow[i] = transit{sent: resident(p.room), received: resident(p.room)}
		p.inColumn[i].sent = resident(p.room)
	}
}

// resident returns memory whose page faults are over, so that they are not timed.
func resident(points int) []complex128 {
	data := make([]complex128, points)
	clear(data)
	return data
}

// planes returns the part of x that is a slab of the ranks in a row.
func (p *plan) planes(row, slab int) span {
	all := share(p.size.x, p.grid.P, row)
	part := share(all.len(), p.slabs, slab)
	return span{all.lo + part.lo, all.lo + part.hi}
}

// transform computes each field's out from its in. At every tick, each stage of the pipeline takes its next slab.
func (p *plan) transform(fields []field, m *meter.Meter) error {
	total := len(fields) * p.slabs
	for tick := range total + 2*depth + p.slabs - 1 {
		row, column := &p.inRow[tick%depth], &p.inColumn[tick%depth]
		if err := m.Wait(row.request, column.request); err != nil {
			return err
		}
		row.request, column.request = mpi.Request{}, mpi.Request{}
		if i := tick - depth; 0 <= i && i < total {
			column.request = m.Overlap(p.alongY(fields[i/p.slabs], i%p.slabs, row.received, column.sent))
		}
		if i := tick; i < total {
			row.request = m.Overlap(p.alongZ(fields[i/p.slabs], i%p.slabs, row))
			m.Progress("field %d of %d: slab %d of %d", i/p.slabs+1, len(fields), i%p.slabs+1, p.slabs)
		}
		// A line along x needs all the slabs of its field, so this stage is that much further behind.
		if i := tick - 2*depth - (p.slabs - 1); 0 <= i {
			p.alongX(fields[i/p.slabs], i%p.slabs)
		}
	}
	return nil
}

// alongZ transforms a slab of the input, and starts its transpose in the rank's row.
func (p *plan) alongZ(f field, slab int, t *transit) mpi.Request {
	x, ys := p.planes(p.grid.Column.Rank(), slab), p.in.y.len()
	src := pencil{f.in[(x.lo-p.in.x.lo)*ys*p.size.z:], x.len() * ys, p.size.z, 1, 1}
	dst := pencil{t.sent, x.len() * ys, p.size.z, 1, p.grid.Q}
	p.z.transform(dst, src, src.lines())
	arriving := p.linesAlongY(t.received, slab, p.grid.Q)
	return mpi.Ialltoallv(p.grid.Row, t.received, mpi.Blocks{Counts: arriving.counts()}, t.sent, mpi.Blocks{Counts: dst.counts()})
}

// alongY transforms a slab that has arrived, and starts its transpose in the rank's column, straight into the output.
func (p *plan) alongY(f field, slab int, received, sent []complex128) mpi.Request {
	src, dst := p.linesAlongY(received, slab, p.grid.Q), p.linesAlongY(sent, slab, p.grid.P)
	p.y.transform(dst, src, src.lines())
	var arriving mpi.Blocks
	for row := range p.grid.P {
		x, plane := p.planes(row, slab), p.out.y.len()*p.out.z.len()
		arriving.Counts, arriving.Offsets = append(arriving.Counts, x.len()*plane), append(arriving.Offsets, x.lo*plane)
	}
	return mpi.Ialltoallv(p.grid.Column, f.out, arriving, sent, mpi.Blocks{Counts: dst.counts()})
}

func (p *plan) linesAlongY(data []complex128, slab, parts int) pencil {
	return pencil{data, p.planes(p.grid.Column.Rank(), slab).len(), p.size.y, p.out.z.len(), parts}
}

// alongX transforms a slab's worth of the output's lines in place.
func (p *plan) alongX(f field, slab int) {
	all := pencil{f.out, 1, p.size.x, p.out.y.len() * p.out.z.len(), 1}
	p.x.transform(all, all, share(all.inner, p.slabs, slab))
}
