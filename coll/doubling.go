package coll

import "github.com/verbena-mpi/verbena/offload"

// doublingAllreduce is recursive doubling: ranks swap partial results along each dimension of a hypercube. Both ranks
// of a pair compute every element, and agree because both fold in rank order.
//
// Cost: ⌊log₂ p⌋(α + nβ + nγ), and 2α + 2nβ + nγ more unless p is a power of two.
func doublingAllreduce(s *schedule) {
	s.allreduceOnHypercube(s.output(0, 1), s.input(0), func(peers []int, out, in offload.Ref) {
		for _, peer := range peers {
			s.send(peer, in)
			in = s.fold(peer, out, in)
		}
		s.copy(out, in)
	})
}

// doublingAllgather is recursive doubling for a power of two ranks: pairs swap all the blocks that they hold.
//
// Cost: Lα + fnβ.
func doublingAllgather(s *schedule) {
	s.gatherOwn()
	for held := 1; held < s.Size; held *= 2 {
		peer := s.Rank ^ held
		s.send(peer, s.gathered(s.Rank&^(held-1), held))
		s.recv(peer, s.output(peer&^(held-1), held))
	}
}
