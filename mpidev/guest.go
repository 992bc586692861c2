package mpidev

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/verbs"
)

// A guest is a peer from outside the job. Its number is the device's own name for it, and is never used again.

// mailboxID is the context in which any two peers can talk.
const mailboxID = 1 << 60

func isMailbox(context uint64) bool { return context&^shadows == mailboxID }

var (
	errUnknown   = errors.New("it has gone, or was never known")
	errForgotten = errors.New("it has given up the connection, and made another")
	errOvertaken = errors.New("a later request has overtaken this one")
)

// A PeerEvent says that a guest has come or gone. One that came goes exactly once, and one that was added but never reached
// only goes.
type PeerEvent struct {
	Peer    int
	Address Address
	// Err is nil if the peer has come. Otherwise it is a [*PeerError] with the cause, which is [ErrLeft] if the peer closed
	// its device or removed this one.
	Err error
}

// A place is where a guest listens, whichever device is there now.
type place struct {
	nic     netip.AddrPort
	service uint16
}

type guests struct {
	mailbox   *Context
	byNumber  map[int]*peer
	byAddress map[Address]*peer
	byPlace   map[place]*peer // only those that have connected, since an address may be out of date
	// Those that have gone keep their causes while a context has them as members.
	remembered map[int]*peer
	next       int
	gone       int // among the device's known peers

	events  fifo.Queue[PeerEvent]
	changed verbs.Cond
}

// A visit is what a peer has only if it is a guest.
type visit struct {
	address Address
	alias   int  // its number for this device, once it has said so
	added   bool // the program has its number from AddPeer
}

func (d *Device) admitGuests() {
	d.guests = guests{
		mailbox:  d.newContext(mailboxID, nil),
		byNumber: map[int]*peer{}, byAddress: map[Address]*peer{}, byPlace: map[place]*peer{}, remembered: map[int]*peer{},
		next: d.config.Size,
	}
	d.guests.mailbox.remotes = math.MaxInt32
	d.contexts[mailboxID] = d.guests.mailbox
}

// Address is what another device needs to add this one.
func (d *Device) Address() Address {
	return Address{d.nic.Addr(), d.config.Service, d.config.Incarnation}
}

// Mailbox is the context whose ranks are the device's own numbers for its peers, guests included. It is for messages, not
// collectives. A receive from AnySource goes on waiting when a peer dies.
func (d *Device) Mailbox() *Context { return d.guests.mailbox }

// AddPeer returns the number of the device at an address, and starts to connect to it unless it is a peer already. Messages
// can be sent at once. It fails with [ErrRemoved] while RemovePeer is at work on the same device.
func (d *Device) AddPeer(address Address) (number int, err error) { return d.add(address, true) }

// NamePeer is AddPeer, but leaves the connection until one of the two first needs it.
func (d *Device) NamePeer(address Address) (number int, err error) { return d.add(address, false) }

func (d *Device) add(address Address, connect bool) (number int, err error) {
	defer d.enter().leave()
	address.NIC = netip.AddrPortFrom(address.NIC.Addr().Unmap(), address.NIC.Port())
	p := d.guests.byAddress[address]
	switch {
	case d.closing.begun:
		return 0, ErrClosed
	case !address.NIC.IsValid() || address.Service == 0 || address.Incarnation == 0:
		return 0, fmt.Errorf("%w: %v is not the address of a device", ErrInvalid, address)
	case address == d.Address():
		return d.config.Self, nil
	case p == nil:
		p, err = d.newGuest(address)
	case p.leaving:
		err = p.blame(ErrRemoved)
	}
	if err != nil {
		return 0, err
	}
	if p.added = true; connect {
		p.dial()
	}
	return p.number, nil
}

func (d *Device) newGuest(address Address) (*peer, error) {
	g := &d.guests
	if g.next == math.MaxInt32 {
		return nil, errors.New("mpi: the device has had 2³¹ peers")
	}
	if 2*g.gone > len(d.known) {
		d.forgetGone()
	}
	p := d.makePeer(g.next)
	p.address, g.byNumber[p.number], g.byAddress[address] = address, p, p
	g.next++
	return p, nil
}

func (p *peer) isGuest() bool { return p.number >= len(p.d.peers) }

// guest returns one that has gone for a number that is not in use.
func (d *Device) guest(number int) *peer {
	if p := cmp.Or(d.guests.byNumber[number], d.guests.remembered[number]); p != nil {
		return p
	}
	p := &peer{d: d, number: number}
	p.principal, p.err = p, p.blame(errUnknown)
	return p
}

// guestAt finds or makes the peer that is dialling from an address. The alias tells a request that crossed ours from that of
// a device which has dropped this one unheard, and added it again.
func (d *Device) guestAt(address Address, alias int) (p *peer, err error) {
	if p = d.guests.byAddress[address]; p != nil && p.alias != 0 && p.alias < alias {
		p.breakOff(errForgotten)
		p = nil
	}
	switch {
	case p == nil && d.closing.begun:
		err = ErrLeft
	case p == nil:
		p, err = d.newGuest(address)
	case alias < p.alias:
		err = errOvertaken
	}
	if err != nil {
		return nil, err
	}
	p.alias = alias
	return p, nil
}

// refusalCause returns the error that a guest's refusal spells out, or else err.
func refusalCause(err error) error {
	if refusal, ok := errors.AsType[*verbs.RejectError](err); ok {
		for _, cause := range [...]error{ErrRestarted, ErrLeft} {
			if bytes.HasPrefix(refusal.PrivateData, []byte(cause.Error())) {
				return cause
			}
		}
	}
	return err
}

// arrived follows a guest's connection, which proves that any other at its place has gone.
func (p *peer) arrived(alias int) {
	g := &p.d.guests
	if other := g.byPlace[p.address.place()]; other != nil {
		other.breakOff(ErrRestarted)
	}
	p.alias, g.byPlace[p.address.place()] = alias, p
	p.report(nil)
}

func (p *peer) departed() {
	g := &p.d.guests
	delete(g.byNumber, p.number)
	delete(g.byAddress, p.address)
	if p.d.isMember(p) {
		g.remembered[p.number] = p
	}
	if g.byPlace[p.address.place()] == p {
		delete(g.byPlace, p.address.place())
	}
	if g.gone++; p.connected || p.added {
		p.report(p.err)
	}
	g.changed.Signal()
}

func (p *peer) report(err error) {
	if g := &p.d.guests; p.d.config.Events {
		g.events.Push(PeerEvent{p.number, p.address, err})
		g.changed.Signal()
	}
}

// forgetGone must not run while anything ranges over the known peers.
func (d *Device) forgetGone() {
	d.known = slices.DeleteFunc(d.known, func(p *peer) bool { return p.isGuest() && p.err != nil })
	d.guests.gone = 0
}

// NextEvent waits for a guest to come or go. It needs [Config.Events]. It returns [ErrClosed] only after the going of
// every guest that Close disconnects.
func (d *Device) NextEvent(ctx context.Context) (PeerEvent, error) {
	if !d.config.Events {
		return PeerEvent{}, fmt.Errorf("%w: the device was opened without Events", ErrInvalid)
	}
	defer d.enter().leave()
	g := &d.guests
	if err := d.await(ctx, &g.changed, func() bool { return g.events.Len() > 0 || d.hasNoMoreEvents() }); err != nil {
		return PeerEvent{}, err
	}
	if g.events.Len() == 0 {
		return PeerEvent{}, ErrClosed
	}
	return g.events.Pop(), nil
}

func (d *Device) hasNoMoreEvents() bool {
	if !d.closing.begun {
		return false
	}
	for _, p := range d.guests.byNumber {
		if p.qp != nil {
			return false
		}
	}
	return true
}

// RemovePeer ends the connection to a guest as Close does: it first delivers what was sent, unless ctx ends. Then it drops
// the guest's messages that have not been received, which it also does for one that has gone by itself.
func (d *Device) RemovePeer(ctx context.Context, number int) (err error) {
	defer d.enter().leave()
	if number < len(d.peers) || number >= d.guests.next {
		return fmt.Errorf("%w: %d is not the number of a guest", ErrInvalid, number)
	}
	if p := d.guests.byNumber[number]; p != nil {
		for t := range p.classes {
			t.leaving = true
		}
		d.closing.leaving++
		err = d.await(ctx, &d.closing.progress, p.leave)
		if d.closing.leaving--; p.err == nil {
			p.dismiss()
		} else if err == nil && p.lost {
			err = p.err
		}
	}
	for m := range d.pointToPoint.unexpected.All {
		if m.from.number == number {
			d.discard(&d.pointToPoint, m)
		}
	}
	return err
}

// leave takes the next step in removing the peer, and reports whether it has gone.
func (p *peer) leave() bool {
	switch {
	case p.err != nil:
	case !p.connected && !p.inAnyClass((*peer).owesData):
		p.dismiss()
	default:
		ours := func(o *op) bool { return o != nil && o.peer.principal == p }
		if p.drainClasses(p.isSending()) && !slices.ContainsFunc(p.d.transfers.slots, ours) {
			p.disconnect()
		}
		p.d.flush()
	}
	return p.err != nil
}

// dismiss ends the connection at once. The peer is told, but only once.
func (p *peer) dismiss() {
	if p.principal.linked {
		p.disconnect()
	}
	p.fail(ErrRemoved)
}
