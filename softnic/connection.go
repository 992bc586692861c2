package softnic

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/verbs"
)

var errDisconnected = errors.New("softnic: disconnected")

// A connection is what a queue pair knows of its peer.
type connection struct {
	onEvent     func(verbs.Engine, verbs.Event)
	established bool
	peerData    []byte
	over        error // why it ended
	changed     verbs.Cond
}

func checkPrivateData(data []byte) error {
	if len(data) > verbs.MaxPrivateData {
		return fmt.Errorf("%w: %d bytes of private data, where the most is %d", verbs.ErrInvalid, len(data), verbs.MaxPrivateData)
	}
	return nil
}

func (q *qp) Connect(ctx context.Context, to netip.AddrPort, params verbs.ConnParams) ([]byte, error) {
	e := q.e
	defer e.enter().Leave()
	if err := e.Connect(q, to, params); err != nil {
		return nil, err
	}
	if err := verbs.Await(ctx, device{e}, e, &q.changed, func() bool { return q.established || q.over != nil }); err != nil {
		e.Disconnect(q)
		return nil, err
	}
	if !q.established {
		return nil, q.over
	}
	return q.peerData, nil
}

func (e *engine) Connect(pair verbs.QP, to netip.AddrPort, params verbs.ConnParams) error {
	q, err := e.ownQP(pair)
	if err = errors.Join(err, checkPrivateData(params.PrivateData)); err != nil {
		return err
	}
	e.ring()
	return q.conn.Connect(to, params)
}

func (q *qp) Disconnect(ctx context.Context) error {
	e := q.e
	defer e.enter().Leave()
	e.Disconnect(q)
	return verbs.Await(ctx, device{e}, e, &q.changed, func() bool { return q.over != nil })
}

func (e *engine) Disconnect(pair verbs.QP) {
	if q, err := e.ownQP(pair); err == nil {
		e.ring()
		q.conn.Disconnect()
	}
}

func (q queues) Notify(event verbs.Event) {
	switch event.Kind {
	case verbs.Established:
		q.established, q.peerData = true, event.PrivateData
		q.changed.Signal()
	case verbs.Disconnected:
		q.ended(errDisconnected)
	case verbs.Failed:
		q.ended(event.Err)
	}
	if q.onEvent != nil {
		q.e.notices.Push(notice{event: func() { q.onEvent(q.e, event) }})
	}
}

func (q *qp) ended(why error) {
	q.over = why
	q.flushRecvs()
	q.changed.Signal()
}
