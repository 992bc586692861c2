package cm

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	// MaxRequests bounds those that wait for an answer.
	MaxRequests = 4096
	// answerLife is how long an answer that makes no connection is kept for a dialler that did not get it.
	answerLife = 2 * time.Second
	// maxAnswers bounds those that are kept. Past it, a dialler that repeats its request is offered to the listener again.
	maxAnswers = 1024
	// natPatience is how long a dial goes unanswered before a NAT is taken to bar it.
	natPatience = 500 * time.Millisecond
	// serviceTimeout, in an MRA, asks for 68 s, as Linux does.
	serviceTimeout = 24
)

// ErrRequestGone is the error of an answer that comes too late.
var ErrRequestGone = fmt.Errorf("%w: the request has had its answer, or its dialler has given up", verbs.ErrDisconnected)

// requests are the REQs and lookups that have reached a listener.
type requests struct {
	byCaller map[remote]*record  // by the dialler's communication ID
	pending  map[uint64]*request // those with no answer yet
	serial   uint64
}

func newRequests() requests {
	return requests{byCaller: map[remote]*record{}, pending: map[uint64]*request{}}
}

type request struct {
	mad.Message
	id     uint64
	from   netip.AddrPort
	record *record
}

// A record holds a request until it has its answer, and then only that, since thousands may be kept. One with neither
// stands for a connection that is over.
type record struct {
	caller  remote
	request *request
	answer  *mad.Message
	expiry  *timer.Timer
}

func (r *record) retired() bool { return r.request == nil && r.answer == nil }

// concerns reports whether a message belongs to the record's exchange.
func (r *record) concerns(message *mad.Message) bool {
	return r.request != nil && r.request.Transaction == message.Transaction ||
		r.answer != nil && r.answer.Transaction == message.Transaction
}

func (m *Manager) remember(caller remote, life time.Duration) *record {
	r := &record{caller: caller}
	m.byCaller[caller], r.expiry = r, m.Core.NewTimer(verbs.JobFunc(func() { m.expire(r) }))
	r.expiry.Set(timer.After(m.Core.Now(), life))
	return r
}

func (m *Manager) onRequest(from netip.AddrPort, message *mad.Message) {
	switch r := m.byCaller[remote{from, message.LocalID}]; {
	case r == nil:
	case r.retired():
		m.send(from, refusal(message, verbs.RejectStale, nil))
		return
	case r.concerns(message):
		m.answerAgain(r, message.Via)
		return
	default:
		m.remove(r)
	}
	if h := m.peers[remote{from, message.QPN}]; h != nil && message.Attribute == mad.REQ && h.onREQ(message) {
		return
	}
	reason := message.Reason
	switch {
	case reason != 0:
	case message.Version == 0 && message.PathMTU > m.MTU:
		reason = verbs.RejectMTU
	case len(m.pending) >= MaxRequests:
		reason = verbs.RejectNoResources
	case m.offer(from, message):
		return
	default:
		reason = verbs.RejectNoListener
	}
	m.send(from, refusal(message, reason, nil))
}

// offer reports whether the service has a listener.
func (m *Manager) offer(from netip.AddrPort, message *mad.Message) bool {
	m.serial++
	r := &request{Message: *message, id: m.serial, from: from, record: m.remember(remote{from, message.LocalID}, m.Patience)}
	r.PrivateData = bytes.Clone(r.PrivateData)
	r.record.request, m.pending[r.id] = r, r
	heard := m.Core.Offer(verbs.ConnRequest{
		ID: r.id, From: from, Service: r.Service, Type: r.Type, PrivateData: bytes.Clone(r.PrivateData),
		InitiatorDepth: int(r.InitiatorDepth), ResponderResources: int(r.ResponderResources),
		Rail: int(r.Rails.Own), Priority: r.Priority,
	})
	if !heard {
		m.remove(r.record)
	}
	return heard
}

func (m *Manager) answerAgain(r *record, via mad.Via) {
	if r.answer != nil {
		r.answer.Via = via
		m.send(r.caller.addr, r.answer)
	} else if r.request.Via = via; r.request.Attribute == mad.REQ {
		mra := answer(&r.request.Message, mad.MRA)
		mra.ServiceTimeout = serviceTimeout
		m.send(r.caller.addr, mra)
	}
}

func (m *Manager) expire(r *record) {
	if r.request != nil {
		m.conclude(r.request, refusal(&r.request.Message, verbs.RejectConsumer, []byte("the listener gave no answer")))
	} else {
		m.remove(r)
	}
}

// conclude sends an answer that makes no connection, and keeps it for a while if there is room.
func (m *Manager) conclude(r *request, answer *mad.Message) {
	m.send(r.from, answer)
	if len(m.byCaller)-len(m.pending) >= maxAnswers {
		m.remove(r.record)
		return
	}
	delete(m.pending, r.id)
	r.record.request, r.record.answer = nil, answer
	r.record.expiry.Set(m.Core.Now() + answerLife)
}

// retire remembers for a while that a connection is over, if there is room. A late copy of its REQ would otherwise be taken
// for a new request, and end the next connection of the dialler's queue pair.
func (m *Manager) retire(h *Handshake) {
	if caller := (remote{h.peer, h.remoteID}); len(m.byCaller) < MaxRequests && m.byCaller[caller] == nil {
		m.remember(caller, answerLife)
	}
}

func (m *Manager) remove(r *record) {
	r.expiry.Stop()
	delete(m.byCaller, r.caller)
	if r.request != nil {
		delete(m.pending, r.request.id)
	}
}

// onWithdrawal reports whether a REJ is that of a dialler who has stopped waiting.
func (m *Manager) onWithdrawal(from netip.AddrPort, rej *mad.Message) bool {
	r := m.byCaller[remote{from, rej.LocalID}]
	if r == nil || !r.concerns(rej) {
		return false
	}
	m.remove(r)
	return true
}

// Reject refuses a request.
func (m *Manager) Reject(id uint64, privateData []byte) error {
	r := m.pending[id]
	if r == nil {
		return ErrRequestGone
	}
	m.conclude(r, refusal(&r.Message, verbs.RejectConsumer, bytes.Clone(privateData)))
	return nil
}

// Unlisten refuses the requests for a service that have had no answer.
func (m *Manager) Unlisten(service uint16) {
	for _, id := range slices.Sorted(maps.Keys(m.pending)) {
		if r := m.pending[id]; r.Service == service {
			m.conclude(r, refusal(&r.Message, verbs.RejectNoListener, nil))
		}
	}
}

// Accept answers a request with the handshake's queue pair.
func (h *Handshake) Accept(id uint64, params verbs.ConnParams) error {
	m := h.manager
	r := m.pending[id]
	switch {
	case r == nil:
		return ErrRequestGone
	case !(&verbs.ConnRequest{Type: r.Type}).Suits(h.qp.Type):
		return fmt.Errorf("%w: the request is for %v, and the queue pair is %v", verbs.ErrInvalid, r.Type, h.qp.Type)
	case r.Type == verbs.UD:
		return m.answerLookup(r, h.qp, params.PrivateData)
	case r.Version == 0 && params.PathMTU != 0 && r.PathMTU > params.PathMTU:
		m.conclude(r, refusal(&r.Message, verbs.RejectMTU, nil))
		return fmt.Errorf("%w: %v wants a path MTU of %d", verbs.ErrRejected, r.from, r.PathMTU)
	}
	switch crossing := (h.peer == r.from || r.Translated) && r.Version != 0 && (r.from != m.addr || r.LocalID != h.localID); {
	case h.phase == dialling && crossing:
		if h.yields(r) {
			h.accept(r, params)
		}
	case h.phase == connected && crossing && h.remoteID == r.LocalID: // and the other has been
	default:
		if err := h.prepare(); err != nil {
			return err
		}
		h.accept(r, params)
	}
	m.remove(r.record)
	return nil
}

// yields reports whether to answer the request of a peer that this side is dialling. Each side ranks the two requests
// alike, by the addresses that their senders know themselves by, and only the greater is answered. But a NAT may let only
// the lesser through.
func (h *Handshake) yields(r *request) bool {
	m := h.manager
	barred := r.Translated && h.view == m.direct(h.peer) && h.waited >= natPatience
	return barred || cmp.Or(m.View(r.from).To.Compare(m.addr), cmp.Compare(r.LocalID, h.localID)) > 0
}
