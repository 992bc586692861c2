package kernel

import "github.com/verbena-mpi/verbena/internal/enum"

// A Type is the type of the elements that a [Kernel] reduces.
type Type uint8

// The element types, in the machine's byte order.
const (
	Int8 Type = iota + 1
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float32
	Float64
	Float16
	BFloat16
	Complex64
	Complex128
	Bool
)

const locFlag Type = 0x80

// LocOf is the type of a [Loc] whose value has the type t. It is a known type only if t is an integer or a float.
func LocOf(t Type) Type {
	if t&locFlag != 0 {
		return locFlag // or a Loc of a Loc would pass for the inner one
	}
	return t | locFlag
}

var typeNames = []string{
	Int8: "int8", Int16: "int16", Int32: "int32", Int64: "int64",
	Uint8: "uint8", Uint16: "uint16", Uint32: "uint32", Uint64: "uint64",
	Float32: "float32", Float64: "float64", Float16: "Float16", BFloat16: "BFloat16",
	Complex64: "complex64", Complex128: "complex128", Bool: "bool",
}

// String returns the name of the Go type.
func (t Type) String() string {
	if t&locFlag != 0 {
		return "Loc[" + (t &^ locFlag).String() + "]"
	}
	return enum.Name(typeNames, t, "Type(%d)")
}

// Size returns the bytes in one element, or 0 if t is not a known type.
func (t Type) Size() int {
	if kernels[t] == nil {
		return 0
	}
	return kernels[t].size
}
