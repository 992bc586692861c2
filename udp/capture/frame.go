package capture

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/verbena-mpi/verbena/internal/crc"
	"github.com/verbena-mpi/verbena/udp/internal/checksum"
)

const (
	rocePort = 4791

	ipv4Len = 20
	ipv6Len = 40
	udpLen  = 8
	tcpLen  = 20
	bthLen  = 12
	icrcLen = 4

	protocolTCP = 6
	protocolUDP = 17
)

var be, le = binary.BigEndian, binary.LittleEndian

// synOptions allow the longest segment, and scale the window to 1 GiB, so that no analyser finds it full.
var synOptions = []byte{2, 4, maxSegment >> 8, maxSegment & 0xff, 1, 3, 3, 14}

// appendFrame appends the packet as IP.
func appendFrame(b []byte, p *Packet) []byte {
	protocol, size, sumAt := byte(protocolUDP), udpLen+len(p.Data), 6
	var options []byte
	if p.Protocol == TCP {
		if p.Flags&syn != 0 {
			options = synOptions
		}
		protocol, size, sumAt = protocolTCP, tcpLen+len(options)+len(p.Data), 16
	}
	start := len(b)
	b = appendIP(b, p, protocol, size)
	middle := len(b)
	b = be.AppendUint16(be.AppendUint16(b, p.Src.Port()), p.Dst.Port())
	if p.Protocol == TCP {
		b = be.AppendUint32(be.AppendUint32(b, p.Seq), p.Ack)
		b = append(append(b, byte(tcpLen+len(options))/4<<4, p.Flags, 0xff, 0xff, 0, 0, 0, 0), options...)
	} else {
		b = append(be.AppendUint16(b, uint16(size)), 0, 0)
	}
	b = append(b, p.Data...)

	ip, transport := b[start:middle], b[middle:]
	if p.Protocol == RoCE {
		if p.Inbound && len(ip) == ipv4Len {
			solveID(b[start:])
		}
		moveToRoCEPort(transport)
	}
	addresses := ip[8:]
	if len(ip) == ipv4Len {
		addresses = ip[12:]
		be.PutUint16(ip[10:], ^checksum.Fold(checksum.Sum(ip)))
	}
	sum := ^checksum.Fold(uint64(protocol) + uint64(size) + checksum.Sum(addresses) + checksum.Sum(transport))
	if sum == 0 && protocol == protocolUDP { // which would mean that there is none
		sum = 0xffff
	}
	be.PutUint16(transport[sumAt:], sum)
	return b
}

func appendIP(b []byte, p *Packet, protocol byte, payload int) []byte {
	const dontFragment, capable, congested = 0x40, 0b10, 0b11
	class, hops := p.DSCP<<2, byte(64)
	switch {
	case p.Congested:
		class |= congested
	case protocol == protocolUDP:
		class |= capable
	}
	if p.Dst.Addr().IsMulticast() {
		hops = 1
	}
	src, dst := p.Src.Addr().As16(), p.Dst.Addr().As16()
	if !p.Dst.Addr().Is4() {
		b = be.AppendUint16(be.AppendUint32(b, 6<<28|uint32(class)<<20), uint16(payload))
		return append(append(append(b, protocol, hops), src[:]...), dst[:]...)
	}
	b = be.AppendUint16(be.AppendUint16(append(b, 4<<4|ipv4Len/4, class), uint16(ipv4Len+payload)), p.ID)
	return append(append(append(b, dontFragment, 0, hops, protocol, 0, 0), src[12:]...), dst[12:]...)
}

// moveToRoCEPort changes a datagram's destination, and its ICRC by just what that adds, as a CRC is linear. So an ICRC that
// was wrong stays wrong.
func moveToRoCEPort(datagram []byte) {
	change := bits.ReverseBytes16(be.Uint16(datagram[2:]) ^ rocePort)
	be.PutUint16(datagram[2:], rocePort)
	if end := len(datagram) - icrcLen; end >= udpLen+bthLen {
		le.PutUint32(datagram[end:], le.Uint32(datagram[end:])^crc.Shift(uint32(change), end-2))
	}
}

// solveID gives an IPv4 packet of RoCE the ID and Don't Fragment that make its ICRC right, if any do.
func solveID(packet []byte) {
	const headers, idAt, free = ipv4Len + udpLen + bthLen, 4, 0x40<<16 | 0xffff
	end := len(packet) - icrcLen
	if end < headers {
		return
	}
	masked := [headers]byte(packet)
	for _, at := range [...]int{1, 8, 10, 11, ipv4Len + 6, ipv4Len + 7, ipv4Len + udpLen + 4} { // what may change on the way
		masked[at] = 0xff
	}
	state := crc.Update(crc.Update(afterLinkHeader, masked[:]), packet[headers:end])
	if change := crc.Unshift(^state^le.Uint32(packet[end:]), end-idAt); change&^free == 0 {
		le.PutUint32(packet[idAt:], le.Uint32(packet[idAt:])^change)
	}
}

// afterLinkHeader is the ICRC's state after the ones that stand for InfiniBand's.
var afterLinkHeader = crc.Update(^uint32(0), slices.Repeat([]byte{0xff}, 8))
