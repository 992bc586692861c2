package mpidev

import (
	"errors"
	"fmt"
	"slices"

	"github.com/verbena-mpi/verbena/verbs"
)

// A peer is the device's state for one other device, or for itself. It is made when first named, and connected when
// there is first something to send.
type peer struct {
	d      *Device
	number int
	connection

	leaving   bool  // it is being removed
	lost      bool  // it went before it had all that was sent
	deaf      bool  // it will start no more operations
	unwitting bool  // it never answered, and was given up for that
	err       error // why it has gone; a *PeerError

	visit
	bundle
	transmissions
	receipts
	sends int // unfinished
	flow
	writer
	speculation
	calling *calling // or nil

	heard, awaited bool // since the last probe
	revocations    int  // that it has been told of
	saidBye        bool
	expectant      bool      // it was sent a barrier's round, so a closing device must not give up connecting
	loopJob        verbs.Job // only for the device itself

	kin
	striper *striper    // or nil
	route   *route      // a principal's, once it has been looked up
	parting verbs.Timer // a principal's, once one of several connections has ended
}

// peer returns a principal.
func (d *Device) peer(number int) *peer { return d.peerAt(peerKey(number)) }

func (d *Device) peerAt(key peerKey) *peer {
	if key < peerKey(len(d.peers)) && d.peers[key] != nil {
		return d.peers[key]
	}
	return d.otherPeer(key)
}

func (d *Device) makePeer(number int) *peer {
	p := &peer{d: d, number: number, flow: flow{collectiveCredit: collectiveCredit}}
	p.principal, d.known = p, append(d.known, p)
	return p
}

// otherPeer returns a twin or a guest, or makes a peer of the job.
func (d *Device) otherPeer(key peerKey) *peer {
	number := key.number()
	switch {
	case key.class() != verbs.Normal:
		return d.peer(number).twin(key.class())
	case number >= len(d.peers):
		return d.guest(number)
	}
	p := d.makePeer(number)
	if d.peers[number] = p; number == d.config.Self {
		p.loopJob = verbs.JobFunc(p.loopBack)
		p.start(d.config.Unexpected)
	}
	return p
}

func (p *peer) isSelf() bool { return p.loopJob != nil }

func (p *peer) String() string {
	if p.isGuest() {
		return fmt.Sprint("peer ", p.number)
	}
	return fmt.Sprint("rank ", p.number)
}

// breakOff gives up on a peer that has died or gone wrong, so that what it was still to get is lost.
func (p *peer) breakOff(cause error) {
	p = p.principal
	d, err := p.d, p.blame(cause)
	// A guest's death is an event like any other, unless it comes while the device closes.
	if p.lost = p.inAnyClass((*peer).owesData); p.lost && d.closing.lost == nil && !d.survives && (!p.isGuest() || d.closing.begun) {
		d.closing.lost = err
	}
	// One that never answered may have ended well before we first needed it.
	if p.connected {
		p.markBroken(err)
	}
	p.fail(cause)
}

// markBroken fails the receives from any source that the peer might have satisfied, those to come too.
func (p *peer) markBroken(err error) {
	d := p.d
	if !p.isGuest() || d.isMember(p) {
		d.broken = append(d.broken, p)
	}
	d.pointToPoint.failPosted(err, func(o *op) bool { return o.peer == nil && o.context.has(p) })
	d.news.Signal()
}

// owesData reports whether a message for the peer may not have arrived.
func (p *peer) owesData() bool {
	return p.lostData || p.carriesData || p.sends > 0 || !p.connected && p.lastData > 0 || p.lacksReceipt()
}

// fail ends the rank's connections, and every operation that depends on them. Messages that have arrived can still be received.
func (p *peer) fail(cause error) {
	if p = p.principal; p.leaving && p.connected && errors.Is(cause, ErrLeft) {
		cause = ErrRemoved
	}
	err := p.blame(cause)
	for t := range p.classes {
		t.err = err
	}
	if p.isGuest() {
		p.departed()
	}
	p.destroyConnections()
	for t := range p.classes {
		t.failOperations()
	}
}

func (p *peer) failOperations() {
	d := p.d
	records, _ := p.takeBundle()
	d.buffers.put(records)
	for p.outstanding.Len() > 0 {
		d.buffers.put(p.outstanding.Pop().records)
	}
	if p.writer, p.striper = (writer{}), nil; p.ready != nil {
		p.unready()
	}
	p.setStarved(false)

	p.failHeld(p.err)
	d.failTransfers(p.err, func(o *op) bool { return o.peer == p })
	failEach(slices.Values(d.group.announced), func(o *op) bool { return o.peer == p }, func(o *op) { o.finish(p.err) })
	for _, q := range [...]*queues{&d.pointToPoint, &d.collectives} {
		q.failPosted(p.err, func(o *op) bool { return o.peer == p })
	}
	if p.failOneSided(); len(d.revoked)+len(d.agreements) > 0 {
		d.e.Defer(verbs.JobFunc(d.recover))
	}
	d.closing.progress.Signal()
}

// refusal is why the peer can be sent no message, or nil.
func (p *peer) refusal() error {
	switch {
	case p.err == nil && p.deaf:
		return p.blame(ErrLeft)
	case p.err == nil && p.leaving:
		return p.blame(ErrRemoved)
	}
	return p.err
}

func (d *Device) isMember(p *peer) bool {
	for _, c := range d.contexts {
		if c.has(p) {
			return true
		}
	}
	return false
}

// brokenMember returns the error of a member of c whose connection failed, or nil.
func (d *Device) brokenMember(c *Context) error {
	if i := slices.IndexFunc(d.broken, c.has); i >= 0 {
		return d.broken[i].err
	}
	return nil
}
