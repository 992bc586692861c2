package offload

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/verbena-mpi/verbena/internal/enum"
)

// A Buffer is memory that tasks move data through.
type Buffer []byte

// Overlaps reports whether b and c share a byte.
func (b Buffer) Overlaps(c Buffer) bool {
	if len(b) == 0 || len(c) == 0 {
		return false
	}
	x, y := uintptr(unsafe.Pointer(&b[0])), uintptr(unsafe.Pointer(&c[0]))
	return x < y+uintptr(len(c)) && y < x+uintptr(len(b))
}

// A Slot stands in a list for one of the buffers of a run.
type Slot uint8

// The slots.
const (
	// Src is [Args.Src]. No task writes it.
	Src Slot = iota
	// Dst is [Args.Dst].
	Dst
	// Scratch is the run's own memory, as long as the list needs. It is 8-aligned, and starts with arbitrary contents.
	Scratch

	numSlots
)

var slotNames = []string{Src: "Src", Dst: "Dst", Scratch: "Scratch"}

func (s Slot) String() string { return enum.Name(slotNames, s, "Slot(%d)") }

// A Ref names Len bytes of a slot, from Offset on.
type Ref struct {
	Slot        Slot
	Offset, Len int
}

// End is the offset just past r.
func (r Ref) End() int { return r.Offset + r.Len }

// Part is the n bytes that start offset bytes into r.
func (r Ref) Part(offset, n int) Ref { return Ref{r.Slot, r.Offset + offset, n} }

func (r Ref) String() string { return fmt.Sprintf("(%v, %d, %d)", r.Slot, r.Offset, r.Len) }

func (r Ref) valid() bool {
	return r.Slot < numSlots && r.Offset >= 0 && r.Len >= 0 && r.Len <= math.MaxInt-r.Offset
}

func (r Ref) overlaps(s Ref) bool {
	return r.Slot == s.Slot && max(r.Offset, s.Offset) < min(r.End(), s.End())
}
