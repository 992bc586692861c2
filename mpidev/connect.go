package mpidev

import (
	"errors"
	"fmt"
	"math"
	"net/netip"

	"github.com/verbena-mpi/verbena/verbs"
)

// dial connects to the peer, unless that has begun.
func (p *peer) dial() {
	if p.qp != nil || p.err != nil || p.isSelf() {
		return
	}
	if err := p.createQP(); err != nil {
		p.cannotConnect(err)
		return
	}
	if p.isTwin() && !p.principal.connected {
		p.principal.dial()
	} else {
		p.locate(p.connect)
	}
}

func (p *peer) connect(to *route, err error) {
	if p.linked || p.err != nil {
		return
	}
	if err == nil {
		err = p.call(&p.connection, to, p.homeRail(to), p.greeting(nil))
	}
	if err != nil {
		p.cannotConnect(err)
	}
}

// cannotConnect gives up on the rank. If it is connected in another class, what that was to bring or take is lost.
func (p *peer) cannotConnect(cause error) {
	if cause = fmt.Errorf("cannot connect: %w", cause); p.principal.connected {
		p.breakOff(cause)
	} else {
		p.fail(cause)
	}
}

// askAfter finds out whether a peer is silent because it has left. One that never connected could not say so.
func (p *peer) askAfter() {
	if p.linked && !p.connected && p.err == nil && p.d.config.HasLeft != nil && !p.isGuest() {
		p.failIfLeft(func() {})
	}
}

// failIfLeft asks outside the engine whether the peer has left. The answer is void if it has connected or failed by then.
func (p *peer) failIfLeft(otherwise func()) {
	d := p.d
	d.e.Go(func() {
		left := d.config.HasLeft(p.number)
		defer d.enter().leave()
		switch {
		case p.connected || p.err != nil:
		case left:
			p.fail(ErrLeft)
		default:
			otherwise()
		}
	})
}

func (p *peer) createQP() (err error) {
	p.qp, err = p.d.e.CreateQP(p.d.pd, p.qpConfig())
	return err
}

func (p *peer) qpConfig() verbs.QPConfig {
	d := p.d
	return verbs.QPConfig{
		SendCQ: d.cq, RecvCQ: d.cq, SRQ: d.inbox.srq, Priority: p.class, Context: uint64(keyOf(p.number, p.class)), OnEvent: p.onEvent,
		MaxSend: math.MaxInt32, // credit bounds the queue
	}
}

func (d *Device) onRequest(e verbs.Engine, request verbs.ConnRequest) {
	if d.closing.drained {
		return // closing the listener refuses it, once the dialler can find out why
	}
	if err := d.accept(request); err != nil {
		_ = e.Reject(request, []byte(err.Error())) // it fails only if the request has had its answer
	}
}

// accept answers even while the device closes: if both sides dial, this may be the request that carries our last data.
func (d *Device) accept(request verbs.ConnRequest) error {
	g, err := d.parseGreeting(request.PrivateData)
	if err != nil {
		return err
	}
	p, err := d.dialler(request.From, &g)
	switch {
	case err != nil:
		return err
	case d.closing.begun && errors.Is(p.err, ErrLeft):
		return ErrLeft // it gave up dialling the peer, which cannot yet learn that from HasLeft
	case p.err != nil:
		return fmt.Errorf("rank %d has finished with %v", d.config.Self, p)
	case g.rail != noRail:
		return p.acceptRail(request, g.rail)
	}
	if err = d.answer(request, &p.connection, p.createQP, p.greeting(nil)); p.qp == nil && p.isGuest() {
		p.fail(err)
	}
	return err
}

// answer accepts a request with the connection's queue pair, which it creates unless that is dialling.
func (d *Device) answer(request verbs.ConnRequest, c *connection, create func() error, greeting []byte) (err error) {
	dialling := c.qp != nil
	if !dialling {
		err = create()
	}
	if err == nil {
		err = d.e.Accept(c.qp, request, verbs.ConnParams{PrivateData: greeting})
	}
	if err == nil {
		c.linked = true
	} else if !dialling && c.qp != nil {
		// A queue pair that nobody is connecting would keep the device from ever dialling the peer.
		d.e.DestroyQP(c.qp)
		c.qp = nil
	}
	return err
}

// dialler returns the peer that a greeting is from. Only a principal's own request can be the first from a rank.
func (d *Device) dialler(from netip.AddrPort, g *greeting) (p *peer, err error) {
	address, first := Address{from, g.service, g.incarnation}, g.class == verbs.Normal && g.rail == noRail
	switch {
	case g.number != noNumber:
		p = d.peer(g.number)
	case first:
		return d.guestAt(address, g.alias)
	default:
		p = d.guests.byAddress[address]
	}
	if !first && (p == nil || !p.linked || p.alias != g.alias) {
		return nil, ErrLeft
	}
	return p.twin(g.class), nil
}

func (p *peer) onEvent(_ verbs.Engine, event verbs.Event) {
	if p.err != nil {
		return
	}
	switch event.Kind {
	case verbs.Established:
		g, err := p.d.parseGreeting(event.PrivateData)
		if err == nil && (g.number != p.number && !p.isGuest() || g.incarnation != p.address.Incarnation) {
			if err = ErrRestarted; g.number != noNumber && !p.isGuest() {
				err = fmt.Errorf("rank %d answered at its address", g.number)
			}
		}
		if err != nil {
			p.breakOff(err)
			return
		}
		p.startPosting()
		if p.isGuest() && !p.isTwin() {
			p.arrived(g.alias)
		}
		if p.start(g.bound); !p.isTwin() {
			p.connectTwins()
		}
	default:
		p.onLoss(&p.connection, event)
	}
	p.d.closing.progress.Signal()
}

// onLoss handles the other events of any of the rank's connections.
func (p *peer) onLoss(c *connection, event verbs.Event) {
	switch p = p.principal; {
	case event.Kind == verbs.Disconnected, event.Kind == verbs.Failed && p.parting != nil:
		p.onEnd(c)
	case event.Kind == verbs.Failed:
		p.onFailure(event.Err)
	}
}

// onFailure handles a connection that broke or was never made. A peer that has left refuses one just as a dead one does.
func (p *peer) onFailure(cause error) {
	switch {
	case p.isGuest():
		p.breakOff(refusalCause(cause))
	case !p.connected && errors.Is(refusalCause(cause), ErrLeft):
		p.fail(ErrLeft)
	case p.connected || p.d.config.HasLeft == nil:
		p.breakOff(cause)
	default:
		p.failIfLeft(func() {
			p.unwitting = true
			p.condemn(cause)
		})
	}
}

func (p *peer) start(bound Credit) {
	p.connected, p.eagerLimit = true, min(maxEager, bound.Bytes/2)
	switch {
	case p.isSelf():
	case p.isLocal():
		p.eagerLimit, p.loneLimit = min(p.eagerLimit, maxLocalEager), p.eagerLimit
		p.d.alwaysEager = maxLocalEager
	case p.d.rails.count <= 1:
		p.loneLimit = bound.loneLimit()
	}
	p.credit, p.granted = bound, uint32(bound.Messages)
	p.inviteWaiting()
	p.release()
}

func (p *peer) isLocal() bool {
	info, err := p.d.e.Inspect(p.qp)
	return err == nil && info.Local
}
