package mpidev

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/verbs"
)

// controlPatience is how long a closing device tries to reach a peer that it has only control records for. The peer may
// have exited, and rightly.
const controlPatience = 500 * time.Millisecond

type closing struct {
	listener  io.Closer
	leftovers []io.Closer // the queues of multicast groups
	begun     bool
	leaving   int // calls that are waiting for connections to end
	impatient bool
	drained   bool // every connection has ended, and no other may begin
	progress  verbs.Cond
	lost      error // the first failure that cost a message
}

// Close delivers what was sent, and then ends every connection. A large message is delivered when its receiver takes it,
// or closes, and a window is served until all its ranks have closed it; apart from that, Close waits for no peer's program.
// Receives, collectives and epochs other than locks that are unfinished fail. The error is that of such an epoch or an open
// one, or of a peer that failed before it was known to have all its messages.
func (d *Device) Close() error {
	if d.closed.Swap(true) {
		return nil
	}
	err := d.drain()
	if d.config.MarkLeft != nil && !d.hasUnwittingPeer() {
		err = errors.Join(err, d.config.MarkLeft())
	}
	defer d.free()
	return errors.Join(err, d.closing.listener.Close())
}

// CloseWithin is [Device.Close], but gives up on the guests that have not taken their leave in time, as a stalled one cannot.
func (d *Device) CloseWithin(grace time.Duration) error {
	timer := d.enter().e.NewTimer(verbs.JobFunc(func() {
		for _, p := range d.known {
			if p.isGuest() && p.err == nil {
				p.dismiss()
			}
		}
	}))
	timer.Reset(grace)
	d.leave()
	err := d.Close()
	defer d.enter().leave()
	timer.Stop()
	return err
}

// free gives back what the device has of the NIC, which may go on to serve others. It fails only if the NIC has closed.
func (d *Device) free() {
	for _, object := range append(d.closing.leftovers, d.inbox.srq, d.cq, d.rails.cq, d.pd) {
		if object != nil {
			_ = object.Close()
		}
	}
}

// freeLater leaves an object to free, since none can be closed from inside the engine.
func (d *Device) freeLater(object io.Closer) {
	defer d.enter().leave()
	d.closing.leftovers = append(d.closing.leftovers, object)
}

func (d *Device) drain() error {
	defer d.enter().leave()
	if d.sweeper.due {
		d.dropOrphans()
	}
	d.closing.begun = true
	d.closing.leaving++
	d.news.Signal()
	d.guests.changed.Signal()
	for _, c := range d.contexts {
		c.closed = true
	}
	timer := d.e.NewTimer(verbs.JobFunc(func() {
		d.closing.impatient = true
		d.closing.progress.Signal()
	}))
	timer.Reset(controlPatience)
	defer timer.Stop()
	defer d.keepalive.Stop()
	defer d.registrations.Close()

	for _, k := range slices.Collect(d.running.All) {
		if k.run != nil { // telling a peer of one failure may fail the peer, and with it other calls
			k.run.Fail(ErrClosed)
		}
	}
	for m := range d.collectives.unexpected.All {
		if m.err == nil && m.isInvitation() {
			m.from.declineInvitation(&m.envelope, ErrClosed)
			d.discard(&d.collectives, m)
		}
	}
	for _, a := range d.agreements {
		a.ended.Signal()
	}
	d.group.leave()
	d.pointToPoint.failPosted(ErrClosed, func(*op) bool { return true })
	unclosed := d.closeOneSided()
	for !d.disconnectDrained() {
		d.flush()
		d.blocked++
		err := d.e.Wait(&d.closing.progress)
		if d.blocked--; err != nil {
			return err
		}
	}
	d.closing.drained = true
	return errors.Join(unclosed, d.closing.lost)
}

// disconnectDrained ends each connection that has nothing left to do, and reports whether all have ended.
func (d *Device) disconnectDrained() bool {
	var busy map[*peer]bool // made only if need be, as this runs whenever anything has ended
	isBusy := func(p *peer) bool {
		if busy == nil {
			busy = map[*peer]bool{}
			for o := range d.transfers.all {
				busy[o.peer.principal] = true
			}
		}
		return busy[p]
	}
	serving := len(d.windowList) > 0
	sending := serving || slices.ContainsFunc(d.known, func(p *peer) bool { return p.sends > 0 })
	all := !serving
	for _, p := range d.known {
		if p.err != nil || p.isTwin() || p.qp == nil && !p.isSelf() {
			continue
		}
		drained := p.drainClasses(sending) && !serving && !isBusy(p)
		if drained && !p.isSelf() {
			p.disconnect()
		}
		all = all && drained && p.isSelf() // only that has no connection to end
	}
	return all
}

// drainClasses is for a principal, and is drain in every class.
func (p *peer) drainClasses(sending bool) bool {
	drained := true
	for t := range p.classes {
		if t.qp != nil || t.isSelf() {
			drained = t.drain(sending) && drained
		}
	}
	return drained
}

// drain takes the next step in delivering what was sent in the peer's class, and reports whether its connection may end.
func (p *peer) drain(sending bool) bool {
	// Ranks that close with messages for each other that none will receive must not wait for ever.
	// The record's completion also vouches for the bundles before it that asked for none.
	if (sending || p.unsignalled > 0) && !p.saidBye {
		p.sayBye()
	}
	p.askReceipt()
	switch {
	case p.sends > 0 || p.err != nil:
		return false
	case p.connected:
		return p.outstanding.Len() == 0 && p.records == nil
	}
	// To end a connection that is still being made would refuse the dialler before it can find out why.
	return p.d.closing.impatient && !p.owesData() && !p.expectant
}

// isSending reports whether a send to the rank is unfinished, in any class.
func (p *peer) isSending() bool { return p.inAnyClass(func(t *peer) bool { return t.sends > 0 }) }

// sayBye must keep a peer that has messages to take from waiting for others, which will never come. So the device asks
// afresh what the peer wants, as a starved sender does, and answers with a lack where it has no match.
func (p *peer) sayBye() {
	p.control(bye)
	p.saidBye, p.saidStarved = true, false
	p.release()
}

func (p *peer) onBye() {
	p.deaf = true
	err := p.refusal()
	p.failHeld(err)
	p.d.failTransfers(err, func(o *op) bool { return o.peer == p && o.state == announced && !o.oneSided })
	p.d.collectives.failPosted(err, func(o *op) bool { return o.peer == p && o.state == posted })
}

func (p *peer) onLack(w pattern) {
	if _, asked := p.sightings[w]; asked {
		p.sight(w, sighting{lacking: true})
	}
	p.d.pointToPoint.failPosted(p.blame(ErrLeft), func(o *op) bool {
		return o.peer == p && o.Key == w.from(o.Key.Source)
	})
}
