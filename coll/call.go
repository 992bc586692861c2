package coll

import (
	"errors"
	"fmt"
	"math"
)

// ErrBadCall is wrapped by the error for a [Call] that describes no collective.
var ErrBadCall = errors.New("coll: bad call")

// A Kind is a collective operation.
type Kind uint8

// The collectives. The input is in the slot Src and the result goes to Dst, unless noted.
const (
	// Barrier uses no memory.
	Barrier Kind = iota + 1
	// Bcast uses only Dst.
	Bcast
	// Reduce writes Dst only at the root.
	Reduce
	// Allreduce leaves the same result at every rank.
	Allreduce
	// Allgather has one block in Src, and a block for each rank in Dst.
	Allgather
	// Alltoall has a block for each rank in both.
	Alltoall

	endKinds
)

var kindNames = [endKinds]string{
	Barrier: "Barrier", Bcast: "Bcast", Reduce: "Reduce", Allreduce: "Allreduce", Allgather: "Allgather", Alltoall: "Alltoall",
}

func (k Kind) String() string {
	if !k.valid() {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kindNames[k]
}

func (k Kind) valid() bool { return Barrier <= k && k < endKinds }

// A Call is one rank's part in a collective. The ranks agree on every field but Rank and InPlace.
type Call struct {
	Kind       Kind
	Rank, Size int
	// Root matters only to Bcast and Reduce.
	Root int
	// Count is in elements of ElemSize bytes: those of the vector, or for Allgather and Alltoall those of one block. A
	// Barrier ignores both.
	Count, ElemSize int
	// InPlace says that there is no Src, and that the input is in Dst: for Allgather, in the rank's own block. It changes
	// no message.
	InPlace bool
}

// bytes is the length of the vector, or of one block.
func (c *Call) bytes() int { return c.Count * c.ElemSize }

// blocks is how many times Count elements the result holds.
func (c *Call) blocks() int {
	if c.Kind == Allgather || c.Kind == Alltoall {
		return c.Size
	}
	return 1
}

func (c *Call) check() error {
	switch {
	case !c.Kind.valid():
		return errors.New("no such collective")
	case c.Size < 1 || c.Size > math.MaxInt32:
		return fmt.Errorf("size %d is not between 1 and %d", c.Size, math.MaxInt32)
	case c.Rank < 0 || c.Rank >= c.Size:
		return fmt.Errorf("rank %d is not one of %d ranks", c.Rank, c.Size)
	case (c.Kind == Bcast || c.Kind == Reduce) && (c.Root < 0 || c.Root >= c.Size):
		return fmt.Errorf("root %d is not one of %d ranks", c.Root, c.Size)
	case c.Kind == Barrier:
		return nil
	case c.Count < 0:
		return fmt.Errorf("count %d is negative", c.Count)
	case c.ElemSize < 1:
		return fmt.Errorf("element size %d is not positive", c.ElemSize)
	case c.Count > math.MaxInt/c.ElemSize/c.blocks():
		return fmt.Errorf("count %d of %d-byte elements is more than memory can hold", c.Count, c.ElemSize)
	}
	return nil
}
