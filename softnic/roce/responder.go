package roce

import (
	"fmt"
	"time"

	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

// A responder carries out the peer's requests, in order and once each.
type responder struct {
	receiver  recovery.Receiver
	msn       uint32      // messages finished
	window    wire.Window // that the peer is offered
	message   message
	responses responses

	complaint  wire.Syndrome // for the next acknowledgement, or 0
	complained bool          // about the expected packet; the standard allows one NAK a gap

	fatal    wire.Syndrome // the NAK that ended the connection, or 0
	fatalPSN uint32
	fatalDue bool
}

// A message is the SEND or WRITE that is arriving.
type message struct {
	open   bool
	opcode verbs.Opcode
	recv   verbs.RecvWR // a SEND's
	placed int
	rest   wire.RETH // where the rest of a WRITE goes
}

func (c *conn) onRequest(now time.Duration, packet *wire.Packet, datagram []byte) {
	if packet.AckReq && packet.Opcode != wire.ReadRequest {
		c.hurry(now)
	}
	next := c.receiver.Next()
	switch seq := unwrap(packet.PSN, next); {
	case seq == next:
		if c.execute(now, packet) && c.receiver.HasGap() {
			c.executeHeld(now)
		}
	case seq < next:
		c.onDuplicate(now, seq, packet)
	case c.has(SelectiveRepeat):
		c.port.counters.OutOfOrder++
		c.receiver.Hold(now, seq, datagram)
	default:
		c.port.counters.OutOfOrder++
		if !c.complained {
			c.complain(now, wire.NAKSequence)
		}
	}
}

// executeHeld carries out the packets that a gap was holding up.
func (c *conn) executeHeld(now time.Duration) {
	var packet wire.Packet
	// Handlers run between packets, so that a receive which they post again can take the next message.
	for c.port.core.Dispatch(); packet.Decode(c.receiver.Held()) && c.execute(now, &packet); {
		c.port.core.Dispatch()
	}
}

func (c *conn) onDuplicate(now time.Duration, seq recovery.Seq, packet *wire.Packet) {
	c.port.counters.Duplicates++
	if packet.Opcode != wire.ReadRequest {
		c.hurry(now)
		return
	}
	// A stray copy may come after the region has rightly gone, so a refusal must not end the connection. The NAK ends it
	// only if the requester is still waiting.
	if _, verdict := c.serveRead(seq, packet); verdict != wire.ACK {
		c.sendAETH(uint32(seq), verdict)
	}
}

// execute carries out the expected packet, and reports whether it was taken.
func (c *conn) execute(now time.Duration, packet *wire.Packet) bool {
	numbers, verdict := 1, wire.NAKInvalidRequest
	switch op := packet.Opcode; {
	case op.IsFirst() == c.message.open: // a message inside another, or the rest of none
	case op.IsSend():
		verdict = c.placeSend(packet)
	case op.IsWrite():
		verdict = c.placeWrite(packet)
	default:
		numbers, verdict = c.serveRead(c.receiver.Next(), packet)
	}

	switch verdict {
	case wire.ACK:
		if packet.Opcode.IsLast() {
			c.message = message{}
			c.msn++
		}
		c.complaint, c.complained = 0, false
		c.receiver.Advance(now, numbers)
	case wire.RNR:
		c.port.counters.RNRsSent++
		c.complain(now, wire.RNR)
	default:
		c.refuse(verdict)
	}
	return verdict == wire.ACK
}

// wellSized reports whether a packet of a message carries as much as its place there calls for.
func (c *conn) wellSized(opcode verbs.Opcode, packet *wire.Packet) bool {
	full := c.payload
	if packet.Opcode.IsFirst() {
		full -= c.shortfall(opcode)
	} else if c.message.opcode != opcode {
		return false
	}
	return len(packet.Payload) == full || packet.Opcode.IsLast() && len(packet.Payload) < full
}

func (c *conn) placeSend(packet *wire.Packet) wire.Syndrome {
	m := &c.message
	if !c.wellSized(verbs.Send, packet) {
		return wire.NAKInvalidRequest
	}
	if packet.Opcode.IsFirst() {
		recv, ok := c.qp.TakeRecv()
		if !ok {
			return wire.RNR
		}
		m.open, m.opcode, m.recv = true, verbs.Send, recv
	}
	if m.placed+len(packet.Payload) > len(m.recv.Buf) {
		c.abandonMessage(verbs.LocalLengthError)
		return wire.NAKInvalidRequest
	}
	m.placed += copy(m.recv.Buf[m.placed:], packet.Payload)
	if packet.Opcode.IsLast() {
		c.qp.Complete(m.recv.ID, verbs.Recv, verbs.Success, m.placed)
	}
	return wire.ACK
}

func (c *conn) placeWrite(packet *wire.Packet) wire.Syndrome {
	m := &c.message
	if !c.wellSized(verbs.Write, packet) {
		return wire.NAKInvalidRequest
	}
	if packet.Opcode.IsFirst() {
		m.open, m.opcode, m.rest = true, verbs.Write, packet.RETH
	}
	n := uint32(len(packet.Payload))
	if n > m.rest.Len || packet.Opcode.IsLast() != (n == m.rest.Len) {
		return wire.NAKInvalidRequest
	}
	// Each packet checks all that is left: a write that overruns changes nothing, and a revoked key stops the next one.
	dst, ok := c.memory(m.rest, verbs.RemoteWrite)
	if !ok {
		return wire.NAKAccess
	}
	copy(dst, packet.Payload)
	m.rest.Addr += uint64(n)
	m.rest.Len -= n
	return wire.ACK
}

// memory returns the bytes that a RETH names. An empty range needs no key.
func (c *conn) memory(h wire.RETH, access verbs.Access) ([]byte, bool) {
	if h.Len == 0 {
		return nil, true
	}
	return c.qp.Memory(verbs.RKey(h.Key), h.Addr, int(h.Len), access)
}

// abandonMessage gives back the receive of a message that will not be finished.
func (c *conn) abandonMessage(status verbs.Status) {
	if c.message.open && c.message.opcode == verbs.Send {
		c.qp.Complete(c.message.recv.ID, verbs.Recv, status, 0)
	}
	c.message = message{}
}

// refuse ends the connection with a NAK, which follows the responses to earlier requests.
func (c *conn) refuse(nak wire.Syndrome) {
	c.fatal, c.fatalPSN = nak, uint32(c.receiver.Next())
	c.repeatFatal()
	c.fail(fmt.Errorf("refused a request from %v: %w", c.peer, statusOf(nak)))
}

func (c *conn) repeatFatal() {
	c.fatalDue = true
	c.wake()
}

func (c *conn) sendFatal() {
	c.fatalDue = false
	c.sendAETH(c.fatalPSN, c.fatal)
}
