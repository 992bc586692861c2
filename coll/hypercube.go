package coll

import (
	"math/bits"

	"github.com/verbena-mpi/verbena/offload"
)

// allreduceOnHypercube extends an allreduce for a power of two ranks to any number. Each of the surplus ranks, 1, 3, 5
// and so on, hands its input to the rank before it, and gets the result back. The rest form a hypercube, in rank order.
//
// The allreduce is given the rank's neighbour in each dimension, nearest first.
func (s *schedule) allreduceOnHypercube(out, in offload.Ref, allreduce func(peers []int, out, in offload.Ref)) {
	dimensions := bits.Len(uint(s.Size)) - 1
	surplus := s.Size - 1<<dimensions
	paired := s.Rank < 2*surplus
	if paired && s.Rank%2 == 1 {
		s.send(s.Rank-1, in)
		s.recv(s.Rank-1, out)
		return
	}

	corner := s.Rank - min(s.Rank/2, surplus)
	peers := make([]int, dimensions)
	for d := range peers {
		neighbour := corner ^ 1<<d
		peers[d] = neighbour + min(neighbour, surplus)
	}

	if paired {
		in = s.fold(s.Rank+1, out, in)
	}
	allreduce(peers, out, in)
	if paired {
		s.send(s.Rank+1, out)
	}
}
