package capture

import (
	"errors"
	"net/netip"
	"time"
)

// A record of a feed is its kind, and then either a link's addresses or a packet's head, remark and data.
const (
	linkRecord = iota
	packetRecord

	addrLen = 18
	headLen = 1 + 2*addrLen + 25
)

var errRecord = errors.New("a record is malformed")

func encodeLink(addrs []netip.AddrPort) []byte {
	b := []byte{linkRecord}
	for _, addr := range addrs {
		b = appendAddr(b, addr)
	}
	return b
}

func parseLink(record []byte) (addrs []netip.AddrPort) {
	for b := record[1:]; len(b) >= addrLen; b = b[addrLen:] {
		addrs = append(addrs, parseAddr(b))
	}
	return addrs
}

// appendHead appends all of a packet's record but the data.
func appendHead(b []byte, p *Packet) []byte {
	b = appendAddr(appendAddr(append(b, packetRecord), p.Src), p.Dst)
	b = le.AppendUint32(le.AppendUint32(le.AppendUint64(b, uint64(p.Time.UnixNano())), p.Seq), p.Ack)
	remark := clip(p.Remark)
	b = le.AppendUint16(le.AppendUint16(b, p.ID), uint16(len(remark)))
	return append(append(b, byte(p.Protocol), p.DSCP, p.Flags, bit(p.Inbound), bit(p.Congested)), remark...)
}

// parsePacket returns a packet that refers to the record.
func parsePacket(record []byte) (Packet, error) {
	const maxData = 1<<16 - 1 - udpLen
	if len(record) < headLen || record[0] != packetRecord {
		return Packet{}, errRecord
	}
	b, rest := record[1+2*addrLen:], record[headLen:]
	remark := int(le.Uint16(b[18:]))
	if remark > len(rest) || len(rest)-remark > maxData {
		return Packet{}, errRecord
	}
	return Packet{
		Src: parseAddr(record[1:]), Dst: parseAddr(record[1+addrLen:]),
		Time: time.Unix(0, int64(le.Uint64(b))), Segment: Segment{Seq: le.Uint32(b[8:]), Ack: le.Uint32(b[12:]), Flags: b[22]},
		ID: le.Uint16(b[16:]), Protocol: Protocol(b[20]), DSCP: b[21], Inbound: b[23] != 0, Congested: b[24] != 0,
		Remark: string(rest[:remark]), Data: rest[remark:],
	}, nil
}

func appendAddr(b []byte, addr netip.AddrPort) []byte {
	ip := addr.Addr().As16()
	return le.AppendUint16(append(b, ip[:]...), addr.Port())
}

func parseAddr(b []byte) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b)).Unmap(), le.Uint16(b[16:]))
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
