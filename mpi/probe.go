package mpi

import (
	"fmt"

	"github.com/verbena-mpi/verbena/internal/watch"
	"github.com/verbena-mpi/verbena/mpidev"
)

// An Envelope describes a message that has not been received: its Source, its Tag and its length in Bytes.
type Envelope = mpidev.Envelope

// Count returns how many elements of type T a message holds, or [ErrMismatch] if it cannot be received as such.
func Count[T any](v Envelope) (int, error) {
	e := elementOf((*T)(nil))
	if e.err != nil {
		return 0, e.err
	}
	return v.Count(e.Type)
}

// Probe waits for a message that a receive from source with the tag would match, and leaves it to be received. Where several
// goroutines receive, another may take it first: they use [Comm.Mprobe].
func (c *Comm) Probe(source, tag int) (Envelope, error) {
	if c == nil {
		return Envelope{}, mpidev.ErrNoContext
	}
	if c.isTimed() {
		defer c.calls.End(c.calls.Begin(watch.Other, "Probe", 0, source, tag))
	}
	return c.context.Probe(c.waitContext(), source, tag)
}

// Iprobe is Probe if there is such a message. Otherwise found is false; repeated calls find any message that has been sent.
func (c *Comm) Iprobe(source, tag int) (v Envelope, found bool, err error) {
	if c == nil {
		return Envelope{}, false, mpidev.ErrNoContext
	}
	if c.isTimed() {
		defer c.calls.End(c.calls.Begin(watch.Poll, "Iprobe", 0, source, tag))
	}
	return c.context.Iprobe(source, tag)
}

// A Message has been matched by a probe, and only [Mrecv] or [Imrecv] can receive it. Its sender may be waiting for that.
type Message struct {
	Envelope
	m *mpidev.Message
	c *Comm
}

// Mprobe is Probe, but keeps the message from any other receive or probe.
func (c *Comm) Mprobe(source, tag int) (*Message, error) {
	if c == nil {
		return nil, mpidev.ErrNoContext
	}
	if err := c.expired(); err != nil {
		return nil, err
	}
	if c.isTimed() {
		defer c.calls.End(c.calls.Begin(watch.Other, "Mprobe", 0, source, tag))
	}
	return c.message(c.context.Mprobe(c.waitContext(), source, tag))
}

// Improbe is to Mprobe as Iprobe is to Probe. It returns nil if there is no message.
// For one that is waiting at its sender, past the limit on unexpected messages, it needs an answer from that rank's NIC.
func (c *Comm) Improbe(source, tag int) (*Message, error) {
	if c == nil {
		return nil, mpidev.ErrNoContext
	}
	if c.isTimed() {
		defer c.calls.End(c.calls.Begin(watch.Poll, "Improbe", 0, source, tag))
	}
	return c.message(c.context.Improbe(source, tag))
}

func (c *Comm) message(m *mpidev.Message, err error) (*Message, error) {
	if m == nil {
		return nil, err
	}
	return &Message{m.Envelope, m, c}, nil
}

// Mrecv receives a matched message, as [Recv] would have.
func Mrecv[T any](m *Message, buf []T) (Status, error) {
	if m == nil {
		return Status{}, fmt.Errorf("%w: the message is nil, as from a probe that found none", ErrInvalid)
	}
	return Imrecv(m, buf).Wait()
}

// Imrecv starts an [Mrecv].
func Imrecv[T any](m *Message, buf []T) Request { return Contiguous(buf).Imrecv(m) }

// RecvNew receives a message of unknown length into a new slice.
func RecvNew[T any](c *Comm, source, tag int) ([]T, Status, error) {
	if err := c.refuses(elementOf((*T)(nil))); err != nil {
		return nil, Status{}, err
	}
	m, err := c.Mprobe(source, tag)
	if err != nil {
		return nil, Status{}, err
	}
	// A message of the wrong type is still received, so that its sender can go on.
	n, err := Count[T](m.Envelope)
	if err != nil {
		status, _ := Mrecv(m, []T(nil))
		return nil, status, err
	}
	buf := make([]T, n)
	status, err := Mrecv(m, buf)
	if err != nil {
		return nil, status, fmt.Errorf("receiving %d bytes: %w", m.Bytes, err)
	}
	return buf, status, nil
}
