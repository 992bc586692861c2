package mpidev

import (
	"fmt"
	"reflect"
)

// A Type is what the device knows of a buffer's elements.
type Type struct {
	Signature Signature
	Size      int
}

// A Signature travels with a message, so that a receiver can tell that it expects other elements, and name them.
type Signature uint32

// Bytes matches every signature.
const Bytes = Signature(reflect.Uint8)

// ByteType is the type of messages that are plain bytes.
var ByteType = Type{Signature: Bytes, Size: 1}

// Kinds of scalar that Go lacks.
const (
	Float16 = reflect.UnsafePointer + 1 + iota
	BFloat16
)

const (
	kindBits = 5
	sizeBits = 11
)

// Scalars is the signature of elements that consist of one kind of scalar, however they are grouped.
func Scalars(kind reflect.Kind) Signature { return Signature(kind) }

// Mixed is the signature of a struct with several kinds of scalar, given a hash of its layout.
func Mixed(size int, layout uint16) Signature {
	return Signature(layout)<<(kindBits+sizeBits) | Signature(min(size, 1<<sizeBits-1))<<kindBits | Signature(reflect.Struct)
}

func (s Signature) matches(t Signature) bool { return s == t || s == Bytes || t == Bytes }

func (s Signature) String() string {
	kind, size, layout := reflect.Kind(s&(1<<kindBits-1)), s>>kindBits&(1<<sizeBits-1), uint16(s>>(kindBits+sizeBits))
	switch {
	case kind == Float16:
		return "float16"
	case kind == BFloat16:
		return "bfloat16"
	case kind != reflect.Struct:
		return kind.String()
	case size == 1<<sizeBits-1:
		return fmt.Sprintf("struct (layout %04x)", layout)
	}
	return fmt.Sprintf("struct (%d bytes, layout %04x)", uint32(size), layout)
}

// count is how many whole elements n bytes hold.
func (t Type) count(n int) int {
	if t.Size <= 1 {
		return n
	}
	return n / t.Size
}
