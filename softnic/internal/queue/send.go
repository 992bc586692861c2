package queue

import (
	"encoding/binary"

	"github.com/verbena-mpi/verbena/softnic/internal/memory"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

// A Send is a request in a send queue: a checked copy of a [verbs.SendWR].
type Send struct {
	ID uint64
	Buffers
	RemoteAddr       uint64
	Operand, Compare uint64
	Imm              uint64
	RKey             verbs.RKey
	Opcode           verbs.Opcode
	Flags            verbs.SendFlags

	// The rest is for the transport to set. Once the request has begun, its packets or steps have the numbers [First, End).
	Pending    uint8 // of its steps
	First, End recovery.Seq
	Original   uint64
}

// Begun reports whether the request has its packet numbers.
func (s *Send) Begun() bool { return s.End != s.First }

// To is the destination of a UD or RD request.
func (s *Send) To() *verbs.AH { return &s.extra.to }

// IsFetch reports whether the peer answers the request with data: it is a READ or an atomic.
func (s *Send) IsFetch() bool { return (atomics | 1<<verbs.Read).has(s.Opcode) }

// Awaited reports whether someone may be waiting for the request's completion.
func (s *Send) Awaited() bool { return s.Flags&(verbs.Unsignalled|verbs.Unhurried) == 0 }

// IsAtomic reports whether the request is one.
func (s *Send) IsAtomic() bool { return atomics.has(s.Opcode) }

// SetOriginal records an atomic's result.
func (s *Send) SetOriginal(value uint64) {
	var word [memory.WordLen]byte
	binary.NativeEndian.PutUint64(word[:], value)
	s.Original = value
	s.Scatter(0, word[:s.Len])
}
