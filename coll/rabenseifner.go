package coll

import "github.com/verbena-mpi/verbena/offload"

// rabenseifnerAllreduce is a reduce-scatter by recursive halving, then an allgather by recursive doubling. Segments go
// through it independently, so one is reduced while others travel. It starts with the nearest peer, which keeps rank
// order and gives the same bits as [doublingAllreduce].
//
// Cost: 2Lsα + 2fnβ + fnγ, of which the last term overlaps. Unless p is a power of two, some ranks also receive, reduce
// and send the whole vector once.
func rabenseifnerAllreduce(s *schedule) {
	// A segment makes more and shorter messages as the ranks grow in number, so it grows too.
	for in, out := range s.pipeline(s.bulkBytes * ceilLog2(s.Size)) {
		s.allreduceOnHypercube(out, in, s.halveAndDouble)
	}
}

// halveAndDouble leaves one half of the data to the first peer, allreduces the other half with the remaining peers, and
// swaps the results.
func (s *schedule) halveAndDouble(peers []int, out, in offload.Ref) {
	if len(peers) == 0 {
		s.copy(out, in)
		return
	}
	peer := peers[0]
	middle := in.Len / s.ElemSize / 2 * s.ElemSize
	ours, theirs := segment{0, middle}, segment{middle, in.Len - middle}
	if peer < s.Rank {
		ours, theirs = theirs, ours
	}
	s.send(peer, theirs.of(in))
	half := s.fold(peer, ours.of(out), ours.of(in))
	s.halveAndDouble(peers[1:], half, half)
	s.send(peer, half)
	s.recv(peer, theirs.of(out))
}
