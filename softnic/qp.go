package softnic

import (
	"errors"
	"fmt"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/verbs"
)

type qp struct {
	object
	conn transport.Conn
	queue.Pair

	pd         *pd
	events     eventSource
	connection *connection
}

func (p *pd) CreateQP(config verbs.QPConfig) (verbs.QP, error) {
	defer p.e.enter().Leave()
	return p.e.CreateQP(p, config)
}

func (e *engine) CreateQP(domain verbs.PD, config verbs.QPConfig) (verbs.QP, error) {
	p, pdErr := e.ownPD(domain)
	sendCQ, sendErr := own[*cq](e, config.SendCQ, "send completion queue")
	recvCQ, recvErr := own[*cq](e, config.RecvCQ, "receive completion queue")
	maxSend, maxSendErr := orDefault("MaxSend", config.MaxSend, verbs.DefaultDepth)
	maxRecv, maxRecvErr := orDefault("MaxRecv", config.MaxRecv, verbs.DefaultDepth)
	timeout, err := orDefault("MessageTimeout", config.MessageTimeout, verbs.DefaultMessageTimeout)
	if err = errors.Join(err, pdErr, sendErr, recvErr, maxSendErr, maxRecvErr, e.checkType(config.Type), checkPriority(config.Priority)); err != nil {
		return nil, err
	}
	q := &qp{
		object: object{e: e}, pd: p,
		events: eventSource{handler: config.OnEvent}, connection: new(connection),
	}
	q.Init(&e.hub, queue.PairConfig{
		Type: config.Type, Priority: config.Priority, Context: config.Context, MaxSend: maxSend, MessageTimeout: timeout,
		Recvs: &queue.Recvs{Max: maxRecv}, SendCQ: &sendCQ.Completions, RecvCQ: &recvCQ.Completions, Domain: p.domain, Owner: q,
		Managed: [...]bool{verbs.Sends: config.ManagedSends, verbs.Recvs: config.ManagedRecvs},
	})
	if config.SRQ != nil {
		if config.ManagedRecvs {
			return nil, fmt.Errorf("%w: a shared receive queue cannot be managed", verbs.ErrInvalid)
		}
		shared, err := own[*srq](e, config.SRQ, "shared receive queue")
		if err != nil {
			return nil, err
		}
		q.Recvs, q.Shared = &shared.recvs, true
	}
	if config.Sibling != nil {
		sibling, err := own[*qp](e, config.Sibling, "sibling")
		if err != nil {
			return nil, err
		}
		if sibling.pd != p {
			return nil, fmt.Errorf("%w: the sibling is of another protection domain", verbs.ErrInvalid)
		}
		q.Windows.Sibling = &sibling.Windows
	}
	if q.conn, err = e.transport.NewConn(&q.Pair, config.Num); err != nil {
		return nil, err
	}
	q.countAsUser(1)
	return q, nil
}

// countAsUser keeps open the objects that the queue pair needs, or with -1 lets them close.
func (q *qp) countAsUser(n int) {
	q.pd.users += n
	q.SendCQ.Users += n
	q.RecvCQ.Users += n
	q.Recvs.Users += n
}

func (e *engine) checkType(t verbs.QPType) error {
	switch t {
	case verbs.RC:
		return nil
	case verbs.UC:
		return e.require(verbs.HasUC, "UC")
	case verbs.UD:
		return e.require(verbs.HasUD, "UD")
	case verbs.RD:
		return e.require(verbs.HasRD, "RD")
	}
	return fmt.Errorf("%w: queue pairs have no %v", verbs.ErrInvalid, t)
}

func checkPriority(p verbs.Priority) error {
	if !p.Valid() {
		return fmt.Errorf("%w: the priority is %d, and must be Low, Normal or High", verbs.ErrInvalid, p)
	}
	return nil
}

func (e *engine) require(feature verbs.Features, what string) error {
	if !e.hub.Limits.Features.Has(feature) {
		return fmt.Errorf("softnic: %s on this wire: %w", what, errors.ErrUnsupported)
	}
	return nil
}

func (e *engine) ownQP(pair verbs.QP) (*qp, error) { return own[*qp](e, pair, "queue pair") }

// owns reports whether ownQP would succeed, quickly enough for posting.
func (e *engine) owns(q *qp) bool { return q.e == e && !q.gone() }

func (q *qp) Num() verbs.QPN { return q.Pair.Num }

func (q *qp) Counters() verbs.Counters {
	defer q.e.enter().Leave()
	return q.e.Counters(q)
}

func (e *engine) Counters(pair verbs.QP) verbs.Counters {
	if q, ok := pair.(*qp); ok && q.e == e {
		return q.Pair.Counters
	}
	return verbs.Counters{}
}

func (q *qp) RoundTrip() time.Duration {
	defer q.e.enter().Leave()
	return transport.RoundTrip(q.conn)
}

func (q *qp) Notify(event verbs.Event) {
	if event.QP = q; !q.closed {
		q.connection.note(event)
		q.e.report(&q.events, event)
	}
}

func (q *qp) Close() error {
	defer q.e.enter().Leave()
	q.e.DestroyQP(q)
	return nil
}

func (e *engine) DestroyQP(pair verbs.QP) {
	q, err := e.ownQP(pair)
	if err != nil {
		return
	}
	q.closed = true
	q.connection.abandon(verbs.ErrClosed)
	q.move(verbs.Error)
	q.conn.Close()
	q.Domain.CloseWindows(&q.Windows)
	e.events.forget(&q.events)
	q.countAsUser(-1)
	if q.Type == verbs.UD {
		e.rewatch()
	}
}
