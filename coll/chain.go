package coll

// chainBcast passes each segment from the root round the ranks, so that every link carries the vector once.
//
// Cost: (p - 2 + s)(α + nβ/s).
func chainBcast(s *schedule) {
	n := node{parent: s.wrap(s.Rank - 1)}
	if next := s.wrap(s.Rank + 1); next != s.Root {
		n.children = []int{next}
	}
	for _, buf := range s.pipeline(s.hopBytes) {
		s.bcastDown(n, buf)
	}
}

// chainReduce passes each segment from the first and the last rank towards the root, and folds it at every rank on the
// way. One chain that went round the ranks would lose their order.
//
// Cost: (p - 2 + s)(α + nβ/s) + (p - 1)nγ/s with the root at an end. A root in between receives the vector twice, over
// shorter chains.
func chainReduce(s *schedule) {
	n := node{parent: s.Rank + 1}
	if s.Rank > s.Root {
		n.parent = s.Rank - 1
	}
	if 0 < s.Rank && s.Rank <= s.Root {
		n.children = append(n.children, s.Rank-1)
	}
	if s.Root <= s.Rank && s.Rank < s.Size-1 {
		n.children = append(n.children, s.Rank+1)
	}
	for in, out := range s.pipeline(s.hopBytes) {
		s.reduceUp(n, out, in)
	}
}
