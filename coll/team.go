package coll

import (
	"iter"
	"slices"

	"github.com/verbena-mpi/verbena/offload"
)

// A team is some of the ranks in some order, which an algorithm runs among. It calls them members, and numbers them from 0.
type team struct {
	*schedule
	ranks    []int
	me, size int
}

func (s *schedule) teamOf(ranks []int) team {
	return team{s, ranks, slices.Index(ranks, s.Group.rank), len(ranks)}
}

// everyone is all ranks in their own order.
func (s *schedule) everyone() team { return s.teamOf(span(0, s.Group.size)) }

// nearby is all ranks, with those of a host or switch as neighbours, unless a reduction must keep their own order.
func (s *schedule) nearby() team {
	if s.Group.order == nil || s.Ordered || s.Kind.Reduces() && s.Group.setting.Reproducible {
		return s.everyone()
	}
	return s.teamOf(s.Group.order)
}

// sub is a team of some members.
func (t team) sub(members []int) team {
	ranks := make([]int, len(members))
	for i, member := range members {
		ranks[i] = t.ranks[member]
	}
	return t.teamOf(ranks)
}

// root is the member that is the call's root.
func (t team) root() int { return slices.Index(t.ranks, t.Root) }

// fromRoot is the team turned round, so that the root is its first member.
func (t team) fromRoot() team { return t.teamOf(slices.Concat(t.ranks[t.root():], t.ranks[:t.root()])) }

func (t team) wrap(member int) int { return (member%t.size + t.size) % t.size }

// others visits the other members from the next one on, so that the team's sends do not converge on one.
func (t team) others() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 1; i < t.size && yield(t.wrap(t.me+i)); i++ { //nolint:revive // the condition does the work
		}
	}
}

func (t team) send(to int, src offload.Ref, after ...offload.Task) offload.Task {
	return t.sendTagged(t.ranks[to], t.sent.next(t.ranks[to]), src, after...)
}

func (t team) recv(from int, dst offload.Ref) offload.Task {
	return t.recvTagged(t.ranks[from], t.received.next(t.ranks[from]), dst)
}

// travelsApart reports whether each piece is a message. Both ends must agree, so it does not matter where the pieces lie.
func (t team) travelsApart(p pieces) bool {
	return len(p) > 1 && p.bytes()/len(p) >= t.Group.limits.apart
}

func (t team) sendAll(to int, src pieces) {
	if t.travelsApart(src) {
		for _, ref := range src {
			t.send(to, ref)
		}
		return
	}
	t.send(to, t.packed(src))
}

// sendEach sends the same data to several members, and packs it only once.
func (t team) sendEach(to iter.Seq[int], src pieces) {
	packed := t.travelsApart(src)
	for member := range to {
		if !packed {
			src, packed = pieces{t.packed(src)}, true
		}
		t.sendAll(member, src)
	}
}

func (t team) recvAll(from int, dst pieces) {
	switch ref, ok := dst.whole(); {
	case t.travelsApart(dst):
		for _, ref := range dst {
			t.recv(from, ref)
		}
	case ok:
		t.recv(from, ref)
	default:
		t.copyAll(dst, t.recvLike(from, dst))
	}
}

// recvLike receives into scratch.
func (t team) recvLike(from int, like pieces) pieces {
	dst := t.scratchLike(like)
	t.recvAll(from, dst)
	return dst
}

// combine receives an operand from each other member, and folds them with ours into dst, in the team's order. The pieces
// of dst are those of ours, or overlap none of them.
func (t team) combine(dst, ours pieces) {
	if t.size == 1 {
		t.copyAll(dst, ours)
		return
	}
	lists := make([]pieces, t.size+1)
	lists[t.me], lists[t.size] = ours, dst
	free := !slices.Equal(dst, ours)
	for i := 1; i < t.size; i++ {
		if from := t.wrap(t.me - i); free {
			t.recvAll(from, dst)
			lists[from], free = dst, false
		} else {
			lists[from] = t.recvLike(from, ours)
		}
	}
	for run := range runs(lists...) {
		t.fold(run[t.size], run[:t.size], run[t.me])
	}
}
