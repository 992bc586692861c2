package cache

import (
	"slices"

	"github.com/verbena-mpi/verbena/verbs"
)

// A channel carries messages on a queue pair. On a connection, it lends a value that is too long to send, and reads one that
// was lent before it delivers the message. Whatever goes wrong there ends the connection, and the client tries again.
type channel struct {
	port       *port
	qp         verbs.QP
	skip, room int // a receive's bytes before the message, and for it
	buffers    []byte

	// onMessage may keep the value, and nothing else.
	onMessage func(m *message, from verbs.AH)
	onEnd     func() // nil for datagrams

	established, ended bool
	heard              uint64 // bytes, at the last call of silent
	lent               verbs.MR
	received, reading  message
}

func (c *channel) start(depth int) {
	c.port.channels[c.qp.Num()] = c
	c.buffers = make([]byte, depth*(c.skip+c.room))
	for i := range uint64(depth) {
		c.post(i)
	}
}

func (c *channel) buffer(i uint64) []byte { return c.buffers[int(i)*(c.skip+c.room):][:c.skip+c.room] }

func (c *channel) post(i uint64) {
	p := c.port
	p.recvWR = verbs.RecvWR{ID: i, Buf: c.buffer(i)}
	c.check(p.engine.PostRecv(c.qp, &p.recvWR))
}

// send sends a message, to the given peer if it is a datagram. A long value is lent until reclaim.
func (c *channel) send(m message, to verbs.AH) {
	p := c.port
	if m.len() > c.room {
		region, err := p.engine.RegisterMR(p.ud.PD, m.value, verbs.RemoteRead)
		if c.check(err); err != nil {
			return
		}
		c.reclaim()
		c.lent, m.rkey, m.size, m.value = region, region.RKey(), len(m.value), nil
	}
	wr := &p.sendWR
	p.to, *wr = to, verbs.SendWR{To: &p.to, Flags: verbs.Unsignalled}
	if m.len() <= len(p.scratch) {
		wr.Buf, wr.Flags = m.append(p.scratch[:0]), wr.Flags|verbs.Inline
	} else {
		wr.Buf = m.append(make([]byte, 0, m.len()))
	}
	c.check(p.engine.PostSend(c.qp, wr))
}

// reclaim ends the loan of a value. No peer touches it after that.
func (c *channel) reclaim() {
	if c.lent != nil {
		c.port.engine.DeregisterMR(c.lent)
		c.lent = nil
	}
}

func (c *channel) complete(completion *verbs.Completion) {
	switch {
	case completion.Opcode == verbs.Recv && completion.Status != verbs.Flushed:
		if completion.Status == verbs.Success {
			c.receive(c.buffer(completion.ID)[c.skip:completion.Len], completion.From)
		}
		c.post(completion.ID)
	case completion.Opcode == verbs.Read && completion.Status == verbs.Success:
		c.onMessage(&c.reading, verbs.AH{})
		c.reading = message{}
	}
}

func (c *channel) receive(b []byte, from verbs.AH) {
	m, ok := parse(b)
	switch {
	case !ok, m.rkey != 0 && (c == c.port.datagrams || c.reading.kind != none):
		c.hangUp()
	case m.rkey == 0:
		m.value = slices.Clone(m.value)
		c.received = m
		c.onMessage(&c.received, from)
		c.received.value = nil
	default:
		// Grow, unlike make, shows in the capacity what the allocator has really spent.
		m.key, m.value = slices.Clone(m.key), slices.Grow([]byte(nil), m.size)[:m.size]
		c.reading = m
		c.check(c.port.engine.PostSend(c.qp, &verbs.SendWR{Opcode: verbs.Read, Buf: m.value, RKey: m.rkey}))
	}
}

// silent reports whether no packet has come since it was last called. An idle queue pair does not notice its peer's death.
func (c *channel) silent() bool {
	before, counters := c.heard, c.port.engine.Counters(c.qp)
	c.heard = counters.BytesReceived + counters.SharedBytesReceived
	return c.heard == before
}

func (c *channel) onEvent(e verbs.Engine, event verbs.Event) {
	switch event.Kind {
	case verbs.Established:
		c.established = true
	case verbs.Failed:
		c.hangUp()
	case verbs.Disconnected:
		c.hangUp()
		e.DestroyQP(c.qp)
		delete(c.port.channels, c.qp.Num())
	}
	c.port.changed.Signal()
}

func (c *channel) check(err error) {
	if err != nil {
		c.hangUp()
	}
}

// hangUp ends a connection. On datagrams a failure is only one more loss.
func (c *channel) hangUp() {
	if c == c.port.datagrams || c.ended {
		return
	}
	c.ended = true
	c.reclaim()
	c.port.engine.Disconnect(c.qp)
	c.onEnd()
}
