package cache

import (
	"context"
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

// A port is the queue pairs of a client or a server: one for datagrams, and its connections.
type port struct {
	device    verbs.Device
	engine    verbs.Engine
	cq        verbs.CQ
	ud        *cm.Conn
	datagrams *channel
	channels  map[verbs.QPN]*channel // until they are destroyed
	changed   verbs.Cond
	closed    bool

	// The engine copies what is posted, so these spare each message its allocations.
	scratch [maxDatagram]byte
	sendWR  verbs.SendWR
	recvWR  verbs.RecvWR
	to      verbs.AH
}

// open makes the queue pair for datagrams, which takes so many at once.
func (p *port) open(device verbs.Device, depth int, onMessage func(*message, verbs.AH)) (err error) {
	limits := device.Limits()
	if !limits.Features.Has(verbs.HasUD) || min(limits.MaxDatagram, int64(limits.MaxInline)) < maxDatagram {
		return fmt.Errorf("the device has no datagrams of %d bytes: %w", maxDatagram, errors.ErrUnsupported)
	}
	p.device, p.channels = device, map[verbs.QPN]*channel{}
	if p.cq, err = device.CreateCQ(verbs.CQConfig{Handler: p.complete}); err != nil {
		return err
	}
	if p.ud, err = cm.Open(device, cm.Config{QP: verbs.QPConfig{Type: verbs.UD, SendCQ: p.cq, RecvCQ: p.cq}}); err != nil {
		return errors.Join(err, p.cq.Close())
	}
	p.engine = device.Enter()
	defer p.engine.Leave()
	p.datagrams = &channel{port: p, qp: p.ud.QP, skip: limits.DatagramHeader, room: maxDatagram, onMessage: onMessage}
	p.datagrams.start(depth)
	return nil
}

// newConnection returns a channel for the caller to connect.
func (p *port) newConnection(onMessage func(*message, verbs.AH), onEnd func()) (_ *channel, err error) {
	c := &channel{port: p, room: maxInline, onMessage: onMessage, onEnd: onEnd}
	if c.qp, err = p.engine.CreateQP(p.ud.PD, verbs.QPConfig{SendCQ: p.cq, RecvCQ: p.cq, OnEvent: c.onEvent}); err != nil {
		return nil, err
	}
	if err := p.engine.ModifyQP(c.qp, verbs.QPAttr{State: verbs.Init}); err != nil {
		p.engine.DestroyQP(c.qp)
		return nil, err
	}
	c.start(2) // a call's one message, and a drain
	return c, nil
}

func (p *port) complete(_ verbs.Engine, completion *verbs.Completion) {
	if c := p.channels[completion.QP]; c != nil && !c.ended {
		c.complete(completion)
	}
}

func (p *port) await(ctx context.Context, done func() bool) error {
	return verbs.Await(ctx, p.device, p.engine, &p.changed, done)
}

// close runs stop inside the engine, which must end the connections. It frees the rest when their peers have been told.
func (p *port) close(stop func()) error {
	p.device.Enter()
	if p.closed {
		p.engine.Leave()
		return nil
	}
	p.closed, p.datagrams.ended = true, true
	stop()
	p.changed.Signal()
	err := p.await(context.Background(), func() bool { return len(p.channels) == 1 })
	if p.engine.Leave(); err != nil {
		return err
	}
	return errors.Join(p.ud.Close(), p.cq.Close())
}
