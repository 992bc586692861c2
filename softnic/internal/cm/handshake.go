package cm

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/reliable"
	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/verbs"
)

// An End is a transport's half of a queue pair, as the manager sees it.
type End interface {
	// Terms returns what this end allows, given the program's limit on the path MTU, if it has one.
	Terms(limit int) (block mad.Block, pathMTU int)
	// Agree sets the connection up from the queue pair's attributes, and for a Verbena peer from the block that both allow.
	Agree(block mad.Block)
	// Open lets the connection carry traffic.
	Open()
	// Expected is the next packet that this end would take, and Taken is told that of the peer when it disconnects.
	Expected() uint32
	Taken(next uint32)
	// Halt lets go of the requests, as the queue pair is about to enter Error.
	Halt()
	// Moved says that the connection has gone over to another rail.
	Moved()
}

// A phase is how far a handshake has come. A failure of the queue pair leaves it connected.
type phase uint8

const (
	unmanaged phase = iota
	dialling        // REQ sent
	accepting       // REP sent
	connected
	disconnecting // DREQ sent
	disconnected
)

func (p phase) repeats() bool { return p == dialling || p == accepting || p == disconnecting }

// A Handshake is a queue pair's part in the manager's exchanges: REQ, REP and RTU, and later DREQ and DREP.
type Handshake struct {
	manager *Manager
	qp      *queue.Pair
	end     End

	phase                     phase
	version                   uint8 // of the block in its messages
	elastic                   bool
	localID, remoteID, peerQP uint32
	peer                      netip.AddrPort
	transaction               uint64
	rails                     *rails // nil unless it has several
	*exchange                        // nil unless the phase repeats
}

// An exchange is what a handshake needs only while it waits for an answer.
type exchange struct {
	repeater
	timer    *timer.Timer
	view     mad.Route // that a REQ is made for
	deferred bool      // the peer has asked for more time
	params   *verbs.ConnParams
	peerData []byte
}

// NewHandshake returns that of a queue pair which has not used the manager.
func (m *Manager) NewHandshake(qp *queue.Pair, end End) Handshake {
	return Handshake{manager: m, qp: qp, end: end}
}

// Accepting reports whether the dialler has yet to confirm.
func (h *Handshake) Accepting() bool { return h.phase == accepting }

// Elastic reports whether the packets may be fitted to the path: the peer is a Verbena device, and the program has not
// chosen their size.
func (h *Handshake) Elastic() bool { return h.elastic }

// CanModify refuses to let the program connect a queue pair that is dialling.
func (h *Handshake) CanModify(to verbs.State) error {
	if h.phase == dialling && to == verbs.RTR {
		return fmt.Errorf("%w: queue pair %d is dialling", verbs.ErrBusy, h.qp.Num)
	}
	return nil
}

// Reset forgets the connection.
func (h *Handshake) Reset() {
	m := h.manager
	h.Withdraw()
	h.stopChecking()
	h.enter(unmanaged)
	if key := (remote{h.peer, h.peerQP}); m.peers[key] == h {
		delete(m.peers, key)
		m.retire(h)
	}
	delete(m.handshakes, h.localID)
	*h = m.NewHandshake(h.qp, h.end)
}

// prepare draws the numbers that a stranger must not guess, if the queue pair is free to connect.
func (h *Handshake) prepare() error {
	m := h.manager
	if err := h.qp.CheckFree(h.phase != unmanaged); err != nil {
		return err
	}
	random, psn := m.Core.Rand(), m.FirstPSN
	for h.localID == 0 || m.handshakes[h.localID] != nil {
		h.localID = random.Uint32()
	}
	if m.handshakes[h.localID], h.transaction = h, random.Uint64(); psn == 0 {
		psn = random.Uint32()
	}
	h.qp.Attr.RecvPSN = psn & reliable.Mask
	h.qp.Enter(verbs.Init, nil)
	return nil
}

// Connect dials a listener.
func (h *Handshake) Connect(to netip.AddrPort, params verbs.ConnParams) error {
	m := h.manager
	if m.Anonymous && params.Rail != 0 {
		return fmt.Errorf("%w: a device that keeps to the standard has only its first rail", verbs.ErrInvalid)
	}
	if err := h.prepare(); err != nil {
		return err
	}
	params.PrivateData = bytes.Clone(params.PrivateData)
	h.enter(dialling)
	h.peer, h.view, h.params, h.version = to, m.View(to), &params, m.firstVersion()
	if h.rails = nil; !m.Anonymous && h.view == m.direct(to) {
		h.rails = m.newRails(params.Rails, uint8(params.Rail))
	}
	h.repeat()
	return nil
}

func (h *Handshake) accept(r *request, params verbs.ConnParams) {
	params.PrivateData = bytes.Clone(params.PrivateData)
	h.enter(accepting)
	h.peer, h.params, h.peerData, h.transaction = r.from, &params, r.PrivateData, r.Transaction
	h.rails = h.manager.newRails(r.Rails.Addrs, r.Rails.Own)
	h.agree(&r.Message)
	h.repeat()
}

// Establish ends the accepting. A packet for the queue pair does so as well as an RTU, since only a peer that got our REP
// knows its number.
func (h *Handshake) Establish() {
	h.qp.Owner.Notify(verbs.Event{Kind: verbs.Established, PrivateData: h.peerData})
	h.enter(connected)
	h.end.Open()
}

// Withdraw stops making a connection.
func (h *Handshake) Withdraw() {
	switch h.phase {
	case dialling:
		m := h.newMessage(mad.REJ)
		m.Subject, m.Reason = mad.AboutOther, verbs.RejectTimeout
		h.send(h.manager.View(h.peer), m, true)
		h.enter(unmanaged)
	case accepting:
		h.enter(connected) // for all that we know
	}
}

// abort ends a connection that was never made, or that the peer has forgotten.
func (h *Handshake) abort(cause error) {
	h.enter(unmanaged)
	h.fail(cause)
}

func (h *Handshake) fail(cause error) {
	h.end.Halt()
	h.qp.Enter(verbs.Error, cause)
}

// Disconnect tells the peer of a queue pair in Error, and leads to a Disconnected event unless there has been one.
func (h *Handshake) Disconnect() {
	switch h.phase {
	case unmanaged:
		h.finishDisconnecting()
	case connected:
		h.transaction = h.manager.Core.Rand().Uint64()
		h.enter(disconnecting)
		h.repeat()
	}
}

func (h *Handshake) finishDisconnecting() {
	h.enter(disconnected)
	h.qp.Owner.Notify(verbs.Event{Kind: verbs.Disconnected})
}

func (h *Handshake) enter(p phase) {
	if h.exchange != nil {
		h.timer.Stop()
	}
	if h.phase, h.exchange = p, nil; p.repeats() {
		h.exchange = &exchange{timer: h.manager.Core.NewTimer(verbs.JobFunc(h.repeat))}
	}
}

// repeat sends the phase's message, now and until there is an answer.
func (h *Handshake) repeat() {
	switch m, now := h.manager, h.manager.Core.Now(); {
	case h.phase == disconnecting && h.next(now, farewellRepeat, farewellPatience):
		h.sendDREQ()
	case h.phase == disconnecting:
		h.finishDisconnecting()
		return
	case !h.next(now, maxRepeat, m.Patience):
		if h.Withdraw(); h.qp.Sends.Len() > 0 {
			h.qp.Finish(verbs.RetryExceeded)
		}
		h.fail(m.Wire.Silence(h.peer, m.Patience))
		return
	case h.phase == dialling:
		h.sendOffer(mad.REQ)
	default:
		h.sendOffer(mad.REP)
	}
	h.timer.Set(h.at)
}

func (h *Handshake) newMessage(attribute mad.Attribute) *mad.Message {
	return &mad.Message{
		Attribute: attribute, Transaction: h.transaction, LocalID: h.localID, RemoteID: h.remoteID,
		Block: mad.Block{Version: h.version},
	}
}

// sendDREQ gives a Verbena peer a last acknowledgement, so that requests which arrived do not fail for want of one.
func (h *Handshake) sendDREQ() {
	m := h.newMessage(mad.DREQ)
	if m.QPN = h.peerQP; h.version != 0 {
		m.PrivateData = binary.BigEndian.AppendUint32(nil, h.end.Expected())
	}
	h.send(h.manager.View(h.peer), m, h.waited > 0)
}
