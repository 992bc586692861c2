package roce

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"hash"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/verbs"
)

// A manager is a port's connection manager: it signs, checks and routes the messages that make and end connections.
type manager struct {
	port     *port
	mac      hash.Hash
	accepted map[caller]*conn // to know a repeated REQ
	psn      uint32
	mad      wire.MAD
	scratch  [sha256.Size]byte
}

type caller struct {
	addr netip.AddrPort
	id   uint32
}

func newManager(p *port) manager {
	return manager{port: p, mac: hmac.New(sha256.New, p.config.Key), accepted: map[caller]*conn{}}
}

func (m *manager) forget(c *conn) { delete(m.accepted, caller{c.peer, c.remoteID}) }

// prove binds a message to the key and to its two addresses, so that a recorded one is of no use from elsewhere.
func (m *manager) prove(mad *wire.MAD, from, to netip.AddrPort) []byte {
	m.mac.Reset()
	for _, addr := range [...]netip.AddrPort{from, to} {
		ip := addr.Addr().As16()
		m.mac.Write(append(append(m.scratch[:0], ip[:]...), byte(addr.Port()>>8), byte(addr.Port())))
	}
	m.mac.Write(mad[:len(mad)-wire.ProofLen])
	return m.mac.Sum(m.scratch[:0])[:wire.ProofLen]
}

func proofOf(mad *wire.MAD) []byte { return mad[len(mad)-wire.ProofLen:] }

func (m *manager) send(to netip.AddrPort, message *wire.Message) {
	message.Version = Version
	message.Encode(&m.mad, m.port.addr, to)
	// A REJ may answer a stranger, who must not get a sample to test guesses of the key against.
	if message.Attribute != wire.REJ {
		copy(proofOf(&m.mad), m.prove(&m.mad, m.port.addr, to))
	}
	m.psn++
	m.port.out.addControl(&to, &wire.Packet{
		Opcode: wire.UDSendOnly, DestQP: wire.CMQP, PSN: m.psn,
		DETH: wire.DETH{QKey: wire.CMQKey, SrcQP: wire.CMQP}, Payload: m.mad[:],
	})
}

// answer returns a message that replies to one with no connection here.
func answer(to *wire.Message, attribute wire.Attribute) *wire.Message {
	return &wire.Message{Attribute: attribute, Transaction: to.Transaction, LocalID: to.RemoteID, RemoteID: to.LocalID}
}

func (m *manager) reject(from netip.AddrPort, message *wire.Message, reason uint16, why string) {
	rej := answer(message, wire.REJ)
	rej.Reason, rej.RejectsREP, rej.PrivateData = reason, message.Attribute == wire.REP, []byte(why)
	m.send(from, rej)
}

func (m *manager) receive(from netip.AddrPort, packet *wire.Packet) {
	var message wire.Message
	if packet.DestQP != wire.CMQP || packet.DETH.QKey != wire.CMQKey || len(packet.Payload) != len(wire.MAD{}) ||
		!message.Decode((*wire.MAD)(packet.Payload)) {
		m.port.counters.Malformed++
		return
	}
	// The low bits of a communication ID are its queue pair's number.
	c := m.port.find(message.RemoteID&wire.Mask24, &from)
	if c != nil && c.localID != message.RemoteID {
		c = nil
	}
	if message.Attribute == wire.REJ {
		// It cannot prove a key that it may be disputing, but it must repeat the random numbers of what it rejects.
		if c != nil && c.transaction == message.Transaction {
			c.onREJ(&message)
		} else {
			m.port.counters.Strays++
		}
		return
	}
	if why := m.objection(from, (*wire.MAD)(packet.Payload), &message); why != "" {
		m.port.counters.Refused++
		if message.Attribute == wire.REQ {
			m.reject(from, &message, wire.RejectConsumer, why)
		}
		return
	}

	switch {
	case message.Attribute == wire.REQ:
		m.onREQ(from, &message)
	case c != nil:
		c.onMessage(&message)
	case message.Attribute == wire.REP:
		m.reject(from, &message, wire.RejectStale, "the dialler has gone")
	case message.Attribute == wire.DREQ:
		m.send(from, answer(&message, wire.DREP))
	default:
		m.port.counters.Strays++
	}
}

// objection says why a message cannot be trusted or used, if it cannot.
func (m *manager) objection(from netip.AddrPort, mad *wire.MAD, message *wire.Message) string {
	switch offer := message.Attribute == wire.REQ || message.Attribute == wire.REP; {
	case message.Version == 0:
		return "only Verbena devices are admitted"
	case message.Version != Version:
		return fmt.Sprintf("the listener has wire version %d, and the dialler %d", Version, message.Version)
	case !hmac.Equal(proofOf(mad), m.prove(mad, from, m.port.addr)):
		return "the two devices have different keys"
	case offer && message.Datagram < minDatagram:
		return fmt.Sprintf("datagrams of %d bytes are too short", message.Datagram)
	}
	return ""
}

func (m *manager) onREQ(from netip.AddrPort, req *wire.Message) {
	if c := m.accepted[caller{from, req.LocalID}]; c != nil {
		if c.state == accepting {
			c.sendOffer(wire.REP)
		}
		return
	}
	offered, data, err := m.port.core.Accept(req.Service, verbs.ConnRequest{From: from, PrivateData: req.PrivateData})
	if err != nil {
		m.reject(from, req, wire.RejectConsumer, err.Error())
		return
	}
	switch c := offered.(*conn); {
	case c.state == idle:
		c.accept(from, req, data)
	case c.state != dialling || c.peer != from || from == m.port.addr && req.LocalID == c.localID:
		m.reject(from, req, wire.RejectStale, "the listener's queue pair is in use")
	// Both sides are dialling. Each ranks the two requests alike, and only the greater is answered.
	case from.Compare(m.port.addr) > 0 || from == m.port.addr && req.LocalID > c.localID:
		c.accept(from, req, data)
	}
}
