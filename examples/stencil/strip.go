package main

import "github.com/verbena-mpi/verbena/mpi"

const tag = 0

// A strip is one rank's rows of the plate.
type strip struct {
	comm         *mpi.Comm
	above, below int // the neighbouring ranks
	first, rows  int // how many rows lie above this rank's, and how many it has
	// The temperatures, in a border one point thick. Rows 0 and rows+1 are the halo: copies of the neighbours' nearest rows.
	now, next [][]float64
}

func newStrip(comm *mpi.Comm, n int) *strip {
	rank, size := comm.Rank(), comm.Size()
	first, end := rank*n/size, (rank+1)*n/size
	s := &strip{comm: comm, above: rank - 1, below: rank + 1, first: first, rows: end - first}
	if rank == 0 {
		s.above = mpi.ProcNull
	}
	if rank == size-1 {
		s.below = mpi.ProcNull
	}
	for range s.rows + 2 {
		s.now, s.next = append(s.now, make([]float64, n+2)), append(s.next, make([]float64, n+2))
	}
	return s
}

// relax computes the next temperatures of the rows from first to last.
func (s *strip) relax(first, last int) {
	for y := first; y <= last; y++ {
		up, row, down, next := s.now[y-1], s.now[y], s.now[y+1], s.next[y]
		for x := 1; x < len(row)-1; x++ {
			next[x] = (up[x] + down[x] + row[x-1] + row[x+1]) / 4
		}
	}
}

// stepBlocking exchanges the halo, and then computes.
func (s *strip) stepBlocking() error {
	if _, err := mpi.Sendrecv(s.comm, s.now[0], s.above, tag, s.now[s.rows], s.below, tag); err != nil {
		return err
	}
	if _, err := mpi.Sendrecv(s.comm, s.now[s.rows+1], s.below, tag, s.now[1], s.above, tag); err != nil {
		return err
	}
	s.relax(1, s.rows)
	s.now, s.next = s.next, s.now
	return nil
}

// stepOverlapped computes while the halo travels.
func (s *strip) stepOverlapped() error {
	halo := []mpi.Request{
		mpi.Irecv(s.comm, s.now[0], s.above, tag),
		mpi.Irecv(s.comm, s.now[s.rows+1], s.below, tag),
		mpi.Isend(s.comm, s.now[1], s.above, tag),
		mpi.Isend(s.comm, s.now[s.rows], s.below, tag),
	}
	s.relax(2, s.rows-1) // the rows that need no halo
	if err := mpi.WaitAll(halo...); err != nil {
		return err
	}
	s.relax(1, 1)
	s.relax(s.rows, s.rows)
	s.now, s.next = s.next, s.now
	return nil
}

// points yields the column and the row of each point that the rank owns.
func (s *strip) points(yield func(x, y int) bool) {
	for y := 1; y <= s.rows; y++ {
		for x := 1; x < len(s.now[y])-1; x++ {
			if !yield(x, y) {
				return
			}
		}
	}
}
