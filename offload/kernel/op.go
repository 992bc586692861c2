package kernel

import "github.com/verbena-mpi/verbena/internal/enum"

// An Op is a reduction operator.
type Op uint8

// The operators, on the types that section 6.9.2 of MPI 4.1 allows.
const (
	// Sum and Prod take integers, which wrap, floats and complex numbers.
	Sum Op = iota + 1
	Prod
	// Min and Max take integers and floats. They give NaN if either operand is NaN, and take -0 to be less than +0.
	Min
	Max
	// LogicalAnd, LogicalOr and LogicalXor take Bool and integers. Any operand but 0 is true, and the result is 0 or 1.
	LogicalAnd
	LogicalOr
	LogicalXor
	// BitAnd, BitOr and BitXor take integers.
	BitAnd
	BitOr
	BitXor
	// MinLoc and MaxLoc take a [Loc] of an integer or a float. They give the value that Min or Max would, and the
	// lowest index that comes with it. All NaNs count as one value, and -0 and +0 as two.
	MinLoc
	MaxLoc

	opLimit
)

var opNames = []string{
	Sum: "Sum", Prod: "Prod", Min: "Min", Max: "Max",
	LogicalAnd: "LogicalAnd", LogicalOr: "LogicalOr", LogicalXor: "LogicalXor",
	BitAnd: "BitAnd", BitOr: "BitOr", BitXor: "BitXor",
	MinLoc: "MinLoc", MaxLoc: "MaxLoc",
}

func (op Op) String() string { return enum.Name(opNames, op, "Op(%d)") }
