package coll

import (
	"slices"

	"github.com/verbena-mpi/verbena/offload"
)

// A node is one rank's place in a tree that has the call's root at its top.
//
// A reduction keeps rank order if every subtree is a range of ranks, and each child's range adjoins what the rank and
// its earlier children cover.
type node struct {
	parent   int // unused at the root
	children []int
}

// bcastDown passes buf down a tree. The last child is served first, as it heads the deepest subtree.
func (s *schedule) bcastDown(n node, buf offload.Ref) {
	if s.Rank != s.Root {
		s.recv(n.parent, buf)
	}
	for _, child := range slices.Backward(n.children) {
		s.send(child, buf)
	}
}

// reduceUp folds in up a tree, into the root's out.
func (s *schedule) reduceUp(n node, out, in offload.Ref) {
	if s.Rank != s.Root && len(n.children) > 0 {
		out = s.scratch(in.Len)
	}
	for _, child := range n.children {
		in = s.fold(child, out, in)
	}
	if s.Rank == s.Root {
		s.copy(out, in)
	} else {
		s.send(n.parent, in)
	}
}
