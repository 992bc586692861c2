package main

import (
	"iter"

	"gonum.org/v1/gonum/dsp/fourier"
)

// A span is the indices from lo up to hi.
type span struct{ lo, hi int }

func (s span) len() int { return s.hi - s.lo }

// share returns the ith of some nearly equal parts of n.
func share(n, parts, i int) span { return span{n * i / parts, n * (i + 1) / parts} }

// A box is a part of an array. In memory, z varies fastest.
type box struct{ x, y, z span }

func (b box) points() int { return b.x.len() * b.y.len() * b.z.len() }

// A pencil is whole lines along one axis, as an array [outer][n][inner]. An alltoall wants what goes to each rank in one
// piece, so the lines are cut into parts, and the array is one [outer][part][inner] after another.
type pencil struct {
	data                   []complex128
	outer, n, inner, parts int
}

func (p pencil) lines() span { return span{0, p.outer * p.inner} }

// counts returns the length of each part's piece.
func (p pencil) counts() []int {
	counts := make([]int, p.parts)
	for i := range counts {
		counts[i] = p.outer * share(p.n, p.parts, i).len() * p.inner
	}
	return counts
}

// along visits some lines that lie side by side, and yields each index along them with their points at it.
func (p pencil) along(line, width int) iter.Seq2[int, []complex128] {
	return func(yield func(int, []complex128) bool) {
		outer, inner := line/p.inner, line%p.inner
		for i := range p.parts {
			part := share(p.n, p.parts, i)
			at := (p.outer*part.lo+outer*part.len())*p.inner + inner
			for k := part.lo; k < part.hi; k, at = k+1, at+p.inner {
				if !yield(k, p.data[at:at+width]) {
					return
				}
			}
		}
	}
}

// An axis transforms lines of one length.
type axis struct {
	inPlace func([]complex128)
	scratch []complex128 // for a bundle
}

// bundle is how many lines are copied in and out together. One alone would use a quarter of each cache line that it loads.
const bundle = 8

// maxRadix2 is the longest line for gonum's radix-2 transform. That is quicker than the general one, but its error grows in
// proportion to the length.
const maxRadix2 = 1 << 12

func newAxis(n int) axis {
	if n <= maxRadix2 && n&(n-1) == 0 {
		return axis{func(line []complex128) { fourier.CoefficientsRadix2(line) }, make([]complex128, bundle*n)}
	}
	fft := fourier.NewCmplxFFT(n)
	return axis{func(line []complex128) { fft.Coefficients(line, line) }, make([]complex128, bundle*n)}
}

// transform puts the transforms of some lines of src into dst, which may be src, or be cut in another way.
func (a axis) transform(dst, src pencil, lines span) {
	for line, n := lines.lo, src.n; line < lines.hi; {
		width := min(bundle, src.inner-line%src.inner, lines.hi-line)
		for k, points := range src.along(line, width) {
			for j, point := range points {
				a.scratch[j*n+k] = point
			}
		}
		for j := range width {
			a.inPlace(a.scratch[j*n:][:n])
		}
		for k, points := range dst.along(line, width) {
			for j := range points {
				points[j] = a.scratch[j*n+k]
			}
		}
		line += width
	}
}
