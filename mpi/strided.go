package mpi

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/offload/layout"
)

// A View is some of a slice's elements in an order, such as a column of a matrix. As a message it is those elements end to
// end, so the other rank may have a plain slice or any other view. They are copied straight to and from the packets.
//
// A view never changes, and may be used any number of times. If it was made with bad arguments, using it is an error. A view
// of a nil slice is only a shape, for [View.On] and [Place.Shaped].
type View[T any] struct {
	buf    []T
	layout *layout.Layout // nil for all of buf
	err    error
}

// Contiguous is the view of all of buf.
func Contiguous[T any](buf []T) View[T] { return View[T]{buf: buf} }

// Strided is count runs of length elements each, which start stride apart, from the start of buf.
func Strided[T any](buf []T, count, length, stride int) View[T] {
	return newView(buf, "Strided", func(scale func(int) int) (*layout.Layout, error) {
		return layout.Regular(0, scale(length), layout.Dim{Count: count, Stride: scale(stride)})
	})
}

// Indexed is the given blocks of buf, which must not overlap. There may be any number, in any order, and each needs its offset.
func Indexed[T any](buf []T, blocks Blocks) View[T] {
	return newView(buf, "Indexed", func(scale func(int) int) (*layout.Layout, error) {
		if len(blocks.Offsets) != len(blocks.Counts) {
			return nil, fmt.Errorf("%d offsets for %d counts", len(blocks.Offsets), len(blocks.Counts))
		}
		pieces := make([]layout.Piece, len(blocks.Counts))
		for i, count := range blocks.Counts {
			pieces[i] = layout.Piece{Offset: scale(blocks.Offsets[i]), Len: scale(count)}
		}
		return layout.Listed(pieces)
	})
}

// Subarray takes buf for an array with the given dimensions, of which the last varies fastest, and is the box that has the
// given sizes from starts on.
func Subarray[T any](buf []T, dims, starts, sizes []int) View[T] {
	return newView(buf, "Subarray", func(scale func(int) int) (*layout.Layout, error) {
		if len(starts) != len(dims) || len(sizes) != len(dims) {
			return nil, fmt.Errorf("%d starts and %d sizes for %d dimensions", len(starts), len(sizes), len(dims))
		}
		if err := checkArray(buf, dims); err != nil {
			return nil, err
		}
		var box []layout.Dim
		offset, stride := 0, 1
		for d, n := range slices.Backward(dims) {
			if starts[d] < 0 || sizes[d] < 0 || n < starts[d] || sizes[d] > n-starts[d] {
				return nil, fmt.Errorf("%d from %d on do not lie within the %d of dimension %d", sizes[d], starts[d], n, d)
			}
			box = append(box, layout.Dim{Count: sizes[d], Stride: scale(stride)})
			offset, stride = offset+starts[d]*stride, stride*n
		}
		return layout.Regular(scale(offset), scale(1), box...)
	})
}

// BlockCyclic takes buf for an array as [Subarray] does, and is one rank's share of it. The ranks form a grid with as many
// dimensions, numbered as by [Comm.CartCreate]. Each dimension is cut into blocks of the given length, which are dealt out
// in turn along the grid. A length of zero is the shortest that gives no rank a second block.
func BlockCyclic[T any](buf []T, dims, blocks, grid []int, rank int) View[T] {
	return newView(buf, "BlockCyclic", func(scale func(int) int) (*layout.Layout, error) {
		if len(blocks) != len(dims) || len(grid) != len(dims) {
			return nil, fmt.Errorf("%d block lengths and a grid of %v for %d dimensions", len(blocks), grid, len(dims))
		}
		if err := checkArray(buf, dims); err != nil {
			return nil, err
		}
		shares, rest := make([][]layout.Piece, len(dims)), rank
		for d, n := range slices.Backward(dims) {
			if blocks[d] < 0 || grid[d] < 1 {
				return nil, fmt.Errorf("dimension %d cannot be dealt to %d ranks in blocks of %d", d, grid[d], blocks[d])
			}
			if !slices.Contains(dims, 0) {
				var err error
				if shares[d], err = dealt(n, blocks[d], grid[d], rest%grid[d]); err != nil {
					return nil, err
				}
			}
			rest /= grid[d]
		}
		if rank < 0 || rest > 0 {
			return nil, fmt.Errorf("rank %d is not in a grid of %v", rank, grid)
		}
		return layout.Product(scale(1), dims, shares)
	})
}

// dealt returns the blocks of a dimension that go to one place among ranks.
func dealt(n, block, ranks, place int) ([]layout.Piece, error) {
	if block == 0 || ranks == 1 {
		block = (n-1)/ranks + 1
	}
	last := (n - 1) / block
	if last < place {
		return nil, nil
	}
	count := (last-place)/ranks + 1
	if count > layout.MaxPieces {
		return nil, layout.ErrTooManyPieces
	}
	share := make([]layout.Piece, count)
	for i := range share {
		offset := (place + i*ranks) * block
		share[i] = layout.Piece{Offset: offset, Len: min(block, n-offset)}
	}
	return share, nil
}

// checkArray refuses dimensions that the slice cannot have, or for nil, that no slice can.
func checkArray[T any](buf []T, dims []int) error {
	left := len(buf)
	if buf == nil {
		left = math.MaxInt / 2
	}
	for _, n := range dims {
		if n < 0 {
			return fmt.Errorf("one of the dimensions %v is negative", dims)
		}
		left /= max(n, 1)
	}
	if left == 0 && !slices.Contains(dims, 0) {
		return fmt.Errorf("the slice has %d elements, too few for the dimensions %v", len(buf), dims)
	}
	return nil
}

// newView gives build a way to turn elements into bytes that cannot overflow.
func newView[T any](buf []T, name string, build func(scale func(int) int) (*layout.Layout, error)) View[T] {
	size := elementOf((*T)(nil)).Size
	l, err := build(func(n int) int {
		most := math.MaxInt / 2 / max(size, 1)
		return min(max(n, -1), most) * size
	})
	if err == nil && buf != nil && l.Extent() > len(buf)*size {
		err = fmt.Errorf("it needs %d elements, and the slice has %d", l.Extent()/size, len(buf))
	}
	if err != nil {
		return View[T]{err: fmt.Errorf("%w: %s: %w", ErrInvalid, name, err)}
	}
	return View[T]{buf: buf, layout: l}
}

// On returns the same view of another slice.
func (v View[T]) On(buf []T) View[T] {
	v.buf = buf
	return v
}

// Err is what was wrong with the view's arguments, or nil.
func (v View[T]) Err() error {
	switch e := elementOf((*T)(nil)); {
	case v.err != nil || e.err != nil:
		return cmp.Or(v.err, e.err)
	case v.layout != nil && v.layout.Extent() > len(v.buf)*e.Size:
		return fmt.Errorf("%w: the view needs %d elements, and the slice has %d", ErrInvalid, v.layout.Extent()/e.Size, len(v.buf))
	}
	return nil
}

// Len is the number of elements.
func (v View[T]) Len() int {
	if v.layout == nil {
		return len(v.buf)
	}
	return v.layout.Size() / max(elementOf((*T)(nil)).Size, 1)
}

// Pack copies the elements to dst, as many as both have, and returns how many.
func (v View[T]) Pack(dst []T) (int, error) {
	n, err := min(len(dst), v.Len()), v.Err()
	if err != nil {
		return 0, err
	}
	v.layout.Pack(bytesOf(dst[:n]), bytesOf(v.buf), 0)
	return n, nil
}

// Unpack is the reverse of Pack.
func (v View[T]) Unpack(src []T) (int, error) {
	n, err := min(len(src), v.Len()), v.Err()
	if err != nil {
		return 0, err
	}
	v.layout.Unpack(bytesOf(v.buf), 0, bytesOf(src[:n]))
	return n, nil
}

// data returns the view as the device takes it, or why c cannot carry it.
func (v View[T]) data(c *Comm) (mpidev.Data, error) {
	e := elementOf((*T)(nil))
	if err := c.refuses(e); err != nil {
		return mpidev.Data{}, err
	}
	data := mpidev.Data{Buf: bytesOf(v.buf), Layout: v.layout, Type: e.Type}
	switch l := v.layout; {
	case l == nil:
	case l.Extent() > len(data.Buf):
		return data, v.Err()
	case l.Contiguous(): // so that a large one needs no copy at all
		data.Buf, data.Layout = data.Buf[l.Extent()-l.Size():l.Extent()], nil
	default: // so that views of the same elements are equal, however long their slices
		data.Buf = data.Buf[:l.Extent()]
	}
	return data, v.err
}
