package verbstest

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/verbena-mpi/verbena/verbs"
)

const wordSize = 8

// A Stream is a list of requests in one direction between two reliable ends, with what must come of each. That follows from a
// model, which applies them one at a time to a copy of the peer's region. [Exchange] runs streams.
type Stream struct {
	// FirstID is the ID of the first request, from which the others count.
	FirstID uint64

	from, to      *End
	key           verbs.RKey
	memory, model []byte
	requests      []*request
	reads         []*request // those that no fence has waited for
}

// A Step is a request to add to a stream.
type Step struct {
	Opcode verbs.Opcode
	Flags  verbs.SendFlags
	// Size is ignored where the opcode fixes it. Offset is into the peer's region, and is rounded down for an atomic.
	Size, Offset int
	// Pieces, unless zero, is the length of the scatter/gather lists at both ends.
	Pieces int
}

type request struct {
	Step
	wr           verbs.SendWR
	local, inbox []byte // the buffers at this end, and of the peer's receive
	data         []byte // what it moves
	original     uint64
	overwritten  bool // a later request changes the same memory
}

// NewStream returns an empty stream, with a region at the peer that has the given size or a word more.
func NewStream(from, to *End, size int) *Stream {
	s := &Stream{from: from, to: to, memory: Bytes(0, size+wordSize)}
	s.model, s.key = bytes.Clone(s.memory), to.Register(s.memory, verbs.RemoteAll)
	return s
}

// opcodesOf returns those that a device has for RC and RD.
func opcodesOf(features verbs.Features) []verbs.Opcode {
	opcodes := []verbs.Opcode{verbs.Write, verbs.Read, verbs.Send, verbs.SendWithInvalidate, verbs.LocalInvalidate}
	if features.Has(verbs.HasImmediate) {
		opcodes = append(opcodes, verbs.WriteWithImm)
	}
	if features.Has(verbs.HasSendImmediate) {
		opcodes = append(opcodes, verbs.SendWithImm)
	}
	if features.Has(verbs.HasAtomics) {
		opcodes = append(opcodes, verbs.FetchAdd, verbs.CompareSwap)
	}
	return opcodes
}

// AddEach adds every opcode at every size.
func (s *Stream) AddEach(sizes []int, pieces int) {
	for _, size := range sizes {
		for _, opcode := range opcodesOf(s.from.Limits().Features) {
			s.Add(Step{Opcode: opcode, Size: size, Offset: s.room(size), Pieces: pieces})
		}
	}
}

// AddRandom adds n requests with random opcodes, flags, places and lists.
func (s *Stream) AddRandom(random *rand.Rand, n int, sizes []int) {
	limits := s.from.Limits()
	for range n {
		step := Step{
			Opcode: Pick(random, opcodesOf(limits.Features)...),
			Flags:  Pick(random, 0, verbs.Unsignalled, verbs.Unhurried) | Pick(random, 0, 0, 0, verbs.Fence),
			Size:   Pick(random, sizes...),
			Pieces: min(Pick(random, 0, 0, 1, 3), limits.MaxSGE),
		}
		step.Offset = random.IntN(s.room(step.Size) + 1)
		if step.consumesReceive() {
			step.Flags |= Pick(random, 0, verbs.Solicited)
		}
		if (step.sends() || step.writes()) && step.Size <= limits.MaxInline {
			step.Flags |= Pick(random, 0, verbs.Inline)
		}
		s.Add(step)
	}
}

// room is the last offset at which any request of that size fits.
func (s *Stream) room(size int) int { return len(s.memory) - wordSize - size }

// Add adds one request. It sets the flag Fence where the outcome would be uncertain without.
func (s *Stream) Add(step Step) {
	switch {
	case step.atomic():
		step.Size, step.Offset, step.Pieces = wordSize, step.Offset&^(wordSize-1), 0
	case step.Opcode == verbs.LocalInvalidate:
		step.Size, step.Pieces = 0, 0
	}
	if step.writes() || step.atomic() {
		for _, earlier := range s.requests {
			earlier.overwritten = earlier.overwritten || step.overlaps(earlier)
		}
		if slices.ContainsFunc(s.reads, step.overlaps) {
			step.Flags |= verbs.Fence
		}
	}
	if step.Flags&verbs.Fence != 0 {
		s.reads = nil
	}

	id := s.FirstID + uint64(len(s.requests))
	r := &request{Step: step, local: Bytes(id, step.Size), data: Bytes(id, step.Size)}
	r.wr = verbs.SendWR{ID: id, Opcode: step.Opcode, Flags: step.Flags, RKey: s.key, RemoteAddr: uint64(step.Offset), Imm: Imm(s.from.Limits(), id)}
	r.wr.Buf, r.wr.SGL = step.buffers(r.local)
	s.requests = append(s.requests, r)
	s.apply(r)
}

// apply carries a request out on the model, and makes the window or receive buffer that it needs.
func (s *Stream) apply(r *request) {
	if r.sends() {
		r.inbox = make([]byte, r.Size)
	}
	switch target := r.in(s.model); r.Opcode {
	case verbs.Write, verbs.WriteWithImm:
		copy(target, r.data)
	case verbs.Read:
		copy(r.data, target)
		s.reads = append(s.reads, r)
	case verbs.FetchAdd, verbs.CompareSwap:
		r.wr.Operand, r.original = binary.NativeEndian.Uint64(r.data), binary.NativeEndian.Uint64(target)
		r.wr.Compare = r.original ^ r.wr.Operand&1 // half of the comparisons fail
		copy(r.data, target)
		if r.Opcode == verbs.FetchAdd {
			binary.NativeEndian.PutUint64(target, r.original+r.wr.Operand)
		} else if r.wr.Compare == r.original {
			binary.NativeEndian.PutUint64(target, r.wr.Operand)
		}
	case verbs.SendWithInvalidate:
		r.wr.RKey = s.to.Bind(make([]byte, 1), verbs.RemoteRead, s.to.QP)
	case verbs.LocalInvalidate:
		r.wr.RKey = s.from.Bind(make([]byte, 1), verbs.RemoteRead, s.from.QP)
	}
}

func (s Step) is(opcodes ...verbs.Opcode) bool { return slices.Contains(opcodes, s.Opcode) }
func (s Step) sends() bool                     { return s.is(verbs.Send, verbs.SendWithImm, verbs.SendWithInvalidate) }
func (s Step) writes() bool                    { return s.is(verbs.Write, verbs.WriteWithImm) }
func (s Step) atomic() bool                    { return s.is(verbs.FetchAdd, verbs.CompareSwap) }
func (s Step) consumesReceive() bool           { return s.sends() || s.is(verbs.WriteWithImm) }
func (s Step) in(region []byte) []byte         { return region[s.Offset:][:s.Size] }

func (s Step) overlaps(r *request) bool {
	return s.Offset < r.Offset+r.Size && r.Offset < s.Offset+s.Size
}

// buffers describes buf as a request's Buf and SGL.
func (s Step) buffers(buf []byte) ([]byte, [][]byte) {
	if s.Pieces == 0 {
		return buf, nil
	}
	return nil, Split(buf, s.Pieces)
}
