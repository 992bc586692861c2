package mpidev

import (
	"context"
	"errors"
	"fmt"
)

// An operation that is cancelled either takes no effect at all, or ends as if it had not been. One that has matched goes on.
// A message that has left is retracted, which takes an answer from the peer's NIC, but none from its program.

// Cancel asks a send or a receive to end with [ErrCancelled]. Wait then says whether it did.
func (r Request) Cancel() error {
	if r.op == nil {
		return r.idle()
	}
	o := r.op
	defer o.d.enter().leave()
	switch _, cancellable := o.whole.(*exchange); {
	case o.generation != r.generation:
		return errReleased
	case o.state == running && !cancellable:
		return fmt.Errorf("%w: only a send or a receive can be cancelled", ErrInvalid)
	}
	o.cancel(ErrCancelled)
	return nil
}

// WaitOrCancel is Wait, but cancels the operation when ctx ends. If that succeeds, the error is also the context's cause.
// A collective fails then, at every rank that still needs this one.
func (r Request) WaitOrCancel(ctx context.Context) (Status, error) {
	if r.op == nil {
		return Status{}, r.idle()
	}
	defer r.op.d.enter().leave()
	return r.awaitOrCancel(ctx)
}

func (r Request) awaitOrCancel(ctx context.Context) (Status, error) {
	d := r.op.d
	if err := d.await(ctx, &r.op.ended, r.over); err != nil && !r.over() && ctx.Err() != nil {
		r.op.cancel(cancelled(err))
		d.flush()
	}
	return r.await()
}

func cancelled(cause error) error { return fmt.Errorf("%w: %w", ErrCancelled, cause) }

func (o *op) cancel(why error) {
	switch p := o.peer; {
	case o.state == running:
		o.whole.cancel(why)
	case o.state == posted && o.isReady():
		o.cancelled = why
		p.control(recall, o.id)
	case o.state == posted:
		o.d.pointToPoint.posted.Remove(&o.Entry)
		o.finish(why)
	case o.cancelled != nil:
	case o.state == held && p.offered != o:
		p.dropHeld(o, why)
	case o.state == held:
		o.cancelled = why // the verdict decides
	case o.state == announced:
		o.cancelled = why
		p.control(retract, o.Key.Context, uint64(o.Key.Tag), o.id)
	}
}

func (k *collective) cancel(why error) { k.run.Fail(why) }

func (p *peer) dropHeld(o *op, why error) {
	p.held.Remove(&o.Entry)
	if o.finish(why); p.saidStarved {
		p.control(starved, p.creditsSeen) // a probe may have seen the message, and this makes it look again
	}
	p.release()
}

// A retraction is how a sender names the message that it takes back.
type retraction struct {
	from *peer
	pattern
	id uint64
}

func (m *message) retraction() retraction {
	return retraction{m.from, pattern{m.Key.Context, m.Key.Tag}, m.id}
}

func (p *peer) onRetract(w pattern, id uint64) {
	q := &p.d.pointToPoint
	if q.retractable == nil {
		q.retractable = map[retraction]*message{}
		for m := range q.unexpected.All {
			if m.is(hasID) {
				q.retractable[m.retraction()] = m
			}
		}
	}
	if m := q.retractable[retraction{p, w, id}]; m != nil {
		p.d.discard(q, m)
		p.control(dropped, id)
	}
}

var errUnmatched = errors.New("it closed the communicator without receiving the message")

// onDropped ends a send that will never match. Only a synchronous one has promised that it would.
func (p *peer) onDropped(id uint64) {
	switch o := p.d.transfers.find(id, p); {
	case o == nil || o.state != announced:
	case o.cancelled != nil || !o.synchronous:
		o.finish(o.cancelled)
	case o.context == p.d.world:
		o.finish(&PeerError{p.number, ErrLeft})
	default:
		o.finish(&PeerError{p.number, errUnmatched})
	}
}
