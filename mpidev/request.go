package mpidev

import (
	"context"
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/verbs"
)

// A Request is an operation that was started. The first Wait or successful Test releases it, and later use is an error.
// The zero Request is complete.
type Request struct {
	op         *op
	generation uint32
}

// A Status describes the message that a receive got.
type Status struct {
	Source, Tag int
	Count       int // in elements
}

var (
	errReleased = fmt.Errorf("%w: the request was released by an earlier Wait or Test", ErrInvalid)

	closedChannel = func() chan struct{} {
		c := make(chan struct{})
		close(c)
		return c
	}()
)

func (o *op) request() Request { return Request{o, o.generation} }

// Unstarted is the request of an operation that had no context to start in. It fails with [ErrNoContext].
var Unstarted = Request{generation: 1}

// idle is the outcome of a request that has no op.
func (r Request) idle() error {
	if r == Unstarted {
		return ErrNoContext
	}
	return nil
}

// Failed returns a request that has already ended with the error.
func (d *Device) Failed(err error) Request {
	defer d.enter().leave()
	return d.ended(err)
}

func (d *Device) ended(err error) Request {
	o := d.newOp()
	o.state, o.err = finished, err
	return o.request()
}

// over reports whether waiting would return at once.
func (r Request) over() bool { return r.op.generation != r.generation || r.op.state == finished }

// release returns the outcome of a request that is over.
func (r Request) release() (Status, error) {
	if r.op.generation != r.generation {
		return Status{}, errReleased
	}
	return r.op.release()
}

func (o *op) release() (Status, error) {
	status, err := o.status, o.err
	o.free()
	return status, err
}

// closed is the error of a wait that the NIC's closing ended.
func closed(err error) error { return fmt.Errorf("%w: %w", ErrClosed, err) }

// await is Wait inside the engine.
func (r Request) await() (Status, error) {
	for !r.over() {
		d := r.op.d
		d.blocked++
		err := d.e.Wait(&r.op.ended)
		if d.blocked--; err != nil && !r.over() {
			return Status{}, closed(err)
		}
	}
	return r.release()
}

// await drives the NIC until done reports true or ctx ends.
func (d *Device) await(ctx context.Context, c *verbs.Cond, done func() bool) error {
	d.endBurst()
	if _, ok := ctx.Deadline(); ok {
		d.deadlines++
		defer func() { d.deadlines-- }()
	}
	d.blocked++
	err := verbs.Await(ctx, d.nic, d.e, c, done)
	if d.blocked--; errors.Is(err, verbs.ErrClosed) {
		return closed(err)
	}
	return err
}

// Wait returns when the operation has ended.
func (r Request) Wait() (Status, error) { return r.WaitAs("") }

// WaitAs is Wait, which the device's [Stopwatch] records as the call, unless that is empty. The test is here because it would
// keep a caller from being inlined.
func (r Request) WaitAs(call string) (Status, error) {
	if r.op == nil {
		return Status{}, r.idle()
	}
	d := r.op.d
	if call != "" && d.config.Stopwatch != nil {
		return r.timedWait(d.config.Stopwatch, call)
	}
	defer d.enter().leave()
	d.endBurst()
	return r.await()
}

// WaitContext is Wait, but stops waiting when ctx ends. The operation then goes on, and the request is not released.
func (r Request) WaitContext(ctx context.Context) (Status, error) {
	if r.op == nil {
		return Status{}, r.idle()
	}
	d := r.op.d
	defer d.enter().leave()
	if err := d.await(ctx, &r.op.ended, r.over); err != nil && !r.over() {
		return Status{}, err
	}
	return r.release()
}

// Test drives the NIC for a step, and reports whether the operation has ended.
func (r Request) Test() (Status, bool, error) {
	if r.op == nil {
		return Status{}, true, r.idle()
	}
	d := r.op.d
	defer d.enter().leave()
	if d.endBurst(); !r.over() {
		d.e.Poll()
	}
	if !r.over() {
		return Status{}, false, nil
	}
	status, err := r.release()
	return status, true, err
}

// Done returns a channel that is closed when the operation has ended. Wait still has to release the request.
func (r Request) Done() <-chan struct{} {
	if r.op == nil {
		return closedChannel
	}
	o := r.op
	defer o.d.enter().leave()
	if o.d.endBurst(); r.over() {
		return closedChannel
	}
	if o.done == nil {
		o.done = make(chan struct{})
		o.urge()
	}
	return o.done
}

// Free releases a request without waiting: its operation goes on, and nobody hears how it ends. The error is the
// operation's, if it has ended already.
func (r Request) Free() error {
	if r.op == nil {
		return r.idle()
	}
	defer r.op.d.enter().leave()
	if r.over() {
		_, err := r.release()
		return err
	}
	r.op.generation++
	r.op.ended.Signal()
	r.op.adopt(nobody{})
	return nil
}

type nobody struct{}

func (nobody) partEnded(o *op) { o.free() }

// WaitAll waits for the requests at(0) to at(n-1), even after one has failed, and returns the first error.
func WaitAll(n int, at func(int) Request) (first error) {
	var inside *Device
	defer func() {
		if inside != nil {
			inside.leave()
		}
	}()
	for i := range n {
		r := at(i)
		if r.op != nil && r.op.d != inside {
			if inside != nil {
				inside.leave()
			}
			inside = r.op.d.enter()
			inside.endBurst()
		}
		var err error
		if r.op == nil {
			err = r.idle()
		} else {
			_, err = r.await()
		}
		if err != nil && first == nil {
			first = fmt.Errorf("request %d: %w", i, err)
		}
	}
	return first
}
