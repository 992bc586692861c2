package roce

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	firstRepeat = 2 * time.Millisecond
	maxRepeat   = 250 * time.Millisecond
	// A peer may exit as soon as it has answered a DREQ, so a lost answer must not be awaited for long. What matters is
	// that one of the DREQs arrives.
	farewellRepeat   = 10 * time.Millisecond
	farewellPatience = 150 * time.Millisecond
)

// A handshake is a connection's part in the connection manager's exchanges: REQ, REP and RTU, and later DREQ and DREP.
type handshake struct {
	localID, remoteID uint32
	transaction       uint64
	firstPSN          uint32 // that we expect
	service           uint16
	ownData, peerData []byte

	repeatAt, interval, waited time.Duration
}

// prepare draws the numbers that a stranger must not guess.
func (c *conn) prepare() {
	random := c.port.core.Rand()
	c.localID, c.transaction = random.Uint32()<<24|c.num, random.Uint64()
	if c.firstPSN = c.port.config.FirstPSN; c.firstPSN == 0 {
		c.firstPSN = random.Uint32()
	}
	c.firstPSN &= wire.Mask24
}

func (c *conn) Connect(to netip.AddrPort, params verbs.ConnParams) error {
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	switch {
	case c.state != idle:
		return fmt.Errorf("%w: queue pair %d has been connected before", verbs.ErrInvalid, c.num)
	case !to.Addr().Is4() || to.Addr().IsUnspecified() || to.Port() == 0:
		return fmt.Errorf("%w: %v is not an IPv4 address and port", verbs.ErrInvalid, to)
	}
	c.peer, c.service, c.ownData = to, params.Service, bytes.Clone(params.PrivateData)
	c.begin(dialling)
	return nil
}

func (c *conn) accept(from netip.AddrPort, req *wire.Message, data []byte) {
	c.peer, c.transaction = from, req.Transaction
	c.ownData, c.peerData = bytes.Clone(data), bytes.Clone(req.PrivateData)
	c.agree(req)
	c.port.cm.accepted[caller{from, req.LocalID}] = c
	c.begin(accepting)
}

func (c *conn) Disconnect() {
	switch c.state {
	case idle, dialling:
		c.end(verbs.Event{Kind: verbs.Disconnected})
	case accepting, established:
		c.halt()
		c.responses = responses{}
		c.transaction = c.port.core.Rand().Uint64()
		c.begin(disconnecting)
	}
}

// begin enters a state that repeats its message until there is an answer.
func (c *conn) begin(s state) {
	c.state, c.repeatAt, c.interval, c.waited = s, 0, 0, 0
	c.wake()
}

func (c *conn) repeat(now time.Duration) {
	if now < c.repeatAt {
		c.timer.Advance(c.repeatAt)
		return
	}
	c.waited += c.interval
	c.interval = min(max(2*c.interval, firstRepeat), maxRepeat)
	switch {
	case c.state == disconnecting && c.waited >= farewellPatience:
		c.end(verbs.Event{Kind: verbs.Disconnected})
		return
	case c.state == disconnecting:
		c.interval = min(c.interval, farewellRepeat)
		c.sendDREQ()
	case c.waited >= c.port.config.Patience:
		c.giveUp()
		return
	case c.state == dialling:
		c.sendOffer(wire.REQ)
	default:
		c.sendOffer(wire.REP)
	}
	c.repeatAt = now + c.interval
	c.timer.Advance(c.repeatAt)
}

func (c *conn) newMessage(attribute wire.Attribute) *wire.Message {
	return &wire.Message{Attribute: attribute, Transaction: c.transaction, LocalID: c.localID, RemoteID: c.remoteID}
}

// sendOffer sends a REQ or a REP, which both state what this end allows.
func (c *conn) sendOffer(attribute wire.Attribute) {
	p, m := c.port, c.newMessage(attribute)
	m.QPN, m.PSN, m.Service, m.ReadDepth, m.PrivateData = c.num, c.firstPSN, c.service, readDepth, c.ownData
	m.Extensions, m.Datagram = uint8(AllExtensions&^p.config.Disable), p.link.Limits().Datagram
	m.PathMTU, m.Window = pathMTU(m.Datagram), p.budget.Window(p.core.Now(), m.Datagram)
	p.cm.send(c.peer, m)
}

// agree sets the connection up from the peer's offer.
func (c *conn) agree(offer *wire.Message) {
	p := c.port
	c.remoteID, c.peerQP = offer.LocalID, offer.QPN
	c.path = newPath(Extensions(offer.Extensions)&AllExtensions&^p.config.Disable, min(offer.Datagram, p.link.Limits().Datagram))
	c.receiver = recovery.NewReceiver(p.budget, recovery.Seq(c.firstPSN))
	c.sender = recovery.NewSender(recovery.SenderConfig{
		First: recovery.Seq(offer.PSN), Window: offer.Window, Controller: p.config.NewController(),
		Patience: p.config.Patience, GoBackN: !c.has(SelectiveRepeat),
	})
	c.window = wire.WindowOf(p.budget.Window(p.core.Now(), c.datagram))
}

func (c *conn) establish(peerData []byte) {
	c.state, c.ownData, c.peerData = established, nil, nil
	c.qp.Notify(verbs.Event{Kind: verbs.Established, PrivateData: peerData})
	c.wake()
}

// sendDREQ carries a last acknowledgement, so that requests which arrived do not fail for want of one.
func (c *conn) sendDREQ() {
	m := c.newMessage(wire.DREQ)
	m.QPN, m.PrivateData = c.peerQP, binary.BigEndian.AppendUint32(nil, uint32(c.receiver.Next())&wire.Mask24)
	c.port.cm.send(c.peer, m)
}

// onMessage handles a message that proved the key and names this connection.
func (c *conn) onMessage(m *wire.Message) {
	current := m.Transaction == c.transaction
	switch m.Attribute {
	case wire.REP:
		if c.state == dialling && current {
			c.agree(m)
			c.establish(bytes.Clone(m.PrivateData))
		}
		switch ours := m.LocalID == c.remoteID; {
		case ours && c.state == established:
			c.port.cm.send(c.peer, c.newMessage(wire.RTU))
		case ours && c.state == disconnecting: // the DREQ answers it
		default:
			c.port.cm.reject(c.peer, m, wire.RejectStale, "the dialler has gone")
		}
	case wire.RTU:
		if c.state == accepting && current {
			c.establish(c.peerData)
		}
	case wire.DREQ:
		c.onDREQ(m)
	case wire.DREP:
		if c.state == disconnecting && current {
			c.end(verbs.Event{Kind: verbs.Disconnected})
		}
	}
}

func (c *conn) onDREQ(m *wire.Message) {
	c.port.cm.send(c.peer, answer(m, wire.DREP))
	if c.state == ended || c.state != dialling && m.LocalID != c.remoteID {
		return
	}
	if c.state == established && len(m.PrivateData) == 4 {
		c.acknowledged(c.port.core.Now(), unwrap(binary.BigEndian.Uint32(m.PrivateData), c.sender.Oldest()), nil)
	}
	c.responses = responses{}
	c.end(verbs.Event{Kind: verbs.Disconnected})
}

func (c *conn) onREJ(m *wire.Message) {
	if c.state == dialling && !m.RejectsREP || c.state == accepting && m.RejectsREP {
		c.fail(fmt.Errorf("%w by %v (reason %d): %q", verbs.ErrRejected, c.peer, m.Reason, m.PrivateData))
	}
}
