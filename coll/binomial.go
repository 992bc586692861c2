package coll

// binomialBcast doubles the ranks that hold the vector in each round.
//
// Cost: L(α + nβ).
func binomialBcast(s *schedule) { s.bcastDown(s.binomialNode(), s.output(0, 1)) }

// binomialReduce halves the ranks that hold a partial result in each round. Segments bound the scratch, and let one be
// reduced while the next arrives.
//
// Cost: L(α + nβ + nγ) for one segment; about L(sα + nβ) for many.
func binomialReduce(s *schedule) {
	n := s.binomialNode()
	for in, out := range s.pipeline(s.bulkBytes) {
		s.reduceUp(n, out, in)
	}
}

// binomialNode merges aligned groups of 1, 2, 4... ranks in pairs. A group is led by the root if it holds the root, and
// otherwise by its first rank. Unlike a tree that is rotated to its root, this keeps rank order.
func (c *Call) binomialNode() node {
	var n node
	for width := 1; width < c.Size; width *= 2 {
		sibling := (c.Rank ^ width) &^ (width - 1) // the first rank of the other group
		switch {
		case sibling >= c.Size:
		case c.Root&^(width-1) == sibling:
			n.parent = c.Root
			return n
		case c.Rank != c.Root && sibling < c.Rank:
			n.parent = sibling
			return n
		default:
			n.children = append(n.children, sibling)
		}
	}
	return n
}
