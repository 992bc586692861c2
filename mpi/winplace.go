package mpi

import (
	"cmp"
	"fmt"

	"github.com/verbena-mpi/verbena/mpidev"
)

// A Place is some elements of a target's window, for the accesses that take views.
type Place[T any] struct {
	w              *Win[T]
	target, offset int
	shape          View[T]
}

// At is the elements of a target's window from an offset on.
func (w *Win[T]) At(target, offset int) Place[T] {
	return Place[T]{w: w, target: target, offset: offset}
}

// Shaped picks from the place the elements that a view picks from its slice. Only the view's shape counts, so it may be one
// of a nil slice.
func (p Place[T]) Shaped(shape View[T]) Place[T] {
	p.shape = shape
	return p
}

func (p Place[T]) access(a *access, verb mpidev.Verb, dst, src View[T]) *access {
	p.w.plain(a, verb, nil, nil, p.target, p.offset)
	var errDst, errSrc error
	a.Dst, errDst = dst.data(p.w.comm)
	a.Src, errSrc = src.data(p.w.comm)
	a.Shape, a.err = p.shape.layout, cmp.Or(errDst, errSrc, p.shape.err)
	switch l, n := a.Shape, max(src.Len(), dst.Len()); {
	case a.err != nil || l == nil && p.shape.buf == nil:
	case p.shape.Len() != n:
		a.err = fmt.Errorf("%w: the origin has %d elements, and the target's view %d", ErrInvalid, n, p.shape.Len())
	case l != nil && l.Contiguous() && a.Offset >= 0:
		a.Offset, a.Shape = a.Offset+(l.Extent()-l.Size())/a.Element, nil // so that a large one goes by RDMA
	}
	return a
}

func (p Place[T]) accumulate(a *access, dst, src View[T], op Op) *access {
	if op == NoOp && dst.Len() > 0 {
		src = View[T]{}
	}
	return p.access(a, mpidev.Reduce, dst, src).with(op, p.w.element)
}

// Put is [Win.Put] of a view.
func (p Place[T]) Put(src View[T]) error {
	return p.w.timedIssue(p.access(new(access), mpidev.Put, View[T]{}, src))
}

// Rput is [Win.Rput] of a view.
func (p Place[T]) Rput(src View[T]) Request {
	return p.w.request(p.access(new(access), mpidev.Put, View[T]{}, src))
}

// Get is [Win.Get] into a view.
func (p Place[T]) Get(dst View[T]) error {
	return p.w.timedIssue(p.access(new(access), mpidev.Get, dst, View[T]{}))
}

// Rget is [Win.Rget] into a view.
func (p Place[T]) Rget(dst View[T]) Request {
	return p.w.request(p.access(new(access), mpidev.Get, dst, View[T]{}))
}

// Accumulate is [Win.Accumulate] of a view.
func (p Place[T]) Accumulate(src View[T], op Op) error { return p.GetAccumulate(View[T]{}, src, op) }

// Raccumulate is [Win.Raccumulate] of a view.
func (p Place[T]) Raccumulate(src View[T], op Op) Request {
	return p.RgetAccumulate(View[T]{}, src, op)
}

// GetAccumulate is [Win.GetAccumulate] with views.
func (p Place[T]) GetAccumulate(dst, src View[T], op Op) error {
	return p.w.timedIssue(p.accumulate(new(access), dst, src, op))
}

// RgetAccumulate is [Win.RgetAccumulate] with views.
func (p Place[T]) RgetAccumulate(dst, src View[T], op Op) Request {
	return p.w.request(p.accumulate(new(access), dst, src, op))
}
