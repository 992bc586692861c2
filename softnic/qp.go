package softnic

import (
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/verbs"
)

type qp struct {
	e              *engine
	pd             *pd
	conn           transport.Conn
	num            verbs.QPN
	context        uint64
	sendCQ, recvCQ *cq
	recvs          *recvQueue
	shared         bool // recvs is an SRQ
	closed         bool
	connection
}

func (p *pd) CreateQP(config verbs.QPConfig) (verbs.QP, error) {
	defer p.e.enter().Leave()
	return p.e.CreateQP(p, config)
}

func (e *engine) CreateQP(p verbs.PD, config verbs.QPConfig) (verbs.QP, error) {
	own, pdErr := e.ownPD(p)
	sendCQ, sendErr := e.ownCQ(config.SendCQ, "send")
	recvCQ, recvErr := e.ownCQ(config.RecvCQ, "receive")
	maxSend, maxSendErr := depth("MaxSend", config.MaxSend)
	maxRecv, maxRecvErr := depth("MaxRecv", config.MaxRecv)
	err := errors.Join(pdErr, sendErr, recvErr, maxSendErr, maxRecvErr)
	if err != nil {
		return nil, err
	}
	q := &qp{e: e, pd: own, context: config.Context, sendCQ: sendCQ, recvCQ: recvCQ}
	q.onEvent = config.OnEvent
	if config.SRQ == nil {
		q.recvs = &recvQueue{e: e, limit: maxRecv}
	} else if q.recvs, q.shared = config.SRQ.(*recvQueue); !q.shared || q.recvs.e != e {
		return nil, foreign("shared receive queue")
	}
	if q.conn, err = e.transport.NewConn(queues{q}, maxSend); err != nil {
		return nil, err
	}
	q.num = q.conn.Num()
	return q, nil
}

// ownQP returns the queue pair if it is this device's and both are open.
func (e *engine) ownQP(q verbs.QP) (*qp, error) {
	own, ok := q.(*qp)
	switch {
	case !ok || own.e != e:
		return nil, foreign("queue pair")
	case own.closed || e.closed:
		return nil, verbs.ErrClosed
	}
	return own, nil
}

func (q *qp) Num() verbs.QPN { return q.num }

func (q *qp) Close() error {
	defer q.e.enter().Leave()
	q.e.DestroyQP(q)
	return nil
}

func (e *engine) DestroyQP(pair verbs.QP) {
	if q, err := e.ownQP(pair); err == nil {
		e.ring()
		q.conn.Close()
		q.closed = true
		q.ended(verbs.ErrClosed)
	}
}

func (q *qp) PostSend(wrs ...verbs.SendWR) error {
	defer q.e.enter().Leave()
	for i := range wrs {
		if err := q.e.PostSend(q, &wrs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) PostSend(pair verbs.QP, wr *verbs.SendWR) error {
	q, err := e.ownQP(pair)
	switch {
	case err != nil:
		return err
	case wr.Opcode > verbs.Read:
		return fmt.Errorf("%w: %v in a send queue", verbs.ErrInvalid, wr.Opcode)
	case int64(len(wr.Buf)) > verbs.MaxMessage:
		return fmt.Errorf("%w: a message of %d bytes, where the most is %d", verbs.ErrInvalid, len(wr.Buf), verbs.MaxMessage)
	}
	e.ring()
	slot, err := q.conn.PostSend()
	if err == nil {
		// Field by field, as a wide copy would have to wait for the caller's stores.
		slot.ID, slot.Buf, slot.Opcode, slot.Flags = wr.ID, wr.Buf, wr.Opcode, wr.Flags
		slot.RemoteAddr, slot.RKey = wr.RemoteAddr, wr.RKey
	}
	return err
}

func (q *qp) PostRecv(wrs ...verbs.RecvWR) error { return q.e.postRecvs(q, wrs) }

func (q *qp) postRecv(wr verbs.RecvWR) error {
	if q.shared {
		return fmt.Errorf("%w: queue pair %d takes its receives from a shared queue", verbs.ErrInvalid, q.num)
	}
	err := q.recvs.post(wr)
	if q.over != nil {
		q.e.ring()
		q.flushRecvs()
	}
	return err
}

func (q *qp) flushRecvs() {
	for !q.shared && q.recvs.wrs.Len() > 0 {
		queues{q}.Complete(q.recvs.wrs.Pop().ID, verbs.Recv, verbs.Flushed, 0)
	}
}

// queues is a queue pair as a transport sees it.
type queues struct {
	*qp
}

func (q queues) TakeRecv() (verbs.RecvWR, bool) {
	switch r := q.recvs; {
	case r.wrs.Len() > 0:
		return r.wrs.Pop(), true
	case r.supply != nil:
		return r.supply(), true
	}
	return verbs.RecvWR{}, false
}

func (q queues) Memory(key verbs.RKey, addr uint64, n int, access verbs.Access) ([]byte, bool) {
	return q.pd.memory(key, addr, n, access)
}

func (q queues) Complete(id uint64, opcode verbs.Opcode, status verbs.Status, n int) {
	to := q.sendCQ
	if opcode == verbs.Recv {
		to = q.recvCQ
	}
	c := to.add()
	c.ID, c.Context, c.Len, c.QP, c.Opcode, c.Status = id, q.context, n, q.num, opcode, status
}
