package coll

import "github.com/verbena-mpi/verbena/offload"

// pairwiseAlltoall swaps blocks directly: in step k, between the ranks whose sum is k modulo p. Short blocks all leave
// at once. Long ones go a few steps at a time, so that senders do not converge on one receiver, and so that an exchange
// in place needs scratch for only those few.
//
// Cost: (p - 1)α + fnβ.
func pairwiseAlltoall(s *schedule) {
	depth := pipelineDepth(2*s.bulkBytes, s.bytes())
	var sends []offload.Task
	for k := range s.Size {
		peer := s.wrap(k - s.Rank)
		in, out := s.input(peer), s.output(peer, 1)
		if peer != s.Rank {
			var earlier offload.Task
			if len(sends) >= depth {
				earlier = sends[len(sends)-depth]
			}
			s.beginStep(len(sends), depth)
			sends = append(sends, s.send(peer, in, earlier))
			in = s.recvFor(peer, out, in)
		}
		s.copy(out, in)
	}
}
