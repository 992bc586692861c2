// Package layout describes data that lies in pieces within a buffer, such as a column of a matrix, and copies any part of
// it to and from its packed form.
package layout

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A Layout is pieces of a buffer that do not overlap, in an order. It never changes. The nil Layout is contiguous data.
type Layout struct {
	size, extent int

	// Regular pieces are run bytes long, and repeat along each dimension from offset on.
	offset, run int
	dims        []Dim // the fastest first; at least one

	// Others are listed, each with the bytes that come before it when packed.
	pieces []Piece
	before []int
}

// A Dim repeats what is within it Count times, Stride bytes apart.
type Dim struct{ Count, Stride int }

// A Piece is Len bytes from Offset on.
type Piece struct{ Offset, Len int }

// MaxPieces bounds those of a [Product], as a few numbers can stand for any number of them.
const MaxPieces = 1 << 24

// ErrTooManyPieces is for more than [MaxPieces].
var ErrTooManyPieces = fmt.Errorf("it has more than %d pieces", MaxPieces)

var errOverlap = errors.New("its pieces overlap")

// Regular returns the layout of run bytes at offset, repeated along each dimension, the fastest first. Each stride must
// clear all that is within it.
func Regular(offset, run int, dims ...Dim) (*Layout, error) {
	if offset < 0 || run < 0 || slices.ContainsFunc(dims, func(d Dim) bool { return d.Count < 0 }) {
		return nil, errors.New("an offset, length or count is negative")
	}
	if run == 0 || slices.ContainsFunc(dims, func(d Dim) bool { return d.Count == 0 }) {
		return &Layout{}, nil
	}
	l := &Layout{offset: offset, run: run, size: run}
	span := run
	for _, d := range dims {
		switch {
		case d.Count == 1:
			continue
		case d.Stride < 0:
			return nil, errors.New("a stride is negative")
		case d.Stride < span:
			return nil, errOverlap
		case d.Stride > (math.MaxInt/2-span)/(d.Count-1):
			return nil, errors.New("it is longer than memory")
		case l.dims == nil && d.Stride == l.run:
			l.run *= d.Count
		default:
			l.dims = append(l.dims, d)
		}
		span, l.size = span+(d.Count-1)*d.Stride, l.size*d.Count
	}
	if l.dims == nil {
		l.dims = []Dim{{1, l.run}}
	}
	if offset > math.MaxInt-span {
		return nil, errors.New("it is longer than memory")
	}
	l.extent = offset + span
	return l, nil
}

// Listed returns the layout of the given pieces.
func Listed(pieces []Piece) (*Layout, error) {
	l := new(Layout)
	for i, p := range pieces {
		switch last := len(l.pieces) - 1; {
		case p.Len == 0:
			continue
		case p.Len < 0 || p.Offset < 0 || p.Len > math.MaxInt-p.Offset:
			return nil, fmt.Errorf("piece %d names no memory", i)
		case last >= 0 && l.pieces[last].Offset+l.pieces[last].Len == p.Offset:
			l.pieces[last].Len += p.Len
		default:
			l.pieces, l.before = append(l.pieces, p), append(l.before, l.size)
		}
		l.size += p.Len
	}
	for _, p := range slices.SortedFunc(slices.Values(l.pieces), func(a, b Piece) int { return cmp.Compare(a.Offset, b.Offset) }) {
		if p.Offset < l.extent {
			return nil, errOverlap
		}
		l.extent = p.Offset + p.Len
	}
	return l, nil
}

// Product returns the layout of those elements of an array whose index in each dimension lies in one of that dimension's
// pieces, which count indices and must lie within it. An element has size bytes, and the last dimension varies fastest.
func Product(size int, dims []int, indices [][]Piece) (*Layout, error) {
	if slices.ContainsFunc(indices, func(pieces []Piece) bool { return len(pieces) == 0 }) {
		return &Layout{}, nil
	}
	pieces, stride := []Piece{{0, size}}, size
	for d, n := range slices.Backward(dims) {
		var outer []Piece
		for _, p := range indices[d] {
			if len(pieces) == 1 && pieces[0].Len == stride {
				outer = append(outer, Piece{p.Offset * stride, p.Len * stride})
				continue
			}
			if len(pieces) > 0 && p.Len > (MaxPieces-len(outer))/len(pieces) {
				return nil, ErrTooManyPieces
			}
			for i := range p.Len {
				for _, inner := range pieces {
					outer = append(outer, Piece{(p.Offset+i)*stride + inner.Offset, inner.Len})
				}
			}
		}
		pieces, stride = outer, stride*n
	}
	return Listed(pieces)
}

// Size is the bytes of data.
func (l *Layout) Size() int { return l.size }

// Extent is how long a buffer must be to hold the pieces. It is at least Size.
func (l *Layout) Extent() int { return l.extent }

// Contiguous reports whether the data is simply the last Size bytes of the extent, in order.
func (l *Layout) Contiguous() bool { return l.size == l.run || len(l.pieces) == 1 }

// Equal reports whether two layouts were made alike. Either may be nil.
func (l *Layout) Equal(m *Layout) bool {
	return l == m || l != nil && m != nil &&
		l.offset == m.offset && l.run == m.run && slices.Equal(l.dims, m.dims) && slices.Equal(l.pieces, m.pieces)
}
