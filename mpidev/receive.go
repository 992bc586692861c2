package mpidev

import (
	"fmt"
	"slices"

	"github.com/verbena-mpi/verbena/mpidev/internal/match"
)

// A message is an envelope that came before its receive.
type message struct {
	match.Entry[message]
	envelope
	from *peer
	err  error // if it is the news that a collective has failed
}

// receive starts a receive: it takes the oldest message that it matches, or reports that it is posted to wait for one.
func (d *Device) receive(q *queues, o *op) bool {
	if q.unexpected.Len() > 0 {
		if m := q.unexpected.Find(o.Key); m != nil {
			m.from.deliver(o, &m.envelope)
			d.discard(q, m)
			return false
		}
	}
	var err error
	switch {
	case o.collective != nil:
		err = o.peer.refusal()
	case o.peer != nil:
		err = o.peer.err // one that is only leaving may still hold the message
	case len(d.broken) > 0:
		err = d.brokenMember(o.context)
	}
	if err != nil {
		o.finish(err)
		return false
	}
	o.state = posted
	q.posted.Add(&o.Entry, o)
	if o.collective == nil {
		// Backwards, as a peer that gets credit leaves the list.
		for _, p := range slices.Backward(d.starved) {
			p.solicit(o)
		}
	}
	return true
}

func (p *peer) onEnvelope(v *envelope) {
	d := p.d
	q := &d.pointToPoint
	switch {
	case v.is(isOffer):
		p.onOffer(v)
		return
	case v.is(isInquiry):
		p.admit(v, nil)
		return
	case v.is(isCollective):
		q = &d.collectives
	default:
		if p.seen++; p.ready != nil {
			p.miss()
		}
	}
	o := q.posted.Find(v.key)
	switch {
	case v.is(isCollective) && !p.admit(v, o):
		p.settle(v)
	case o != nil && o.id != 0: // it is listed, as it would not be ready any more
		if o.peer != p {
			p.breakOff(errOtherPriority) // its key is no good on this queue pair
			return
		}
		o.unlist()
		p.settle(v)
		p.meet(o, v)
	case o != nil:
		q.posted.Remove(&o.Entry)
		p.settle(v)
		p.deliver(o, v)
	case !v.is(isCollective) && d.orphaned(v.key):
		p.abandon(v)
		p.settle(v)
	default:
		d.keep(q, p, v)
	}
}

// spurn spares the sender of an envelope that nothing will match from waiting for that.
func (p *peer) spurn(v *envelope) {
	switch {
	case v.isInvitation():
		p.control(fin, v.id, word(false))
	case v.is(hasID) && v.is(isCollective):
		p.decline(v.id)
	case v.is(hasID):
		p.control(dropped, v.id)
	}
}

// settle gives back the credit that a message used.
func (p *peer) settle(v *envelope) {
	if v.is(isCollective) {
		p.refund(v)
	} else {
		p.repay(v)
	}
}

func (d *Device) keep(q *queues, from *peer, v *envelope) *message {
	m := d.messages.get()
	m.Key, m.envelope, m.from, m.data = v.key, *v, from, nil
	if len(v.data) > 0 {
		m.data = append(d.buffers.get(len(v.data)), v.data...)
	}
	q.unexpected.Add(&m.Entry, m)
	if q.retractable != nil && m.is(hasID) {
		q.retractable[m.retraction()] = m
	}
	d.news.Signal()
	return m
}

func (d *Device) discard(q *queues, m *message) {
	q.unexpected.Remove(&m.Entry)
	if q.retractable != nil && m.is(hasID) {
		delete(q.retractable, m.retraction())
	}
	if m.err == nil {
		m.from.settle(&m.envelope)
	}
	d.buffers.put(m.data)
	m.data, m.err = nil, nil
	d.messages.put(m)
}

// deliver gives a message to the receive that it matched.
func (p *peer) deliver(o *op, v *envelope) {
	if o.claim != nil {
		o.claim.fill(p, v)
		o.finish(nil)
		return
	}
	n := v.size
	var err error
	if n != len(o.buf) || v.signature != o.typ.Signature {
		n, err = o.accept(v)
	}
	o.peer, o.status = p, Status{Source: int(v.key.Source), Tag: int(v.key.Tag), Count: o.typ.count(n)}
	switch {
	case !v.is(isRendezvous):
		if o.layout == nil {
			copy(o.buf, v.data[:n])
		} else {
			o.layout.Unpack(o.buf, 0, v.data[:n])
		}
		if v.is(isSynchronous) {
			p.decline(v.id)
		}
		o.finish(err)
	case o.filling != nil && err == nil && v.id != 0:
		p.d.group.postpone(o, v.id)
	default:
		p.d.group.forget(o)
		o.buf, o.err = o.buf[:n], err
		p.clearToSend(o, v.id, 0)
	}
}

// accept returns how many bytes of a message the receive takes, and what is wrong with it.
func (o *op) accept(v *envelope) (int, error) {
	switch k := o.collective; {
	case k != nil && v.size != len(o.buf):
		return 0, k.wrongLength(int(v.key.Source), k.context.rank, v.size, len(o.buf))
	case v.size == 0:
	case v.size > len(o.buf) && v.signature.matches(o.typ.Signature):
		return len(o.buf), fmt.Errorf("%w: %s sent %d bytes with tag %d, and the buffer holds %d",
			ErrTruncate, v.public().sender(), v.size, v.key.Tag, len(o.buf))
	default:
		if err := v.public().suits(o.typ); err != nil {
			return 0, err
		}
	}
	return v.size, nil
}

// failPosted ends the posted receives that are chosen.
func (q *queues) failPosted(err error, chosen func(*op) bool) {
	failEach(q.posted.All, chosen, func(o *op) {
		if o.isReady() {
			o.cancel(err)
			return
		}
		q.posted.Remove(&o.Entry)
		o.finish(err)
	})
}
