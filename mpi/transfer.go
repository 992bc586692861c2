package mpi

import (
	"cmp"

	"github.com/verbena-mpi/verbena/internal/watch"
	"github.com/verbena-mpi/verbena/mpidev"
)

// These are the point-to-point calls for a [View]. Those for a slice are the same, on the view of all of it.

// Send is [Send] of the view.
func (v View[T]) Send(c *Comm, dest, tag int) error { return v.send(c, dest, tag, mpidev.Standard) }

// Ssend is [Ssend] of the view.
func (v View[T]) Ssend(c *Comm, dest, tag int) error { return v.send(c, dest, tag, mpidev.Synchronous) }

// Bsend is [Bsend] of the view.
func (v View[T]) Bsend(c *Comm, dest, tag int) error {
	if err := v.Err(); err != nil { // a mere shape may be longer than memory
		return err
	}
	packed := make([]T, v.Len())
	v.layout.Pack(bytesOf(packed), bytesOf(v.buf), 0)
	return Isend(c, packed, dest, tag).Free()
}

// Isend starts a Send.
func (v View[T]) Isend(c *Comm, dest, tag int) Request {
	return v.startSend(c, dest, tag, mpidev.Standard)
}

// Issend starts an Ssend.
func (v View[T]) Issend(c *Comm, dest, tag int) Request {
	return v.startSend(c, dest, tag, mpidev.Synchronous)
}

func (v View[T]) startSend(c *Comm, dest, tag int, mode mpidev.Mode) Request {
	if c.isTimed() {
		defer c.calls.End(v.begin(c, watch.Send, sendNames[mode].immediate, dest, tag))
	}
	return v.isend(c, dest, tag, mode)
}

func (v View[T]) send(c *Comm, dest, tag int, mode mpidev.Mode) error {
	if c.isTimed() {
		defer c.calls.End(v.begin(c, watch.Send, sendNames[mode].blocking, dest, tag))
	}
	err := c.expired()
	if err == nil {
		_, err = c.block(v.isend(c, dest, tag, mode))
	}
	return err
}

func (v View[T]) isend(c *Comm, dest, tag int, mode mpidev.Mode) Request {
	data, err := v.data(c)
	if err != nil {
		return c.failed(err)
	}
	return Request{c.context.StartSend(data, dest, tag, mode)}
}

// Recv is [Recv] into the view.
func (v View[T]) Recv(c *Comm, source, tag int) (Status, error) {
	if err := c.expired(); err != nil {
		return Status{}, err
	}
	if !c.isTimed() {
		return c.block(v.irecv(c, source, tag))
	}
	span := c.calls.Begin(watch.Receive, "Recv", 0, source, tag)
	status, err := c.block(v.irecv(c, source, tag))
	c.endRecv(span, status, elementOf((*T)(nil)).Size, err)
	return status, err
}

// Irecv starts a Recv.
func (v View[T]) Irecv(c *Comm, source, tag int) Request {
	if c.isTimed() {
		defer c.calls.End(v.begin(c, watch.Receive, "Irecv", source, tag))
	}
	return v.irecv(c, source, tag)
}

func (v View[T]) irecv(c *Comm, source, tag int) Request {
	data, err := v.data(c)
	if err != nil {
		return c.failed(err)
	}
	return Request{c.context.StartRecv(data, source, tag)}
}

// Imrecv is [Imrecv] into the view.
func (v View[T]) Imrecv(m *Message) Request {
	if m == nil || m.m == nil {
		return Request{mpidev.Unstarted}
	}
	if c := m.c; c.isTimed() {
		defer c.calls.End(c.calls.Begin(watch.Receive, "Imrecv", m.Bytes, m.Source, m.Tag))
	}
	data, err := v.data(m.c)
	if err != nil {
		return m.c.failed(err)
	}
	return Request{m.m.StartRecv(data)}
}

// Sendrecv is [Sendrecv] into the view. The two may be views of one slice. If they are different views, they must have no
// element in common.
func (v View[T]) Sendrecv(c *Comm, source, recvTag int, src View[T], dest, sendTag int) (Status, error) {
	if err := c.expired(); err != nil {
		return Status{}, err
	}
	if c.isTimed() {
		defer c.calls.End(src.begin(c, watch.Send, "Sendrecv", dest, sendTag))
	}
	return c.block(v.isendrecv(c, source, recvTag, src, dest, sendTag))
}

// Isendrecv starts a Sendrecv.
func (v View[T]) Isendrecv(c *Comm, source, recvTag int, src View[T], dest, sendTag int) Request {
	if c.isTimed() {
		defer c.calls.End(src.begin(c, watch.Send, "Isendrecv", dest, sendTag))
	}
	return v.isendrecv(c, source, recvTag, src, dest, sendTag)
}

func (v View[T]) isendrecv(c *Comm, source, recvTag int, src View[T], dest, sendTag int) Request {
	in, errIn := v.data(c)
	out, errOut := src.data(c)
	if err := cmp.Or(errIn, errOut); err != nil {
		return c.failed(err)
	}
	// Plain slices that overlap in any way are easily told, and a copy makes them safe.
	replace := in.Layout == nil && out.Layout == nil && in.Buf.Overlaps(out.Buf) || same(in.Buf, out.Buf) && in.Layout.Equal(out.Layout)
	return Request{c.context.Sendrecv(out, dest, sendTag, in, source, recvTag, replace)}
}
