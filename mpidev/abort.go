package mpidev

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/verbena-mpi/verbena/mpidev/internal/match"
)

// A collective that fails at one rank would leave the others waiting. So the rank tells its neighbours in the list, and
// they tell theirs.

var errContextClosed = errors.New("it has closed the communicator")

// A Stamp is what all ranks of a collective must agree on. Each of its messages carries one.
type Stamp struct {
	Kind, Op  uint8
	Root      int32
	Signature Signature
	Bytes     int
}

func (s Stamp) agrees(t Stamp) bool {
	types := s.Signature == t.Signature || s.Op == 0 && (s.Bytes == 0 || s.Signature.matches(t.Signature))
	return types && s.Kind == t.Kind && s.Op == t.Op && s.Root == t.Root && s.Bytes == t.Bytes
}

func (c *Context) disagreement(own Stamp, v *envelope) error {
	if own.agrees(v.stamp) {
		return nil
	}
	describe := c.d.config.Describe
	return fmt.Errorf("%w: rank %d called %s, and rank %d called %s",
		ErrMismatch, c.rank, describe(own), v.key.Source, describe(v.stamp))
}

// objection is why the messages that came before the call doom it, or nil.
func (k *collective) objection() (err error) {
	k.context.d.collectives.unexpected.FindFunc(k.Key, func(m *message) bool {
		if err = m.err; err == nil {
			err = k.context.disagreement(k.stamp, &m.envelope)
		}
		return err != nil
	})
	return err
}

// admit reports whether a collective's message should go on to the receive that it matches, which may be nil.
func (p *peer) admit(v *envelope, o *op) bool {
	var k *collective
	if o != nil {
		k = o.collective
	} else if k = p.d.running.Find(v.key); k == nil {
		c, orphaned := p.d.pastCall(v.key), p.d.orphaned(v.key.Context)
		switch {
		case c != nil:
			p.turnAway(c, v)
		// Only an inquiry is answered. A rank that closed on its way out with an error has reported that by then.
		case orphaned && v.is(isInquiry):
			p.tellFailure(over, v.key, &PeerError{p.d.config.Self, errContextClosed})
		case orphaned:
			p.spurn(v)
		}
		return c == nil && !orphaned
	}
	if k.stamp == v.stamp {
		return true
	}
	err := k.context.disagreement(k.stamp, v)
	if err != nil {
		p.tellFailure(abort, k.Key, err)
		k.run.Fail(err)
	}
	return err == nil
}

// pastCall returns the context of a call that is not running, if that is because it has ended.
func (d *Device) pastCall(key match.Key) *Context {
	if c := d.contexts[key.Context]; c != nil && c.callsSince(key.Tag) < callMask/2 {
		return c
	}
	return nil
}

func (c *calls) callsSince(call int32) int32 { return (c.next - call - 1) & callMask }

// turnAway answers an envelope for a call that has ended here, as its sender may be waiting for more.
func (p *peer) turnAway(c *Context, v *envelope) {
	answer := abort
	if v.is(isInquiry) {
		answer = over // what the sender waited for may have crossed the inquiry
	}
	p.tellFailure(answer, callKey(c.id, v.key.Tag), c.whyEnded(v))
}

func (c *Context) whyEnded(v *envelope) error {
	call := v.key.Tag
	if c.failure != nil && c.lastFailed == call {
		return c.failure
	}
	if c.callsSince(call) < recentCalls {
		if err := c.disagreement(c.recent[call%recentCalls], v); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: rank %d called %s, and rank %d had ended its call without that exchange",
		ErrMismatch, v.key.Source, c.d.config.Describe(v.stamp), c.rank)
}

// inquire shows the call's stamp to the ranks that it waits for. Ranks that disagree may run different algorithms, and
// then no message need ever pass between them.
func (k *collective) inquire() {
	v := envelope{kind: isCollective | isInquiry, key: k.Key, stamp: k.stamp}
	v.key.Source = int32(k.context.rank)
	asked := map[*peer]bool{}
	for _, o := range k.ops {
		if p := o.peer; o.state == posted && p.connected && !asked[p] {
			asked[p] = true
			if record := p.reserve(v.headerLen()); record != nil {
				v.encode(record)
				p.hurry()
			}
		}
	}
}

// onOver fails a call that still waits for a message from the peer, which has sent all that it will.
func (p *peer) onOver(call match.Key, err error) {
	k := p.d.running.Find(call)
	if k != nil && slices.ContainsFunc(k.ops, func(o *op) bool { return o.peer == p && o.state == posted }) {
		k.run.Fail(err)
	}
}

// Abort implements [offload.Port].
func (k *collective) Abort(err error) {
	c := k.context
	for _, rank := range k.list.Endpoints() {
		c.peer(rank).tellFailure(abort, k.Key, err)
	}
	// Data that is on its way into or out of the buffers has to finish.
	for i := len(k.ops) - 1; i >= 0; i-- {
		switch o := k.ops[i]; o.state {
		case posted:
			c.d.collectives.posted.Remove(&o.Entry)
			o.finish(err)
		case announced:
			o.finish(err)
		}
	}
}

// A cause lets an error keep its kind on the way to another rank.
type cause uint64

const (
	otherCause cause = iota
	mismatchCause
	peerCause
)

const maxReason = 1024

func (p *peer) tellFailure(k kind, call match.Key, err error) {
	why, culprit := otherCause, 0
	if errors.Is(err, ErrClosed) {
		err = &PeerError{p.d.config.Self, ErrLeft}
	}
	if gone, ok := errors.AsType[*PeerError](err); ok {
		why, culprit, err = peerCause, gone.Rank, gone.Err
	} else if errors.Is(err, ErrMismatch) {
		why = mismatchCause
	}
	text := err.Error()
	p.controlText(k, text[:min(len(text), maxReason)], call.Context, uint64(call.Tag), uint64(why), uint64(culprit))
}

// A relayedError is another rank's.
type relayedError struct {
	text string
	kind error
}

func (e *relayedError) Error() string { return e.text }
func (e *relayedError) Unwrap() error { return e.kind }

func remoteError(why cause, culprit int, text string) error {
	switch {
	case why == mismatchCause:
		return &relayedError{text, ErrMismatch}
	case why != peerCause:
		return &relayedError{text: text}
	case text == ErrLeft.Error():
		return &PeerError{culprit, ErrLeft}
	}
	return &PeerError{culprit, &relayedError{text: text}}
}

func (p *peer) onAbort(call match.Key, err error) {
	d := p.d
	// No receive has this source and step, so only the call's own pattern finds the news.
	key := match.Key{Context: call.Context, Source: math.MaxInt32, Tag: call.Tag, Step: math.MaxUint32}
	if k := d.running.Find(key); k != nil {
		k.run.Fail(err)
	} else if d.pastCall(key) == nil && !d.orphaned(key.Context) {
		d.keep(&d.collectives, p, &envelope{key: key}).err = err
	}
}
