package mpi

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/verbena-mpi/verbena/mpidev"
)

// An access is a call on its way to the device, or why it is refused.
type access struct {
	mpidev.Access
	err error
}

func (w *Win[T]) plain(a *access, verb mpidev.Verb, dst, src []T, target, offset int) *access {
	a.Verb, a.Element, a.Target, a.Offset = verb, w.element.Size, target, offset
	a.Dst.Buf, a.Src.Buf = bytesOf(dst), bytesOf(src)
	return a
}

// with makes the access an accumulate.
func (a *access) with(op Op, e *element) *access {
	var err error
	switch {
	case op == Replace:
		a.Verb = mpidev.Replace
	case op == NoOp && a.Dst.Len() == 0 && a.Src.Len() > 0:
		err = errors.New("NoOp only fetches, and the call has nowhere to put the result")
	case op == NoOp:
		a.Verb, a.Src = mpidev.Fetch, mpidev.Data{}
	case op.user != nil:
		err = errors.New("an operator from NewOp does not exist at the target: use an active message")
	default:
		a.Op = op.code
		a.Type, err = op.typeFor(e)
	}
	if err != nil {
		a.err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return a
}

func (w *window) issue(a *access) error {
	if a.err != nil {
		return a.err
	}
	return w.device.Access(&a.Access)
}

func (w *window) request(a *access) Request {
	if r := w.comm.calls; r != nil {
		defer r.End(a.begin(r, formName("R", a.name())))
	}
	if a.err != nil {
		return w.comm.failed(a.err)
	}
	return Request{w.device.StartAccess(&a.Access)}
}

// Put copies src to the target's window, from an offset on. Puts and gets are in no order with other accesses of the same
// elements, unless a flush comes between them.
func (w *Win[T]) Put(src []T, target, offset int) error {
	a := w.plain(new(access), mpidev.Put, nil, src, target, offset)
	if w.comm.calls != nil {
		return w.timedIssue(a)
	}
	return w.issue(a)
}

// Rput is Put with a request, which ends when src may be used again. Only a flush or the end of the epoch says that the
// data has arrived.
func (w *Win[T]) Rput(src []T, target, offset int) Request {
	return w.request(w.plain(new(access), mpidev.Put, nil, src, target, offset))
}

// Get fills dst from the target's window, from an offset on.
func (w *Win[T]) Get(dst []T, target, offset int) error {
	a := w.plain(new(access), mpidev.Get, dst, nil, target, offset)
	if w.comm.calls != nil {
		return w.timedIssue(a)
	}
	return w.issue(a)
}

// Rget is Get with a request, which ends when dst is filled.
func (w *Win[T]) Rget(dst []T, target, offset int) Request {
	return w.request(w.plain(new(access), mpidev.Get, dst, nil, target, offset))
}

// Accumulate sets each element of the window to itself op that of src. The operator is one of MPI's, or [Replace].
//
// This call and those that fetch are atomic for each element, with respect to each other from any rank. Those from one rank
// to one target take effect in order.
func (w *Win[T]) Accumulate(src []T, target, offset int, op Op) error {
	return w.GetAccumulate(nil, src, target, offset, op)
}

// Raccumulate is Accumulate with a request, as [Win.Rput] has.
func (w *Win[T]) Raccumulate(src []T, target, offset int, op Op) Request {
	return w.RgetAccumulate(nil, src, target, offset, op)
}

// GetAccumulate is Accumulate, and fills dst with what the elements were before. With [NoOp] it is an atomic Get, and
// ignores src.
func (w *Win[T]) GetAccumulate(dst, src []T, target, offset int, op Op) error {
	a := w.plain(new(access), mpidev.Reduce, dst, src, target, offset).with(op, w.element)
	if w.comm.calls != nil {
		return w.timedIssue(a)
	}
	return w.issue(a)
}

// RgetAccumulate is GetAccumulate with a request, which ends when dst is filled.
func (w *Win[T]) RgetAccumulate(dst, src []T, target, offset int, op Op) Request {
	return w.request(w.plain(new(access), mpidev.Reduce, dst, src, target, offset).with(op, w.element))
}

// one is the slice of an element, or nil.
func one[T any](element *T) []T {
	if element == nil {
		return nil
	}
	return unsafe.Slice(element, 1)
}

// FetchAndOp is GetAccumulate for one element. Before may be nil.
func (w *Win[T]) FetchAndOp(before *T, operand T, target, offset int, op Op) error {
	return w.GetAccumulate(one(before), one(&operand), target, offset, op)
}

// RfetchAndOp is FetchAndOp with a request, which ends when before is set.
func (w *Win[T]) RfetchAndOp(before *T, operand T, target, offset int, op Op) Request {
	return w.RgetAccumulate(one(before), one(&operand), target, offset, op)
}

// CompareAndSwap stores value in an element if that has the bits of old, padding included, and sets before to what it was,
// unless that is nil.
func (w *Win[T]) CompareAndSwap(before *T, old, value T, target, offset int) error {
	return w.timedIssue(w.plain(new(access), mpidev.CompareSwap, one(before), []T{value, old}, target, offset))
}

// RcompareAndSwap is CompareAndSwap with a request, which ends when before is set.
func (w *Win[T]) RcompareAndSwap(before *T, old, value T, target, offset int) Request {
	return w.request(w.plain(new(access), mpidev.CompareSwap, one(before), []T{value, old}, target, offset))
}
