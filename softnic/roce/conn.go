package roce

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

type state uint8

const (
	idle      state = iota
	dialling        // REQ sent
	accepting       // REP sent
	established
	disconnecting // DREQ sent
	ended
)

// A conn is one end of a reliable connection. As requester it sends its own requests; as responder it serves the peer's.
type conn struct {
	port  *port
	qp    transport.QP
	num   uint32
	state state

	peer     netip.AddrPort
	peerQP   uint32
	timer    *timer.Timer
	timerRan bool
	unread   unreadAck
	queued   bool // in the port's ready queue
	blocked  bool // counted in the port's

	path
	requester
	responder
	handshake
}

func (p *port) NewConn(qp transport.QP, maxSend int) (transport.Conn, error) {
	c := &conn{port: p, qp: qp, requester: requester{maxSend: maxSend}}
	var ok bool
	if c.num, ok = p.conns.Add(c); !ok {
		return nil, errors.New("roce: no queue-pair number is free")
	}
	c.timer = p.core.NewTimer(verbs.JobFunc(c.onTimer))
	c.prepare()
	return c, nil
}

func (c *conn) Num() verbs.QPN { return verbs.QPN(c.num) }

func (c *conn) Close() {
	c.halt()
	c.state = ended
	c.responses = responses{}
	c.timer.Stop()
	c.port.cm.forget(c)
	c.port.conns.Remove(c.num)
}

// wake gives the connection a turn at sending.
func (c *conn) wake() {
	if !c.queued {
		c.queued = true
		c.port.ready.Push(c)
	}
}

func (c *conn) receive(now time.Duration, packet *wire.Packet, datagram []byte) {
	if c.state == accepting {
		// The RTU was lost, but only a peer that got our REP knows this queue pair's number.
		c.establish(c.peerData)
	}
	if c.state != established {
		if c.fatal != 0 && c.state == ended && packet.AckReq {
			c.repeatFatal()
		}
		return
	}
	c.port.settle()
	switch {
	case packet.Opcode == wire.Acknowledge:
		c.onAck(now, packet)
	case packet.Opcode.IsReadResponse():
		c.onReadResponse(now, packet)
	default:
		if packet.HasTrailer {
			c.onPiggyback(now, packet.Trailer)
		}
		c.onRequest(now, packet, datagram)
	}
	// In an exchange of single messages, an arrival leaves nothing to send.
	switch due := c.receiver.Due(); {
	case due == 0 || c.wantsToSend():
		c.wake()
	case c.unread.valid:
		c.timer.Advance(due)
	default:
		c.timer.Advance(min(due, c.sender.Deadline()))
	}
}

// transmit takes the connection's turn: it sends what is due until the outbox is full, and sets the timer.
func (c *conn) transmit() {
	if c.state >= disconnecting {
		c.flushSends()
	}
	switch c.state {
	case dialling, accepting, disconnecting:
		c.repeat(c.port.core.Now())
	case established:
		c.converse()
	case ended:
		if c.sendResponses() && c.fatalDue {
			c.sendFatal()
		}
	}
	c.setBlocked(c.state < disconnecting && c.cursor < c.sendQueue.Len())
	if c.port.out.full() {
		c.wake()
	}
}

// converse reads the clock only if the timer has run or a packet is missing.
func (c *conn) converse() {
	// An acknowledgement that overtook a READ's response would tell the peer that it was lost.
	if c.responses.Len() > 0 && !c.sendResponses() {
		return
	}
	var now time.Duration
	if c.timerRan || c.sender.Troubled() {
		c.timerRan, now = false, c.port.core.Now()
		c.port.settle()
		switch action, seq := c.sender.Update(now); action {
		case recovery.GiveUp:
			c.giveUp()
			return
		case recovery.Probe:
			c.probeDue, c.probeSeq = true, seq
		}
	}
	c.sendRequests()
	if c.receiver.Due() <= now {
		c.sendAck()
	}
	c.putOff()
}

func (c *conn) onTimer() {
	c.timerRan = true
	c.wake()
}

func (c *conn) wantsToSend() bool {
	return c.cursor < c.sendQueue.Len() || c.sender.Troubled() || c.responses.Len() > 0
}

func (c *conn) setBlocked(blocked bool) {
	switch {
	case blocked && !c.blocked:
		c.port.blocked++
	case !blocked && c.blocked:
		c.port.blocked--
	}
	c.blocked = blocked
}

func (c *conn) giveUp() {
	err := fmt.Errorf("%w from %v for %v", verbs.RetryExceeded, c.peer, c.port.config.Patience)
	if out := &c.port.out; out.lastErrorTo == c.peer {
		err = fmt.Errorf("%w (an earlier send failed: %w)", err, out.lastError)
	}
	if c.sendQueue.Len() > 0 {
		c.complete(verbs.RetryExceeded)
	}
	c.fail(err)
}

func (c *conn) fail(err error) { c.end(verbs.Event{Kind: verbs.Failed, Err: err}) }

func (c *conn) end(event verbs.Event) {
	c.halt()
	c.state = ended
	c.qp.Notify(event)
}

// halt gives back every buffer that the connection holds.
func (c *conn) halt() {
	c.port.settle()
	c.flushSends()
	c.abandonMessage(verbs.Flushed)
	c.receiver.Discard()
	c.setBlocked(false)
}

func (c *conn) flushSends() {
	for c.sendQueue.Len() > 0 {
		c.complete(verbs.Flushed)
	}
}
