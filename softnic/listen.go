package softnic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/verbena-mpi/verbena/verbs"
)

type listener struct {
	e       *engine
	service uint16
	handler func(verbs.Engine, verbs.ConnRequest)
}

func (d device) Listen(service uint16, handler func(verbs.Engine, verbs.ConnRequest)) (io.Closer, error) {
	e := d.e
	defer e.enter().Leave()
	switch {
	case e.closed:
		return nil, verbs.ErrClosed
	case handler == nil:
		return nil, fmt.Errorf("%w: the listener has no handler", verbs.ErrInvalid)
	case e.listeners[service] != nil:
		return nil, fmt.Errorf("%w: service %d has a listener", verbs.ErrBusy, service)
	}
	if err := e.transport.CanListen(); err != nil {
		return nil, err
	}
	e.listeners[service] = &listener{e, service, handler}
	return e.listeners[service], nil
}

func (l *listener) Close() error {
	e := l.e
	defer e.enter().Leave()
	if e.listeners[l.service] == l && !e.closed {
		delete(e.listeners, l.service)
		e.ring()
		e.transport.Unlisten(l.service)
	}
	return nil
}

func (d device) Reject(request verbs.ConnRequest, privateData []byte) error {
	defer d.e.enter().Leave()
	return d.e.Reject(request, privateData)
}

func (e *engine) Reject(request verbs.ConnRequest, privateData []byte) error {
	if e.closed {
		return verbs.ErrClosed
	}
	e.ring()
	return e.transport.Reject(request.ID, privateData[:min(len(privateData), e.hub.Limits.RejectData)])
}

func (d device) Lookup(ctx context.Context, to netip.AddrPort, service uint16, privateData []byte) (verbs.AH, []byte, error) {
	e := d.e
	defer e.enter().Leave()
	var (
		found    verbs.AH
		peerData []byte
		outcome  error
		done     bool
		changed  verbs.Cond
	)
	cancel, err := e.Lookup(to, service, privateData, func(ah verbs.AH, data []byte, err error) {
		found, peerData, outcome, done = ah, data, err, true
		changed.Signal()
	})
	if err != nil {
		return verbs.AH{}, nil, err
	}
	defer cancel()
	if err := verbs.Await(ctx, d, e, &changed, func() bool { return done }); err != nil {
		return verbs.AH{}, nil, err
	}
	return found, peerData, outcome
}

func (e *engine) Lookup(to netip.AddrPort, service uint16, privateData []byte, done func(verbs.AH, []byte, error)) (func(), error) {
	if e.closed {
		return nil, verbs.ErrClosed
	}
	to, err := e.hub.Peer(to)
	if err = errors.Join(err, e.checkType(verbs.UD), checkPrivateData(privateData, e.hub.Limits.LookupData)); err != nil {
		return nil, err
	}
	var release func() // the transport's, which must run exactly once
	cancel := func() {
		if release != nil {
			release()
			release = nil
		}
	}
	e.ring()
	release = e.transport.Lookup(to, service, privateData, func(ah verbs.AH, data []byte, err error) {
		e.Defer(verbs.JobFunc(func() {
			if release != nil {
				cancel()
				done(ah, data, err)
			}
		}))
	})
	return cancel, nil
}
