// Package cm is the connection manager of the transports that send datagrams. It speaks InfiniBand's messages, to which
// Verbena devices add a block of their own. It is used inside the engine.
package cm

import (
	"bytes"
	"crypto/hmac"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/verbs"
)

// Version is that of the block and of what it negotiates.
const Version = 1

// A Wire is the transport that a manager works for.
type Wire interface {
	// SendMAD sends a message by a rail. Its recipient will see the given route.
	SendMAD(rail uint8, to netip.AddrPort, view mad.Route, payload []byte)
	// Silence is the error for a peer that does not answer.
	Silence(peer netip.AddrPort, waited time.Duration) error
}

// Config describes a manager.
type Config struct {
	Wire     Wire
	Core     transport.Core
	Rails    []netip.AddrPort // the device's addresses
	Gate     Gate
	Patience time.Duration
	// Anonymous leaves the block out of requests.
	Anonymous bool
	// MTU is the largest that a standard peer may ask for, and MinDatagram the least that a Verbena peer may offer.
	MTU, MinDatagram int
	// FirstPSN, unless zero, replaces the random number of the first packet that each connection expects.
	FirstPSN uint32
}

// A Manager signs, checks and routes the messages that make and end connections.
type Manager struct {
	Config
	addr     netip.AddrPort // the first rail's
	outgoing []byte

	handshakes  map[uint32]*Handshake // by our communication ID
	peers       map[remote]*Handshake // by the peer's queue pair, to know a repeated or stale REQ
	lookups     map[uint32]*lookup
	views       map[netip.AddrPort]knownView // of the peers behind a NAT
	viewsLearnt uint64
	requests
}

// A remote is one of another device's numbers.
type remote struct {
	addr   netip.AddrPort
	number uint32
}

// New returns a manager with no connection.
func New(config Config) *Manager {
	return &Manager{
		Config: config, addr: config.Rails[0], outgoing: make([]byte, len(mad.MAD{})),
		handshakes: map[uint32]*Handshake{}, peers: map[remote]*Handshake{}, lookups: map[uint32]*lookup{},
		views: map[netip.AddrPort]knownView{}, requests: newRequests(),
	}
}

// Limits fills in those that the messages set.
func Limits(limits verbs.Limits) verbs.Limits {
	limits.RequestData, limits.ReplyData, limits.RejectData = mad.RequestData, mad.ReplyData, mad.RejectData
	limits.LookupData, limits.LookupReplyData = mad.LookupData, mad.LookupReplyData
	return limits
}

// firstVersion is that of the block in a request.
func (m *Manager) firstVersion() uint8 {
	if m.Anonymous {
		return 0
	}
	return Version
}

// prove covers the whole payload, with zeros in place of the proof.
func (m *Manager) prove(payload []byte, peer, from, to netip.AddrPort) []byte {
	payload = bytes.Clone(payload)
	clear((*mad.MAD)(payload).Proof())
	return m.Gate.For(peer).Prove(from, to, payload)
}

// isRefusal reports whether a message goes without a proof. It may answer a stranger, who must not get a sample to test
// guesses of the key against; and it cannot prove a key that it may be disputing. Instead it must repeat the random
// numbers of what it refuses.
func isRefusal(m *mad.Message) bool {
	return m.Attribute == mad.REJ || m.Attribute == mad.SIDRREP && m.Reason != 0
}

func isRequest(m *mad.Message) bool { return m.Attribute == mad.REQ || m.Attribute == mad.SIDRREQ }

func (m *Manager) send(to netip.AddrPort, message *mad.Message) { m.sendAs(to, m.View(to), message) }

func (m *Manager) sendAs(to netip.AddrPort, view mad.Route, message *mad.Message) {
	via, rails := message.Via, message.Rails
	if via.Rail != 0 && via.Addr != to && rails.Addrs == nil {
		rails.Addrs = m.Rails // or the recipient could not tell who answers
	}
	m.outgoing = rails.Append(m.outgoing[:len(mad.MAD{})])
	raw := (*mad.MAD)(m.outgoing)
	if message.Encode(raw, m.addr, to); message.Version != 0 && !isRefusal(message) {
		copy(raw.Proof(), m.prove(m.outgoing, to, view.From, view.To))
	}
	if via.Rail != 0 {
		to, view = via.Addr, mad.Route{From: m.Rails[via.Rail], To: via.Addr}
	}
	m.Wire.SendMAD(via.Rail, to, view, m.outgoing)
}

// answer returns a message that replies to one with no connection here. It has a block if that one has, and goes back
// by the same rail.
func answer(to *mad.Message, attribute mad.Attribute) *mad.Message {
	m := &mad.Message{
		Attribute: attribute, Transaction: to.Transaction, LocalID: to.RemoteID, RemoteID: to.LocalID,
		Service: to.Service, Type: to.Type, Via: to.Via,
	}
	if to.Version != 0 {
		m.Version = Version
	}
	return m
}

// refusal returns the message that refuses a REQ, a REP or a lookup.
func refusal(of *mad.Message, reason verbs.RejectReason, data []byte) *mad.Message {
	m := answer(of, mad.REJ)
	switch of.Attribute {
	case mad.REP:
		m.Subject = mad.AboutREP
	case mad.SIDRREQ:
		m.Attribute = mad.SIDRREP
	}
	m.Reason, m.PrivateData = reason, data
	return m
}

// Receive acts on a message that was parsed from payload. It returns why its sender is not admitted, if so, and else
// whether the message belongs to nothing here.
func (m *Manager) Receive(rail uint8, source netip.AddrPort, payload []byte, message *mad.Message) (objection string, stray bool) {
	raw := (*mad.MAD)(payload)
	from, ok := identify(rail, source, message)
	if !ok {
		if isRequest(message) {
			m.sendAs(from, m.direct(from), refusal(message, verbs.RejectConsumer, []byte(notFirst)))
		}
		return notFirst, false
	}
	if !isRefusal(message) {
		objection = m.objection(from, payload, message)
	}
	if objection != "" {
		m.refuseStranger(from, raw, message, objection)
		return objection, false
	}
	switch {
	case isRequest(message):
		m.learn(from, raw, message)
	case !isRefusal(message):
	case m.redirect(from, message):
		return "", false
	case message.Seen.From.IsValid() && len(bytes.Trim(message.PrivateData, "\x00")) == 0:
		return "", true // it gives no other reason, so the request was only damaged
	}
	return "", !m.route(from, message)
}

// objection says why a message cannot be trusted or used, if it cannot.
func (m *Manager) objection(from netip.AddrPort, payload []byte, message *mad.Message) string {
	why := m.Gate.Objection(message.Version, func() bool {
		return hmac.Equal((*mad.MAD)(payload).Proof(), m.prove(payload, from, from, m.addr))
	})
	if why == "" && message.Translated && m.Gate.RefuseNAT {
		return NATRefused
	}
	offer := message.Attribute == mad.REQ || message.Attribute == mad.REP
	if why == "" && offer && message.Version != 0 && message.Datagram < m.MinDatagram {
		return fmt.Sprintf("datagrams of %d bytes are too short", message.Datagram)
	}
	return why
}

// refuseStranger tells a peer that is not admitted so. If it answered a request of ours, whose random numbers it
// repeats, then that request has failed.
func (m *Manager) refuseStranger(from netip.AddrPort, raw *mad.MAD, message *mad.Message, why string) {
	if isRequest(message) && message.Version != 0 {
		m.refuseRequest(from, raw, message, why)
	} else if isRequest(message) || message.Attribute == mad.REP {
		m.send(from, refusal(message, verbs.RejectConsumer, []byte(why)))
	}
	err := fmt.Errorf("%w: the answer from %v: %s", verbs.ErrRejected, from, why)
	if l := m.lookupOf(from, message); l != nil {
		l.finish(verbs.AH{}, nil, err)
	}
	if h := m.handshakeOf(from, message); h != nil && h.phase == dialling && message.Attribute == mad.REP && h.awaits(message) {
		h.abort(err)
	}
}

// handshakeOf returns the one that a message names, or nil.
func (m *Manager) handshakeOf(from netip.AddrPort, message *mad.Message) *Handshake {
	if h := m.handshakes[message.RemoteID]; h != nil && h.peer == from && h.phase != unmanaged && h.isReachedBy(message.Via) {
		return h
	}
	return nil
}

// route reports whether a message that is admitted means anything here.
func (m *Manager) route(from netip.AddrPort, message *mad.Message) bool {
	h := m.handshakeOf(from, message)
	switch l := m.lookupOf(from, message); {
	case isRequest(message):
		m.onRequest(from, message)
	case l != nil:
		l.onAnswer(message)
	case h != nil:
		return h.onMessage(message)
	case message.Attribute == mad.REJ:
		return m.onWithdrawal(from, message)
	case message.Attribute == mad.REP:
		m.send(from, refusal(message, verbs.RejectStale, []byte("the dialler has gone")))
	case message.Attribute == mad.DREQ:
		m.send(from, answer(message, mad.DREP))
	default:
		return false
	}
	return true
}
