package coll

import "github.com/verbena-mpi/verbena/offload"

// A schedule turns an algorithm, written as if its steps ran one after another, into a graph in which each step waits
// only for the earlier ones that it shares memory with. So receives are posted as early as their memory allows, and
// segments overlap, without the algorithm saying so.
//
// The kth send to a rank matches that rank's kth receive from this one.
type schedule struct {
	Call
	tuning
	builder        offload.Builder
	hazards        hazards
	sent, received tags
	scratchUsed    int
}

// tags counts the messages of each peer in one direction.
type tags map[int]uint32

func (t tags) next(peer int) uint32 {
	t[peer]++
	return t[peer] - 1
}

// send also waits for the tasks in after, for orders that memory does not imply.
func (s *schedule) send(peer int, src offload.Ref, after ...offload.Task) offload.Task {
	inputs := append(s.hazards.before(offload.Ref{}, src), after...)
	t := s.builder.Send(peer, s.sent.next(peer), src, inputs...)
	s.hazards.record(t, offload.Ref{}, src)
	return t
}

func (s *schedule) recv(peer int, dst offload.Ref) offload.Task {
	t := s.builder.Recv(peer, s.received.next(peer), dst, s.hazards.before(dst)...)
	s.hazards.record(t, dst)
	return t
}

// copy adds no task if the data is already there.
func (s *schedule) copy(dst, src offload.Ref) {
	if dst.Len > 0 && dst != src {
		s.hazards.record(s.builder.Copy(dst, src, s.hazards.before(dst, src)...), dst, src)
	}
}

func (s *schedule) calc(dst, a, b offload.Ref) {
	if dst.Len > 0 {
		s.hazards.record(s.builder.Calc(dst, a, b, s.hazards.before(dst, a, b)...), dst, a, b)
	}
}

// recvFor receives data that is meant for dst while live is still needed, and returns where it lands: in dst itself,
// unless that is live.
func (s *schedule) recvFor(peer int, dst, live offload.Ref) offload.Ref {
	if dst == live {
		dst = s.scratch(dst.Len)
	}
	s.recv(peer, dst)
	return dst
}

// fold receives a peer's partial result, combines it with ours in rank order, and returns dst, which holds the outcome.
func (s *schedule) fold(peer int, dst, ours offload.Ref) offload.Ref {
	theirs := s.recvFor(peer, dst, ours)
	if peer < s.Rank {
		s.calc(dst, theirs, ours)
	} else {
		s.calc(dst, ours, theirs)
	}
	return dst
}

// scratch returns n bytes of scratch, which keep their contents until the next step of a pipeline.
func (s *schedule) scratch(n int) offload.Ref {
	const align = 8
	ref := offload.Ref{Slot: offload.Scratch, Offset: s.scratchUsed, Len: n}
	s.scratchUsed += (n + align - 1) / align * align
	return ref
}

// beginStep starts a step of a pipeline. It reuses the scratch of the step that began depth steps before.
func (s *schedule) beginStep(step, depth int) {
	if step%depth == 0 {
		s.scratchUsed = 0
	}
}

// output is n blocks of Dst, from the first. A vector is block 0.
func (s *schedule) output(first, n int) offload.Ref {
	return offload.Ref{Slot: offload.Dst, Offset: first * s.bytes(), Len: n * s.bytes()}
}

// input is one block of the caller's data.
func (s *schedule) input(block int) offload.Ref {
	ref := s.output(block, 1)
	if !s.InPlace {
		ref.Slot = offload.Src
	}
	return ref
}

// gathered is where an allgather finds n blocks that the rank holds. Its own block, when alone, is taken from the
// input, so that the first send does not wait for a copy.
func (s *schedule) gathered(first, n int) offload.Ref {
	if first == s.Rank && n == 1 && !s.InPlace {
		return s.input(0)
	}
	return s.output(first, n)
}

// gatherOwn puts the rank's own block in the result of an allgather.
func (s *schedule) gatherOwn() { s.copy(s.output(s.Rank, 1), s.gathered(s.Rank, 1)) }
