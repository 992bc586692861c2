package main

import (
	"fmt"

	"github.com/verbena-mpi/verbena/mpi"
)

// A slab is one rank's share of an n×n×n grid: some consecutive planes.
//
// A vector holds them as planes 1 to depth, inside a border one point thick. The border is the
// cube's boundary, where the solution is zero, except that planes 0 and depth+1 are the halo: copies
// of the neighbouring ranks' nearest planes.
type slab struct {
	comm         *mpi.Comm
	n            int
	first, depth int // how many planes lie below this rank's, and how many it has
	row, area    int // the points in a row and in a plane, with their borders
	below, above int // the neighbouring ranks
}

func newSlab(comm *mpi.Comm, n int) (*slab, error) {
	rank, size := comm.Rank(), comm.Size()
	if n < size {
		return nil, fmt.Errorf("-grid %d is too small: it must be at least the number of ranks, %d", n, size)
	}
	first, end := rank*n/size, (rank+1)*n/size
	s := &slab{
		comm: comm, n: n, first: first, depth: end - first,
		row: n + 2, area: (n + 2) * (n + 2), below: rank - 1, above: rank + 1,
	}
	// Messages to and from ProcNull do nothing, so the halo at the cube's faces stays zero.
	if rank == 0 {
		s.below = mpi.ProcNull
	}
	if rank == size-1 {
		s.above = mpi.ProcNull
	}
	return s, nil
}

func (s *slab) vector() []float64                  { return make([]float64, (s.depth+2)*s.area) }
func (s *slab) plane(v []float64, z int) []float64 { return v[z*s.area : (z+1)*s.area] }
func (s *slab) owned(v []float64) []float64        { return v[s.area : (s.depth+1)*s.area] }

// sample returns the values of f, a function on the unit cube.
func (s *slab) sample(f func(x, y, z float64) float64) []float64 {
	v, h := s.vector(), 1/float64(s.n+1)
	for z := 1; z <= s.depth; z++ {
		for y := 1; y <= s.n; y++ {
			for x := 1; x <= s.n; x++ {
				v[z*s.area+y*s.row+x] = f(float64(x)*h, float64(y)*h, float64(s.first+z)*h)
			}
		}
	}
	return v
}

// apply sets dst to Av, where A is the seven-point Laplacian, negated to be positive definite.
func (s *slab) apply(dst, v []float64) error {
	const tag = 0
	exchange := []mpi.Request{
		mpi.Irecv(s.comm, s.plane(v, 0), s.below, tag),
		mpi.Irecv(s.comm, s.plane(v, s.depth+1), s.above, tag),
		mpi.Isend(s.comm, s.plane(v, 1), s.below, tag),
		mpi.Isend(s.comm, s.plane(v, s.depth), s.above, tag),
	}
	for z := 2; z < s.depth; z++ { // the planes that need no halo
		s.stencil(dst, v, z)
	}
	if err := mpi.WaitAll(exchange...); err != nil {
		return err
	}
	s.stencil(dst, v, 1)
	s.stencil(dst, v, s.depth)
	return nil
}

// stencil computes plane z of Av.
func (s *slab) stencil(dst, v []float64, z int) {
	n, row, area := s.n, s.row, s.area
	for y := 1; y <= n; y++ {
		start := z*area + y*row + 1
		for i := start; i < start+n; i++ {
			dst[i] = 6*v[i] - v[i-1] - v[i+1] - v[i-row] - v[i+row] - v[i-area] - v[i+area]
		}
	}
}

// add sets dst to u + scale*v.
func (s *slab) add(dst, u []float64, scale float64, v []float64) {
	dst, u, v = s.owned(dst), s.owned(u), s.owned(v)
	for i := range dst {
		dst[i] = u[i] + scale*v[i]
	}
}

// localDot returns this rank's part of u·v.
func (s *slab) localDot(u, v []float64) (sum float64) {
	u, v = s.owned(u), s.owned(v)
	for i := range u {
		sum += u[i] * v[i]
	}
	return sum
}

// dot returns u·v over the whole grid.
func (s *slab) dot(u, v []float64) (float64, error) {
	sum := []float64{s.localDot(u, v)}
	err := mpi.Allreduce(s.comm, sum, sum, mpi.Sum)
	return sum[0], err
}
