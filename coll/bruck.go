package coll

import "github.com/verbena-mpi/verbena/offload"

// bruckAllgather doubles, in each round, the run of blocks that a rank holds from its own onwards. Blocks land in their
// final places: a run that wraps past the last rank goes as two messages, which needs neither scratch nor a rotation.
//
// Cost: Lα + fnβ.
func bruckAllgather(s *schedule) {
	s.gatherOwn()
	for held := 1; held < s.Size; held *= 2 {
		n := min(held, s.Size-held)
		to, from := s.wrap(s.Rank-held), s.wrap(s.Rank+held)
		s.eachRun(s.Rank, n, func(first, n int) { s.send(to, s.gathered(first, n)) })
		s.eachRun(from, n, func(first, n int) { s.recv(from, s.output(first, n)) })
	}
}

// eachRun calls f for the one or two contiguous parts of n blocks that may wrap round.
func (c *Call) eachRun(first, n int, f func(first, n int)) {
	before := min(n, c.Size-first)
	f(first, before)
	if before < n {
		f(0, n-before)
	}
}

// bruckAlltoall moves the block that has d ranks to go by one hop for each bit of d, and packs the blocks that make the
// same hop into one message. A block stays where it landed until it moves on, so nothing is rotated or unpacked.
//
// Cost: L(α + nβ/2), and a copy of each block for each hop and at the end.
func bruckAlltoall(s *schedule) {
	size := s.bytes()
	blocks := make([]offload.Ref, s.Size) // by the distance from their source to their destination
	for d := range blocks {
		blocks[d] = s.input(s.wrap(s.Rank + d))
	}
	for hop := 1; hop < s.Size; hop *= 2 {
		var moving []int
		for d := range blocks {
			if d&hop != 0 {
				moving = append(moving, d)
			}
		}
		packed, arrived := s.scratch(len(moving)*size), s.scratch(len(moving)*size)
		for i, d := range moving {
			s.copy(packed.Part(i*size, size), blocks[d])
			blocks[d] = arrived.Part(i*size, size)
		}
		s.send(s.wrap(s.Rank+hop), packed)
		s.recv(s.wrap(s.Rank-hop), arrived)
	}
	for d, block := range blocks {
		s.copy(s.output(s.wrap(s.Rank-d), 1), block)
	}
}
