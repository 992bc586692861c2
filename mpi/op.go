package mpi

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/verbena-mpi/verbena/offload/half"
	"github.com/verbena-mpi/verbena/offload/kernel"
)

// An Op combines the elements of a reduction. The zero Op is none.
type Op struct {
	code kernel.Op
	user *userOp
}

// The operators of MPI.
var (
	// Sum and Prod are for integers, which wrap, floats and complex numbers.
	Sum  = Op{code: kernel.Sum}
	Prod = Op{code: kernel.Prod}
	// Min and Max are for integers and floats. They give NaN if any operand is NaN, and take -0 to be below +0.
	Min = Op{code: kernel.Min}
	Max = Op{code: kernel.Max}
	// LogicalAnd, LogicalOr and LogicalXor are for bools and integers.
	LogicalAnd = Op{code: kernel.LogicalAnd}
	LogicalOr  = Op{code: kernel.LogicalOr}
	LogicalXor = Op{code: kernel.LogicalXor}
	// BitAnd, BitOr and BitXor are for integers.
	BitAnd = Op{code: kernel.BitAnd}
	BitOr  = Op{code: kernel.BitOr}
	BitXor = Op{code: kernel.BitXor}
	// MinLoc and MaxLoc are for a [Loc] of an integer or float. Of equal values, the one with the lower index wins.
	MinLoc = Op{code: kernel.MinLoc}
	MaxLoc = Op{code: kernel.MaxLoc}
	// Replace and NoOp are only for windows, and for any type. The one stores the operand, and the other changes nothing.
	Replace = Op{code: replaceCode}
	NoOp    = Op{code: noOpCode}
)

// A Loc is a value and where it came from. Any struct of a number and an int will do as well.
type Loc[V any] = kernel.Loc[V]

// Float16 is IEEE 754's 16-bit float. Package half converts it. A reduction rounds after each operation.
type Float16 = half.Float16

// BFloat16 is the upper half of a float32, and otherwise as [Float16].
type BFloat16 = half.BFloat16

// The codes of the operators that have no kernel of their own, as other ranks see them.
const (
	orderedCode kernel.Op = 0x80 + iota
	commutativeCode
	replaceCode
	noOpCode
)

type userOp struct {
	kernel  *kernel.Kernel
	element *element
	name    string // of the type
}

// NewOp returns the operator that applies f, which must be associative. Its first argument comes from the lower ranks.
//
// The NIC calls f while it holds its lock, so f must not block or call this package. If it panics, the reduction fails with
// [ErrPanic] at every rank that still needs its result.
func NewOp[T any](f func(a, b T) T) Op {
	if f == nil {
		return Op{}
	}
	return Op{orderedCode, &userOp{kernel.Of(f), elementOf((*T)(nil)), reflect.TypeFor[T]().String()}}
}

// Commutative returns the operator with the promise that its operands may be swapped, which allows quicker algorithms.
func (op Op) Commutative() Op {
	if op.user != nil {
		op.code = commutativeCode
	}
	return op
}

// IsCommutative reports whether the operands may be swapped.
func (op Op) IsCommutative() bool {
	return op.code == commutativeCode || op.code != 0 && op.code < orderedCode
}

// ReduceLocal sets each dst[i] to src[i] op dst[i], with no message. The two are the same slice or do not overlap.
func ReduceLocal[T any](dst, src []T, op Op) error {
	e, to, from := elementOf((*T)(nil)), bytesOf(dst), bytesOf(src)
	if e.err != nil {
		return e.err
	}
	k, err := op.kernelFor(e)
	switch {
	case err != nil:
		return fmt.Errorf("%w: ReduceLocal: %w", ErrInvalid, err)
	case len(dst) != len(src):
		return fmt.Errorf("%w: ReduceLocal: dst has %d elements, and src %d", ErrInvalid, len(dst), len(src))
	case to.Overlaps(from) && !same(to, from):
		return fmt.Errorf("%w: ReduceLocal: dst and src overlap", ErrInvalid)
	case len(to) > 0:
		k.Apply(to, from, to)
	}
	return nil
}

func (op Op) String() string {
	switch op.code {
	case 0:
		return "no operator"
	case orderedCode:
		return "a function"
	case commutativeCode:
		return "a commutative function"
	case replaceCode:
		return "Replace"
	case noOpCode:
		return "NoOp"
	}
	return op.code.String()
}

// kernelFor returns the loop that applies the operator to the elements.
func (op Op) kernelFor(e *element) (*kernel.Kernel, error) {
	switch {
	case op.user != nil && op.user.element != e:
		return nil, fmt.Errorf("the operator is for elements of type %s, not %s", op.user.name, e.name)
	case op.user != nil:
		return op.user.kernel, nil
	}
	typ, err := op.typeFor(e)
	if err != nil {
		return nil, err
	}
	return kernel.For(op.code, typ)
}

var errNoOperator = errors.New("the zero Op is not an operator")

// typeFor is what one of MPI's operators takes the elements for.
func (op Op) typeFor(e *element) (kernel.Type, error) {
	switch {
	case op.code == 0:
		return 0, errNoOperator
	case op.code >= replaceCode:
		return 0, fmt.Errorf("%v is only for windows", op)
	case e.loc != 0 && (op.code == kernel.MinLoc || op.code == kernel.MaxLoc):
		return e.loc, nil
	case e.foreignHalf:
		return 0, fmt.Errorf("%s looks like a 16-bit float, and would be reduced as an integer: use mpi.Float16 or mpi.BFloat16", e.name)
	case e.scalar == 0:
		return 0, fmt.Errorf("elements of type %s cannot be reduced by %v: use an operator from NewOp", e.name, op)
	}
	return e.scalar, nil
}
