package mpi

import (
	"fmt"

	"github.com/verbena-mpi/verbena/internal/watch"
	"github.com/verbena-mpi/verbena/mpidev"
)

// A PersistentMessage is a send or a receive with its buffer, to be started any number of times. It holds nothing that needs
// closing.
type PersistentMessage struct {
	start func() mpidev.Request
}

// SendInit makes a persistent [Send].
func SendInit[T any](c *Comm, buf []T, dest, tag int) (*PersistentMessage, error) {
	return Contiguous(buf).SendInit(c, dest, tag)
}

// SsendInit makes a persistent [Ssend].
func SsendInit[T any](c *Comm, buf []T, dest, tag int) (*PersistentMessage, error) {
	return Contiguous(buf).SsendInit(c, dest, tag)
}

// BsendInit makes a persistent [Bsend], whose requests have ended as soon as they start.
func BsendInit[T any](c *Comm, buf []T, dest, tag int) (*PersistentMessage, error) {
	return Contiguous(buf).BsendInit(c, dest, tag)
}

// RecvInit makes a persistent [Recv].
func RecvInit[T any](c *Comm, buf []T, source, tag int) (*PersistentMessage, error) {
	return Contiguous(buf).RecvInit(c, source, tag)
}

// SendInit makes a persistent Send.
func (v View[T]) SendInit(c *Comm, dest, tag int) (*PersistentMessage, error) {
	return v.persist(c, watch.Send, func(data mpidev.Data) (*mpidev.Persistent, error) {
		return c.context.SendInit(data, dest, tag, mpidev.Standard)
	})
}

// SsendInit makes a persistent Ssend.
func (v View[T]) SsendInit(c *Comm, dest, tag int) (*PersistentMessage, error) {
	return v.persist(c, watch.Send, func(data mpidev.Data) (*mpidev.Persistent, error) {
		return c.context.SendInit(data, dest, tag, mpidev.Synchronous)
	})
}

// BsendInit makes a persistent Bsend.
func (v View[T]) BsendInit(c *Comm, dest, tag int) (*PersistentMessage, error) {
	if _, err := v.SendInit(c, dest, tag); err != nil { // it has the same arguments
		return nil, err
	}
	return &PersistentMessage{func() mpidev.Request { return c.failed(v.Bsend(c, dest, tag)).r }}, nil
}

// RecvInit makes a persistent Recv.
func (v View[T]) RecvInit(c *Comm, source, tag int) (*PersistentMessage, error) {
	return v.persist(c, watch.Receive, func(data mpidev.Data) (*mpidev.Persistent, error) {
		return c.context.RecvInit(data, source, tag)
	})
}

func (v View[T]) persist(c *Comm, class watch.Class, init func(mpidev.Data) (*mpidev.Persistent, error)) (*PersistentMessage, error) {
	data, err := v.data(c)
	if err != nil {
		return nil, err
	}
	p, err := init(data)
	if err != nil {
		return nil, fmt.Errorf("making a persistent request: %w", err)
	}
	return &PersistentMessage{v.timedStart(c, class, p.Start)}, nil
}

// Start sends what the buffer holds now, or receives into it. It is an error while the last start has not ended.
func (p *PersistentMessage) Start() Request {
	if p == nil || p.start == nil {
		return Request{mpidev.Unstarted}
	}
	return Request{p.start()}
}

// A Starter is anything persistent: a message, a partitioned one or a collective.
type Starter interface {
	Start() Request
}

// StartAll starts each in turn, and appends their requests to a slice, which may be nil.
func StartAll[S Starter](requests []Request, starters ...S) []Request {
	for _, s := range starters {
		requests = append(requests, s.Start())
	}
	return requests
}
