package roce

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
)

func (p *port) SendMAD(rail uint8, to netip.AddrPort, view mad.Route, payload []byte) {
	o := &p.rails[rail]
	p.cmPSN++
	o.outbound.Reset(&o.Addr, &to)
	o.outbound.Translate(view.From, view.To)
	defer o.outbound.Reset(&o.Addr, &o.Addr) // the view may not be the one that other packets get
	o.sendControl(&to, 0, &wire.Packet{
		Opcode: wire.UDSendOnly, DestQP: mad.QP, PSN: p.cmPSN, DETH: wire.DETH{QKey: mad.QKey, SrcQP: mad.QP}, Payload: payload,
	}, nil)
}

// decodeMAD reports whether a packet holds a message of the connection manager.
func decodeMAD(packet *wire.Packet, message *mad.Message) bool {
	return packet.Opcode == wire.UDSendOnly && packet.DestQP == mad.QP && packet.DETH.QKey == mad.QKey &&
		message.Parse(packet.Payload)
}

// receiveUnverified drops a datagram whose ICRC is wrong, but looks first for a connection message that has crossed a NAT.
func (p *port) receiveUnverified(ident wire.Ident) {
	var packet wire.Packet
	var message mad.Message
	if p.multicast || p.rail != 0 || !packet.Decode(p.datagram) || !decodeMAD(&packet, &message) ||
		!p.ReceiveUnverified(p.inbound.From, (*mad.MAD)(packet.Payload), &message) {
		p.dropForICRC(ident)
		return
	}
	p.drop(&p.counters.BadCRC, because("the ICRC is wrong, as a NAT has rewritten the addresses or ports"))
}

func (p *port) receiveMAD(packet *wire.Packet, ident wire.Ident) {
	var message mad.Message
	if !decodeMAD(packet, &message) {
		p.drop(&p.counters.Malformed, because("it is no message of the connection manager"))
		return
	}
	if message.Version != 0 && !ident.Predicted() {
		p.receiveUnverified(ident)
		return
	}
	if objection, stray := p.Receive(p.rail, p.replyAddr(message.Version != 0), packet.Payload, &message); stray {
		p.drop(&p.counters.Strays, because("it belongs to no connection"))
	} else if objection != "" {
		p.drop(&p.counters.Refused, because(objection))
	}
}

func (p *port) Silence(peer netip.AddrPort, waited time.Duration) error {
	return p.rails[0].silence(peer, waited, peer.Port() == Port)
}

// silence adds what may explain that of a peer. One that may be standard, and has never been heard, is a stranger.
func (o *outlet) silence(peer netip.AddrPort, waited time.Duration, stranger bool) error {
	p, err := o.port, o.Out.Silence(peer, waited)
	if stranger {
		err = fmt.Errorf("%w (a standard peer drops all that has crossed a NAT, as the ICRC covers the addresses)", err)
	}
	if peer.Port() == Port && p.addr.Port() != Port {
		return fmt.Errorf("%w (a standard peer answers only to port %d, and this device is at %v)", err, Port, p.addr)
	}
	return err
}
