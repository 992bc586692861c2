package coll

import "github.com/verbena-mpi/verbena/offload"

// disseminationBarrier doubles, in each round, the ranks that a rank knows to have arrived. Among a power of two ranks
// the signals go both ways between pairs, so that acknowledgements can ride on them.
//
// Cost: Lα.
func disseminationBarrier(s *schedule) {
	var heard []offload.Task
	for dist := 1; dist < s.Size; dist *= 2 {
		to, from := s.wrap(s.Rank+dist), s.wrap(s.Rank-dist)
		if isPowerOfTwo(s.Size) {
			to, from = s.Rank^dist, s.Rank^dist
		}
		s.send(to, offload.Ref{}, heard...)
		heard = append(heard, s.recv(from, offload.Ref{}))
	}
}
