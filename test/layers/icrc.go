package layers

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"net/netip"
	"slices"

	"github.com/google/gopacket"
	gplayers "github.com/google/gopacket/layers"
)

const (
	icrcSize = 4
	udpSize  = 8
	ipv4Size = 20 // without options
	ipv6Size = 40
)

// ICRC computes the invariant CRC of an IPv4 or IPv6 packet, which must end with the four bytes
// that hold it. IPv6 extension headers are not supported.
func ICRC(packet []byte) (uint32, error) {
	if len(packet) < ipv4Size {
		return 0, fmt.Errorf("ICRC: IP header: %w", ErrTruncated)
	}

	// Whatever a router or switch may change counts as all ones.
	p := slices.Clone(packet)
	var ipSize int
	var protocol byte
	switch version := p[0] >> 4; version {
	case 4:
		ipSize, protocol = int(p[0]&0x0f)*4, p[9]
		p[1], p[8], p[10], p[11] = 0xff, 0xff, 0xff, 0xff // TOS, TTL, checksum
	case 6:
		ipSize, protocol = ipv6Size, p[6]
		p[0], p[1], p[2], p[3], p[7] = 0x6f, 0xff, 0xff, 0xff, 0xff // traffic class, flow label, hop limit
	default:
		return 0, fmt.Errorf("ICRC: unknown IP version %d", version)
	}
	if ipSize < ipv4Size || len(p) < ipSize+udpSize+bthSize+icrcSize {
		return 0, fmt.Errorf("ICRC: %w", ErrTruncated)
	}
	if gplayers.IPProtocol(protocol) != gplayers.IPProtocolUDP {
		return 0, fmt.Errorf("ICRC: IP protocol %d is not UDP", protocol)
	}
	udp, bth := p[ipSize:], p[ipSize+udpSize:]
	udp[6], udp[7] = 0xff, 0xff // checksum
	bth[4] = 0xff               // FECN, BECN

	routeHeader := bytes.Repeat([]byte{0xff}, 8) // InfiniBand's, which Ethernet replaces
	return crc32.ChecksumIEEE(append(routeHeader, p[:len(p)-icrcSize]...)), nil
}

// VerifyICRC checks the invariant CRC that ends an IP packet. A mismatch wraps [ErrICRC].
func VerifyICRC(packet []byte) error {
	want, err := ICRC(packet)
	if err != nil {
		return err
	}
	if got := storedICRC(packet); got != want {
		return fmt.Errorf("%w: %#08x, want %#08x", ErrICRC, got, want)
	}
	return nil
}

func storedICRC(packet []byte) uint32 {
	return binary.LittleEndian.Uint32(packet[len(packet)-icrcSize:])
}

// An Envelope is the part of the IP and UDP headers that the ICRC covers. It stands for an IPv4
// header with DF set and no options, or for an IPv6 header.
type Envelope struct {
	Src, Dst netip.AddrPort
	ID       uint16 // IPv4 only
}

// ICRC computes the invariant CRC of a UDP payload, which must end with the four bytes that hold it.
func (e Envelope) ICRC(payload []byte) (uint32, error) {
	packet, err := e.Wrap(payload)
	if err != nil {
		return 0, err
	}
	return ICRC(packet)
}

// Verify checks the invariant CRC that ends a UDP payload. A mismatch wraps [ErrICRC].
func (e Envelope) Verify(payload []byte) error {
	packet, err := e.Wrap(payload)
	if err != nil {
		return err
	}
	return VerifyICRC(packet)
}

// Wrap returns the IP packet that carries a UDP payload.
func (e Envelope) Wrap(payload []byte) ([]byte, error) {
	const hopLimit = 64
	var ip interface {
		gopacket.NetworkLayer
		gopacket.SerializableLayer
	}
	room := math.MaxUint16 - udpSize
	switch src, dst := e.Src.Addr().Unmap(), e.Dst.Addr().Unmap(); {
	case src.Is4() && dst.Is4():
		room -= ipv4Size
		ip = &gplayers.IPv4{
			Version: 4, Id: e.ID, Flags: gplayers.IPv4DontFragment, TTL: hopLimit,
			Protocol: gplayers.IPProtocolUDP, SrcIP: src.AsSlice(), DstIP: dst.AsSlice(),
		}
	case src.Is6() && dst.Is6():
		ip = &gplayers.IPv6{
			Version: 6, HopLimit: hopLimit,
			NextHeader: gplayers.IPProtocolUDP, SrcIP: src.AsSlice(), DstIP: dst.AsSlice(),
		}
	default:
		return nil, fmt.Errorf("envelope: %v and %v are not both IPv4 or both IPv6", e.Src, e.Dst)
	}
	if len(payload) > room {
		return nil, fmt.Errorf("envelope: %d bytes do not fit a UDP datagram", len(payload))
	}
	udp := &gplayers.UDP{SrcPort: gplayers.UDPPort(e.Src.Port()), DstPort: gplayers.UDPPort(e.Dst.Port())}
	if err := udp.SetNetworkLayerForChecksum(ip); err != nil {
		return nil, err
	}
	return serialize(ip, udp, gopacket.Payload(payload))
}
