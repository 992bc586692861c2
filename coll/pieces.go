package coll

import (
	"iter"

	"github.com/verbena-mpi/verbena/offload"
)

// pieces is data that need not be contiguous, such as some of the ranks' blocks.
type pieces []offload.Ref

func (p pieces) bytes() (n int) {
	for _, ref := range p {
		n += ref.Len
	}
	return n
}

func (p pieces) longest() (n int) {
	for _, ref := range p {
		n = max(n, ref.Len)
	}
	return n
}

func (p pieces) pick(indices []int) pieces {
	picked := make(pieces, len(indices))
	for i, index := range indices {
		picked[i] = p[index]
	}
	return picked
}

// whole returns the one range that the pieces make up, if they lie end to end.
func (p pieces) whole() (ref offload.Ref, ok bool) {
	n := 0
	for run := range runs(p) {
		ref, n = run[0], n+1
	}
	return ref, n <= 1
}

// runs walks lists whose pieces have the same lengths, and joins those that follow each other in all of them.
func runs(lists ...pieces) iter.Seq[[]offload.Ref] {
	return func(yield func([]offload.Ref) bool) {
		var run []offload.Ref
		for i, first := range lists[0] {
			if first.Len == 0 {
				continue
			}
			follows := run != nil
			for j := 0; follows && j < len(lists); j++ {
				follows = lists[j][i].Slot == run[j].Slot && lists[j][i].Offset == run[j].End()
			}
			if !follows {
				if run != nil && !yield(run) {
					return
				}
				run = make([]offload.Ref, len(lists))
				for j := range run {
					run[j] = lists[j][i].Part(0, 0)
				}
			}
			for j := range run {
				run[j].Len += first.Len
			}
		}
		if run != nil {
			yield(run)
		}
	}
}

// cutLike cuts ref into pieces as long as the given ones.
func cutLike(ref offload.Ref, like pieces) pieces {
	cut, next := make(pieces, len(like)), 0
	for i, piece := range like {
		cut[i], next = ref.Part(next, piece.Len), next+piece.Len
	}
	return cut
}

// scratchLike returns contiguous scratch, in pieces as long as the given ones.
func (s *schedule) scratchLike(p pieces) pieces { return cutLike(s.scratch(p.bytes()), p) }

func (s *schedule) copyAll(dst, src pieces) {
	for run := range runs(dst, src) {
		s.copy(run[0], run[1])
	}
}

// copied returns scratch that holds the data, end to end.
func (s *schedule) copied(src pieces) offload.Ref {
	ref := s.scratch(src.bytes())
	s.copyAll(cutLike(ref, src), src)
	return ref
}

// packed returns the data in one range, which is scratch unless it is contiguous already.
func (s *schedule) packed(src pieces) offload.Ref {
	if ref, ok := src.whole(); ok {
		return ref
	}
	return s.copied(src)
}

// shares says which pieces each member of a team contributes to an allgather.
type shares struct {
	pieces pieces
	bounds bounds
}

// oneEach gives each member one piece.
func oneEach(p pieces) shares { return shares{p, every(1, len(p))} }

// span is the shares of the members from lo up to hi.
func (s shares) span(lo, hi int) pieces { return s.pieces[s.bounds[lo]:s.bounds[hi]:s.bounds[hi]] }

func (s *shares) add(p pieces) {
	if s.bounds == nil {
		s.bounds = bounds{0}
	}
	s.pieces = append(s.pieces, p...)
	s.bounds = append(s.bounds, len(s.pieces))
}
