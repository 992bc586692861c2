package coll

// ringAllgather passes each block round the ranks, in segments, so that a link stays busy while the next message's
// rendezvous is made.
//
// Cost: (p - 1)sα + fnβ, for s segments in a block.
func ringAllgather(s *schedule) {
	s.gatherOwn()
	segments := s.segmentCount(s.bulkBytes, max(maxSegments/s.Size, 2))
	for step := range s.Size - 1 {
		for i := range segments {
			g := s.segment(i, segments)
			s.send(s.wrap(s.Rank+1), g.of(s.gathered(s.wrap(s.Rank-step), 1)))
			s.recv(s.wrap(s.Rank-1), g.of(s.output(s.wrap(s.Rank-step-1), 1)))
		}
	}
}
