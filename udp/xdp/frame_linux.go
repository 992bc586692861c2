package xdp

import (
	"encoding/binary"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/udp/internal/checksum"
)

// The lengths of headers. A frame in the rings has no tag, option or extension.
const (
	macLen      = 6
	ethernetLen = 14
	ipv4Len     = 20
	ipv6Len     = 40
	udpLen      = 8
	minFrameLen = 60
)

// The places of fields in a frame.
const (
	etherType = 12

	ipv4Version     = ethernetLen
	ipv4Class       = ethernetLen + 1
	ipv4Length      = ethernetLen + 2
	ipv4ID          = ethernetLen + 4
	ipv4Fragment    = ethernetLen + 6
	ipv4Protocol    = ethernetLen + 9
	ipv4Checksum    = ethernetLen + 10
	ipv4Source      = ethernetLen + 12
	ipv4Destination = ethernetLen + 16
	ipv4UDP         = ethernetLen + ipv4Len

	ipv6Version     = ethernetLen
	ipv6Length      = ethernetLen + 4
	ipv6Protocol    = ethernetLen + 6
	ipv6Source      = ethernetLen + 8
	ipv6Destination = ethernetLen + 24
	ipv6UDP         = ethernetLen + ipv6Len
)

// The places of fields in the UDP header, which starts with the source port.
const (
	udpPort     = 2
	udpLength   = 4
	udpChecksum = 6
)

const (
	plainIPv4    = 4<<4 | ipv4Len/4
	dontFragment = 0x4000
	// The ECN field is the low two bits of the traffic class (RFC 3168 §5).
	ecnCapable, ecnCongested = 0b10, 0b11
)

var be = binary.BigEndian

// A layout says where the frames of one IP version have their addresses and, right after those, their UDP header.
type layout struct{ source, udp int }

func layoutOf(ip netip.Addr) layout {
	if ip.Is4() {
		return layout{ipv4Source, ipv4UDP}
	}
	return layout{ipv6Source, ipv6UDP}
}

func (l layout) ipv4() bool   { return l.udp == ipv4UDP }
func (l layout) payload() int { return l.udp + udpLen }

// A template is the headers of the frames to one address, less the fields that differ between them.
type template struct {
	bytes [64]byte // the zeros at the end pad a short frame
	layout
	sum uint64 // of what the checksum covers: IPv4's own header, or the addresses and protocol of IPv6
}

func newTemplate(fromMAC, toMAC net.HardwareAddr, from netip.AddrPort, to netip.Addr, hops uint8) template {
	t := template{layout: layoutOf(to)}
	h := t.bytes[:]
	copy(h, toMAC)
	copy(h[len(toMAC):], fromMAC)
	copy(h[t.source:], append(from.Addr().AsSlice(), to.AsSlice()...))
	be.PutUint16(h[t.udp:], from.Port())
	if t.ipv4() {
		be.PutUint16(h[etherType:], unix.ETH_P_IP)
		be.PutUint16(h[ipv4Fragment:], dontFragment)
		h[ipv4Version], h[ipv4Protocol-1], h[ipv4Protocol] = plainIPv4, hops, unix.IPPROTO_UDP
		t.sum = checksum.Sum(h[ethernetLen:ipv4UDP])
	} else {
		be.PutUint16(h[etherType:], unix.ETH_P_IPV6)
		h[ipv6Protocol], h[ipv6Protocol+1] = unix.IPPROTO_UDP, hops
		t.sum = checksum.Sum(h[ipv6Source:ipv6UDP]) + unix.IPPROTO_UDP
	}
	return t
}

// write puts in h the headers for a run's i-th datagram. Over IPv4 they have no UDP checksum, like a RoCE card's.
func (t *template) write(h *[64]byte, port uint16, dscp uint8, i int, datagram []byte) {
	*h = t.bytes
	class, length := dscp<<2|ecnCapable, uint16(udpLen+len(datagram))
	if t.ipv4() {
		h[ipv4Class] = class
		be.PutUint16(h[ipv4Length:], ipv4Len+length)
		be.PutUint16(h[ipv4ID:], uint16(i))
		be.PutUint16(h[ipv4Checksum:], ^checksum.Fold(t.sum+uint64(class)+uint64(ipv4Len+length)+uint64(i)))
		be.PutUint16(h[ipv4UDP+udpPort:], port)
		be.PutUint16(h[ipv4UDP+udpLength:], length)
		return
	}
	be.PutUint16(h[ipv6Version:], 6<<12|uint16(class)<<4)
	be.PutUint16(h[ipv6Length:], length)
	be.PutUint16(h[ipv6UDP+udpPort:], port)
	be.PutUint16(h[ipv6UDP+udpLength:], length)
	field := ^checksum.Fold(t.sum + uint64(be.Uint16(h[ipv6UDP:])) + uint64(port) + 2*uint64(length) + checksum.Sum(datagram))
	if field == 0 {
		field = 0xffff // zero would mean none
	}
	be.PutUint16(h[ipv6UDP+udpChecksum:], field)
}

// parse reads a frame that the program has let through. The datagram is nil if the frame is damaged.
func (l layout) parse(frame []byte) (from netip.AddrPort, datagram []byte, congested bool) {
	header := frame[l.udp:][:udpLen]
	length := int(be.Uint16(header[udpLength:]))
	end := l.udp + length
	if end > len(frame) {
		return from, nil, false
	}
	if be.Uint16(header[udpChecksum:]) != 0 && checksum.Fold(checksum.Sum(frame[l.source:end])+unix.IPPROTO_UDP+uint64(length)) != 0xffff {
		return from, nil, false
	}
	datagram, port := frame[l.payload():end:end], be.Uint16(header)
	if !l.ipv4() {
		from = netip.AddrPortFrom(netip.AddrFrom16([16]byte(frame[ipv6Source:])), port)
		return from, datagram, frame[ipv6Version+1]>>4&ecnCongested == ecnCongested
	}
	if checksum.Fold(checksum.Sum(frame[ethernetLen:ipv4UDP])) != 0xffff {
		return from, nil, false
	}
	from = netip.AddrPortFrom(netip.AddrFrom4([4]byte(frame[ipv4Source:])), port)
	return from, datagram, frame[ipv4Class]&ecnCongested == ecnCongested
}
