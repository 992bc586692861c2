package softnic

import (
	"context"
	"fmt"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/verbs"
)

type cq struct {
	e       *engine
	handler func(verbs.Engine, *verbs.Completion)
	entries fifo.Queue[verbs.Completion]
	added   verbs.Cond
}

func (d device) CreateCQ(config verbs.CQConfig) (verbs.CQ, error) {
	defer d.e.enter().Leave()
	if d.e.closed {
		return nil, verbs.ErrClosed
	}
	return &cq{e: d.e, handler: config.Handler}, nil
}

func (e *engine) ownCQ(c verbs.CQ, role string) (*cq, error) {
	if own, ok := c.(*cq); ok && own.e == e {
		return own, nil
	}
	return nil, foreign(role + " completion queue")
}

func (c *cq) Poll(dst []verbs.Completion) int {
	defer c.e.enter().Leave()
	if c.entries.Len() == 0 {
		c.e.Poll()
	}
	return c.take(dst)
}

func (c *cq) Wait(ctx context.Context, dst []verbs.Completion) (int, error) {
	switch {
	case len(dst) == 0:
		return 0, fmt.Errorf("%w: no room for a completion", verbs.ErrInvalid)
	case c.handler != nil:
		return 0, fmt.Errorf("%w: the completion queue has a handler, so it stays empty", verbs.ErrInvalid)
	}
	defer c.e.enter().Leave()
	err := verbs.Await(ctx, device{c.e}, c.e, &c.added, func() bool { return c.entries.Len() > 0 })
	return c.take(dst), err
}

func (c *cq) take(dst []verbs.Completion) int {
	n := min(len(dst), c.entries.Len())
	for i := range n {
		dst[i] = c.entries.Pop()
	}
	return n
}

// A notice is a completion or an event on its way to a handler. Handlers run only between packets, where the transport
// can bear whatever they do.
type notice struct {
	cq         *cq // nil for an event
	completion verbs.Completion
	event      func()
}

// add returns a new completion, for the caller to fill in.
func (c *cq) add() *verbs.Completion {
	if c.handler == nil {
		c.added.Signal()
		return c.entries.Add()
	}
	n := c.e.notices.Add()
	n.cq = c
	return &n.completion
}

func (e *engine) dispatch() {
	if e.notices.Len() > 0 {
		e.runHandlers()
	}
}

func (e *engine) runHandlers() {
	for ; e.notices.Len() > 0; e.notices.Drop() {
		if n := e.notices.At(0); n.cq != nil {
			n.cq.handler(e, &n.completion)
		} else {
			n.event()
		}
	}
}
