// Package ring is a queue of messages from one process to another, in memory that they share.
//
// A message is a cell, which the reader polls. A short payload lies in the cell, so that one cache line carries both
// the news and the data. A longer one lies in a ring of bytes beside the cells.
package ring

import (
	"sync/atomic"
	"unsafe"

	"github.com/verbena-mpi/verbena/verbs"
)

const (
	lineLen   = 64
	cellLen   = int(unsafe.Sizeof(Cell{}))
	inlineLen = 84
)

// A Cell is one message. The other process may change it at any time, so a reader copies a field before it checks it.
type Cell struct {
	seq    atomic.Uint32 // its number, from one; written last
	Opcode verbs.Opcode
	Flags  Flags
	line   uint16 // where the payload starts, unless it is inline
	len    uint32
	inline [inlineLen]byte
	Params Params
}

// Flags say more about a cell.
type Flags uint8

// The flags.
const (
	Last      Flags = 1 << iota // of its request
	Solicited                   // as in the request
	Direct                      // the data stays in the sender's memory, at Params.Compare
	Streamed                    // the payload was stored past the cache
)

// Params is what a request other than a plain SEND needs.
type Params struct {
	Key                    verbs.RKey
	Len                    uint32 // of the whole request
	Addr, Operand, Compare uint64
}

// A Shape is a ring's size. Both numbers are powers of two, and a cell can address at most 4 MiB of Data.
type Shape struct {
	Cells, Data int
}

// Len is the bytes that a ring of the shape takes.
func (s Shape) Len() int { return s.Cells*cellLen + s.Data }

type ring struct {
	cells []Cell
	data  []byte
}

func (s Shape) lay(memory []byte) ring {
	data := memory[s.Cells*cellLen:][:s.Data]
	return ring{unsafe.Slice((*Cell)(unsafe.Pointer(&memory[0])), s.Cells), data}
}

func (r *ring) index(seq uint32) int { return int(seq) & (len(r.cells) - 1) }

// A Reader is the receiving end.
type Reader struct {
	ring
	next *Cell
	// Taken counts the cells that have been dropped. The writer must be told of it by other means.
	Taken uint32
}

// NewReader returns the end of a new ring in zeroed memory.
func (s Shape) NewReader(memory []byte) Reader {
	r := s.lay(memory)
	return Reader{ring: r, next: &r.cells[0]}
}

// Peek returns the oldest cell, or nil.
func (r *Reader) Peek() *Cell {
	if r.next.seq.Load() != r.Taken+1 {
		return nil
	}
	return r.next
}

// Payload returns a cell's, and reports whether it lies inside the ring.
func (r *Reader) Payload(c *Cell) ([]byte, bool) {
	n := uint64(c.len)
	if n <= inlineLen {
		return c.inline[:n], true
	}
	start := uint64(c.line) * lineLen
	if start+n > uint64(len(r.data)) {
		return nil, false
	}
	return r.data[start : start+n], true
}

// Drop passes the oldest cell.
func (r *Reader) Drop() {
	r.Taken++
	r.next = &r.cells[r.index(r.Taken)]
}

// A Writer is the sending end.
type Writer struct {
	ring
	// Put counts the cells that have been published, and Taken those that the reader is known to have dropped.
	Put, Taken uint32
	head, tail uint32   // the same in bytes of data
	ends       []uint32 // head after each cell
}

// NewWriter returns the end of a new ring in zeroed memory.
func (s Shape) NewWriter(memory []byte) Writer {
	return Writer{ring: s.lay(memory), ends: make([]uint32, s.Cells)}
}

// Reserve returns the next cell with room for up to n bytes, or nil if the ring is full. A long message takes several
// cells, so that the reader empties one while the writer fills the next.
func (w *Writer) Reserve(n int) (*Cell, []byte) {
	const leastParts, longPiece = 4, 64 << 10
	if int(w.Put-w.Taken) == len(w.cells) {
		return nil, nil
	}
	c := &w.cells[w.index(w.Put)]
	if n <= inlineLen {
		c.len = uint32(n)
		return c, c.inline[:n]
	}
	if n <= longPiece {
		n = min(n, longPiece/2) // so that the two copies of such a message overlap too
	}
	n = min(n, len(w.data)/leastParts, longPiece)
	size, head := uint32(len(w.data)), w.head
	start := head & (size - 1)
	if start+uint32(n) > size {
		head, start = head+size-start, 0
	}
	if head += (uint32(n) + lineLen - 1) &^ (lineLen - 1); head-w.tail > size {
		return nil, nil
	}
	w.head, c.line, c.len = head, uint16(start/lineLen), uint32(n)
	return c, w.data[start:][:n]
}

// FitsInCell reports whether Reserve would give all of n bytes in the cell itself.
func (w *Writer) FitsInCell(n int) bool { return n <= inlineLen && int(w.Put-w.Taken) < len(w.cells) }

// Publish shows the reader the cell that was reserved.
func (w *Writer) Publish(c *Cell) {
	w.ends[w.index(w.Put)] = w.head
	w.Put++
	c.seq.Store(w.Put)
}

// Free takes the reader's count. It ignores one that is old, or that covers cells which were never published.
func (w *Writer) Free(taken uint32) {
	if n := taken - w.Taken; n > 0 && n <= w.Put-w.Taken {
		w.Taken, w.tail = taken, w.ends[w.index(taken-1)]
	}
}

// Empty reports whether the reader is known to have dropped every cell.
func (w *Writer) Empty() bool { return w.Put == w.Taken }

// Cells is how many the ring holds.
func (r *ring) Cells() int { return len(r.cells) }
