package mpidev

import (
	"context"
	"fmt"
)

// An Outcome is how one of several requests ended.
type Outcome struct {
	Index  int
	Status Status
	Err    error
}

// A Quorum says which of several requests a call releases. Those become the zero Request, which later calls pass over.
type Quorum uint8

const (
	// One is the first that has ended.
	One Quorum = iota
	// Some is all that have ended.
	Some
	// All is every one, but none unless all have ended.
	All
)

// Wait drives the NIC until a quorum of the requests has ended, or none is left, and then hands their outcomes to report.
func (q Quorum) Wait(ctx context.Context, requests []Request, report func(Outcome)) error {
	d, err := deviceOf(requests)
	if err != nil {
		return err
	}
	if d != nil {
		defer d.enter().leave()
		if d.endBurst(); !q.met(requests) {
			for i := range requests {
				if r := &requests[i]; r.op != nil && !r.over() {
					r.op.watched = true
				}
			}
			rest := requests
			met := func() bool {
				for q == All && len(rest) > 1 && q.met(rest[:1]) {
					rest = rest[1:] // or each request's end would cost a pass over those before it
				}
				return q.met(rest)
			}
			if err := d.await(ctx, &d.anyEnded, met); err != nil {
				return err
			}
		}
	}
	q.collect(requests, take, report)
	return nil
}

// Test is Wait, but drives the NIC only for a step, and reports whether that was enough.
func (q Quorum) Test(requests []Request, report func(Outcome)) (bool, error) {
	return q.test(requests, take, report)
}

// Peek is Test, but releases nothing.
func (q Quorum) Peek(requests []Request, report func(Outcome)) (bool, error) {
	return q.test(requests, peek, report)
}

// Peek is Test, but does not release the request.
func (r Request) Peek() (status Status, done bool, err error) {
	done, _ = One.Peek([]Request{r}, func(o Outcome) { status, err = o.Status, o.Err }) // one request has one device
	return status, done, err
}

func (q Quorum) test(requests []Request, how collection, report func(Outcome)) (bool, error) {
	d, err := deviceOf(requests)
	if err != nil {
		return false, err
	}
	if d != nil {
		defer d.enter().leave()
		if d.endBurst(); !q.met(requests) {
			if d.e.Poll(); !q.met(requests) {
				return false, nil
			}
		}
	}
	q.collect(requests, how, report)
	return true, nil
}

func deviceOf(requests []Request) (d *Device, err error) {
	for i := range requests {
		switch o := requests[i].op; {
		case o == nil:
		case d == nil:
			d = o.d
		case d != o.d:
			return nil, fmt.Errorf("%w: request %d belongs to another job or device than the ones before it", ErrInvalid, i)
		}
	}
	return d, nil
}

func (q Quorum) met(requests []Request) bool {
	met := true
	for i := range requests {
		switch r := &requests[i]; {
		case *r == Request{}:
		case r.op != nil && !r.over():
			if met = false; q == All {
				return false
			}
		case q != All:
			return true
		}
	}
	return met
}

// A collection says whether a request whose outcome is reported is also released.
type collection bool

const take, peek collection = true, false

func (q Quorum) collect(requests []Request, how collection, report func(Outcome)) {
	for i := range requests {
		r, outcome := &requests[i], Outcome{Index: i}
		switch {
		case *r == Request{} || r.op != nil && !r.over():
			continue
		case r.op == nil:
			outcome.Err = r.idle()
		case how == peek && r.op.generation == r.generation:
			outcome.Status, outcome.Err = r.op.status, r.op.err
		default:
			outcome.Status, outcome.Err = r.release()
		}
		if how == take {
			*r = Request{}
		}
		if report(outcome); q == One {
			return
		}
	}
}
