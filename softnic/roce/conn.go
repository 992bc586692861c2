package roce

import (
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/internal/datagram"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/reliable"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/verbs"
)

// A conn is the transport's half of a queue pair. As requester it sends its own requests; as responder it serves the
// peer's.
type conn struct {
	port    *port
	rail    *outlet
	qp      *queue.Pair
	turn    transport.Turn
	service wire.Opcode
	dscp    uint8
	session
	cm.Handshake
}

// A session is all that a reset forgets.
type session struct {
	// conversing marks the common case: RC, with a connection that carries traffic.
	conversing bool
	heard      bool // a packet has come
	peerQP     uint32
	peer       netip.AddrPort // on the rail

	path
	reliable.Channel
	requester
	responder
	throttle datagram.Throttle
}

func (p *port) NewConn(qp *queue.Pair, number verbs.QPN) (transport.Conn, error) {
	c := &conn{port: p, rail: &p.rails[0], qp: qp, service: wire.ServiceOf(qp.Type), dscp: p.marks.Of(qp.Priority)}
	c.turn, c.Handshake = transport.Turn{Sender: c, Priority: qp.Priority}, p.NewHandshake(qp, c)
	return c, p.conns.Open(c, number)
}

func (c *conn) Pair() *queue.Pair { return c.qp }
func (c *conn) Ring()             { c.rail.Out.Ring(&c.turn) }

func (c *conn) Close() {
	if c.reset(); c.service == wire.UD {
		c.port.groups.DetachAll(c)
	}
	c.port.conns.Close(c)
}

func (c *conn) send(packet *wire.Packet) { c.rail.send(&c.peer, c.dscp, packet, &c.qp.Counters) }
func (c *conn) sendControl(packet *wire.Packet) {
	c.rail.sendControl(&c.peer, c.dscp, packet, &c.qp.Counters)
}

func (c *conn) receive(now time.Duration, packet *wire.Packet) {
	if (!c.conversing || packet.Opcode.Service() != wire.RC) && !c.screen(packet) {
		return
	}
	c.rail.Reliable.Settle()
	switch {
	case packet.Opcode == wire.Acknowledge:
		c.onAck(now, packet)
	case packet.Opcode.IsResponse():
		c.onResponse(now, packet)
	default:
		if packet.HasTrailer {
			c.OnPiggyback(now, packet.Trailer, c.turn.Blocked())
		}
		c.onRequest(now, packet)
	}
	if c.conversing {
		c.Received(c.WantsToSend())
	}
}

// screen handles a packet outside the common case, and reports whether it has become part of that.
func (c *conn) screen(packet *wire.Packet) bool {
	switch {
	case !c.qp.Receives() || packet.Opcode != wire.CNP && packet.Opcode.Service() != c.service:
		if c.dropForState(packet); c.fatal != 0 && packet.AckReq {
			c.repeatFatal()
		}
		return false
	case packet.Opcode == wire.CNP:
		c.onCNP()
		return false
	case c.Accepting():
		c.Establish()
	case c.qp.Attr.State == verbs.RTR && !c.heard:
		c.conversing = c.service == wire.RC
		c.qp.Owner.Notify(verbs.Event{Kind: verbs.Established})
	}
	if c.heard = true; c.service == wire.UC {
		c.onUnreliable(packet)
	}
	return c.conversing
}

// Transmit takes the queue pair's turn: it sends what is due until the outbox is full.
func (c *conn) Transmit() {
	switch {
	case c.conversing:
		c.converse()
	case c.Accepting():
	case c.service != wire.RC:
		c.sendUnreliable()
	case c.sendResponses():
		c.flushFatal()
	}
	out := &c.rail.Out
	if out.SetBlocked(&c.turn, c.qp.Unsent()); out.Full() {
		c.Ring()
	}
}

func (c *conn) converse() {
	if c.responses.Len() > 0 && !c.requestsFirst {
		c.sendResponses()
	}
	var now time.Duration
	if c.Troubled() {
		var alive bool
		if now, alive = c.Update(); !alive {
			c.giveUp()
			return
		}
		c.resendLost(now)
	}
	for more := true; more && c.qp.Unsent(); {
		more = c.sendNew(c.qp.Sends.At(c.qp.Cursor))
	}
	// The two take turns at going first, or a long READ would hold this side's requests up until it ended.
	responding := c.responses.Len() > 0 && !c.sendResponses()
	c.requestsFirst = responding && !c.requestsFirst
	switch {
	case c.Receiver.Due() > now && !c.ackHeld:
	case responding:
		c.holdAck()
	default:
		c.sendAck()
	}
	c.PutOff()
}

func (c *conn) WantsToSend() bool { return c.qp.Unsent() || c.responses.Len() > 0 }

func (c *conn) RoundTrip() time.Duration { return c.Sender.RoundTrip() }
