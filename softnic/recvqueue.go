package softnic

import (
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/verbs"
)

// A recvQueue is a shared receive queue, or a queue pair's own.
type recvQueue struct {
	e      *engine
	wrs    fifo.Queue[verbs.RecvWR]
	limit  int
	supply func() verbs.RecvWR
}

func depth(what string, configured int) (int, error) {
	switch {
	case configured < 0:
		return 0, fmt.Errorf("%w: %s is %d", verbs.ErrInvalid, what, configured)
	case configured == 0:
		return verbs.DefaultDepth, nil
	}
	return configured, nil
}

func (p *pd) CreateSRQ(config verbs.SRQConfig) (verbs.SRQ, error) {
	defer p.e.enter().Leave()
	_, pdErr := p.e.ownPD(p)
	limit, err := depth("MaxRecv", config.MaxRecv)
	if err = errors.Join(pdErr, err); err != nil {
		return nil, err
	}
	return &recvQueue{e: p.e, limit: limit, supply: config.Supply}, nil
}

func (r *recvQueue) PostRecv(wrs ...verbs.RecvWR) error { return r.e.postRecvs(r, wrs) }

func (e *engine) postRecvs(to verbs.RecvQueue, wrs []verbs.RecvWR) error {
	defer e.enter().Leave()
	for _, wr := range wrs {
		if err := e.PostRecv(to, wr); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) PostRecv(to verbs.RecvQueue, wr verbs.RecvWR) error {
	if e.closed {
		return verbs.ErrClosed
	}
	if shared, ok := to.(*recvQueue); ok && shared.e == e {
		return shared.post(wr)
	}
	pair, _ := to.(verbs.QP)
	q, err := e.ownQP(pair)
	if err != nil {
		return err
	}
	return q.postRecv(wr)
}

func (r *recvQueue) post(wr verbs.RecvWR) error {
	if r.wrs.Len() >= r.limit {
		return fmt.Errorf("%w: %d receives are posted", verbs.ErrQueueFull, r.limit)
	}
	r.wrs.Push(wr)
	return nil
}
