package iwarp

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/iwarp/mpa"
	"github.com/verbena-mpi/verbena/iwarp/rdmap"
	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/verbs"
)

func (c *tcpConn) checkFree() error { return c.qp.CheckFree(c.socket != nil) }

func (c *tcpConn) Connect(to netip.AddrPort, params verbs.ConnParams) error {
	p := c.port
	if err := c.checkFree(); err != nil {
		return err
	}
	token := p.freeToken()
	conn, err := p.link.Dial(to, token)
	if err != nil {
		return err
	}
	c.qp.Enter(verbs.Init, nil)
	c.params, c.peer, c.dialled = &params, to, true
	p.newSocket(conn, token, dialling, p.config.Patience).adopt(c)
	c.socket.peer, params.PrivateData = to, bytes.Clone(params.PrivateData)
	c.sendRequest(params.PrivateData)
	return nil
}

func (c *tcpConn) sendRequest(privateData []byte) {
	config, params := &c.port.config, c.params
	start := mpa.Start{Revision: 1, CRC: !config.NoCRC, PrivateData: privateData}
	if !config.Revision1 {
		start.Revision, start.Enhanced, start.PeerToPeer, start.RTR = 2, true, true, config.RTR
		start.IRD, start.ORD = params.ResponderResources, params.InitiatorDepth
	}
	b := block{version: cm.Version, service: params.Service}
	if len(config.Key) == 0 && params.Service == c.peer.Port() {
		b.version = 0 // it would say nothing that the listener needs
	}
	c.socket.sendStart(start, b)
}

// onRejection tries once more if the listener has seen other addresses than the proof covered.
func (c *tcpConn) onRejection(b block, privateData []byte) {
	s := c.socket
	switch text, seen := mad.CutRoute(privateData); {
	case !seen.From.IsValid() || seen == s.route() || s.seen.From.IsValid():
		s.lost(&verbs.RejectError{From: c.peer, Reason: cmp.Or(b.reason, verbs.RejectConsumer), PrivateData: text})
	case c.port.gate.RefuseNAT:
		s.lost(cm.NATError(c.peer, seen, cm.NATRefused))
	default:
		s.seen = seen
		c.sendRequest(mad.Route{From: c.port.Addr(), To: c.peer}.Append(c.params.PrivateData))
	}
}

func (c *tcpConn) onReply(data []byte) int {
	var reply mpa.Start
	s := c.socket
	n, err := reply.Parse(data, true)
	if err != nil {
		c.port.counters.Malformed++
		s.lost(fmt.Errorf("%v does not speak iWARP: %w", c.peer, err))
		return len(data)
	}
	if n == 0 {
		return 0
	}
	switch b, objection := s.readBlock(&reply, data[:n]); {
	case reply.Reject:
		c.onRejection(b, reply.PrivateData)
	case objection != "":
		c.port.counters.Refused++
		s.lost(fmt.Errorf("%w: the answer from %v: %s", verbs.ErrRejected, c.peer, objection))
	default:
		c.peerData = reply.PrivateData
		c.agree(&reply, b.version)
		c.confirm(&reply)
	}
	return n
}

// confirm lets the listener send, or tells it why the connection cannot work.
func (c *tcpConn) confirm(reply *mpa.Start) {
	c.socket.ring()
	kind := pick(reply.RTR & c.port.config.RTR)
	switch {
	case depthOf(reply, reply.ORD, 0) > maxReadDepth:
		c.refuse(rdmap.TooFewReads, nil)
		return
	case !reply.PeerToPeer:
	case kind == 0:
		c.refuse(rdmap.NoRTRMatch, nil)
		return
	default:
		m := message{Header: emptyWrite, request: noRequest}
		switch kind {
		case mpa.SendRTR:
			m.Header = rdmap.Header{Opcode: rdmap.Send}
		case mpa.ReadRTR:
			m.Header, m.len = rdmap.Header{Opcode: rdmap.ReadRequest}, rdmap.ReadLen
		}
		if !m.Opcode.Tagged() {
			c.number(&m)
		}
		if kind == mpa.ReadRTR {
			c.fetches.Push(fetch{noRequest, m.MSN})
		}
		c.sent.Push(m)
		c.cutting = true
		if c.standard && kind == mpa.WriteRTR {
			c.planNudges(nudgePauses)
		}
	}
	c.establish()
}

// agree makes the queue pair ready to send, from its own parameters and the peer's start frame.
func (c *tcpConn) agree(start *mpa.Start, version uint8) {
	attr, params := &c.qp.Attr, c.params
	attr.Peer, attr.PathMTU = c.peer, c.port.hub.Limits.MTU
	attr.InitiatorDepth = min(params.InitiatorDepth, depthOf(start, start.IRD, maxReadDepth))
	attr.ResponderResources = min(params.ResponderResources, depthOf(start, start.ORD, maxReadDepth))
	c.standard, c.framer = version == 0, mpa.Framer{CRC: start.CRC || !c.port.config.NoCRC, Markers: start.Markers}
	// A card places an FPDU without buffering only if it lies within one TCP segment.
	frame := maxFrame
	if c.standard {
		frame = min(max(c.socket.conn.MSS(), transport.MinPathMTU), maxFrame)
	}
	c.maxSegment, c.params = c.framer.Segment(frame), nil
	c.socket.enter(streaming, 0)
	c.qp.Enter(verbs.RTS, nil)
}

func (c *tcpConn) establish() {
	c.qp.Owner.Notify(verbs.Event{Kind: verbs.Established, PrivateData: c.peerData})
	c.established, c.peerData = true, nil
}
