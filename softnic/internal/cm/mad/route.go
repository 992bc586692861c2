package mad

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"
)

// A Route is the two ends of a packet, as one of them sees it. Across a NAT, the other sees it otherwise.
type Route struct {
	From, To netip.AddrPort
}

const (
	addrLen  = 16 + 2
	routeLen = 2*addrLen + 4
)

// AppendAddr encodes an address as a GID, and then its port.
func AppendAddr(b []byte, addr netip.AddrPort) []byte {
	ip := addr.Addr().As16()
	return binary.BigEndian.AppendUint16(append(b, ip[:]...), addr.Port())
}

func parseAddr(b []byte) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b)).Unmap(), binary.BigEndian.Uint16(b[16:]))
}

// Back is the route of an answer.
func (r Route) Back() Route { return Route{r.To, r.From} }

// Append encodes the route with a CRC, which tells it from other bytes and guards it in a packet whose own cannot.
func (r Route) Append(b []byte) []byte {
	start := len(b)
	b = AppendAddr(AppendAddr(b, r.From), r.To)
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}

// CutRoute takes a route off the end of b, if there is one.
func CutRoute(b []byte) (rest []byte, route Route) {
	be, at := binary.BigEndian, len(b)-routeLen
	if at < 0 || crc32.ChecksumIEEE(b[at:len(b)-4]) != be.Uint32(b[len(b)-4:]) {
		return b, route
	}
	return b[:at], Route{parseAddr(b[at:]), parseAddr(b[at+addrLen:])}
}

// The flag in the block that marks a translated request.
const flagsAt, translated = 11, 1

// Where a request has its IP header, and the port that it was sent to if it is translated. The latter lies in a REQ's
// Q_Key, which only reliable datagrams use, and in a SIDR_REQ's reserved bytes.
var (
	ipHeaderAt    = map[Attribute]int{REQ: reqDataAt - ipHeaderLen, SIDRREQ: sidrREQDataAt - ipHeaderLen}
	dialledPortAt = map[Attribute]int{REQ: madHeaderLen + 30, SIDRREQ: madHeaderLen + 6}
)

// Stated returns the route of a request as its sender saw it. Unless the request is translated, it does not say the port
// that it was sent to, and is taken to have kept it.
func (m *Message) Stated(mad *MAD, arrivedAt uint16) Route {
	be, h := binary.BigEndian, mad[ipHeaderAt[m.Attribute]:]
	from, to := netip.AddrFrom16([16]byte(h[4:])), netip.AddrFrom16([16]byte(h[20:]))
	if h[1]>>4 == 4 {
		from, to = netip.AddrFrom4([4]byte(h[16:])), netip.AddrFrom4([4]byte(h[32:]))
	}
	if m.Translated {
		arrivedAt = be.Uint16(mad[dialledPortAt[m.Attribute]:])
	}
	return Route{netip.AddrPortFrom(from, be.Uint16(h[2:])), netip.AddrPortFrom(to, arrivedAt)}
}

// information returns that of a REJ or a SIDR_REP, as far as a route takes it, and sets its length if asked to.
func (m *Message) information(b []byte, claim bool) []byte {
	length, code, at := &b[9], byte(routeLen<<1), 12
	if m.Attribute == SIDRREP {
		length, code, at = &b[5], routeLen, 24
	}
	if claim {
		*length = code
	}
	return b[at:][:routeLen]
}

func (m *Message) encodeRoute(mad *MAD, to netip.AddrPort) {
	if m.Translated {
		mad.block()[flagsAt] |= translated
		binary.BigEndian.PutUint16(mad[dialledPortAt[m.Attribute]:], to.Port())
	}
	if m.Seen.From.IsValid() {
		m.Seen.Append(m.information(mad[madHeaderLen:], true)[:0])
	}
}

func (m *Message) decodeRoute(mad *MAD) {
	switch m.Attribute {
	case REQ, SIDRREQ:
		m.Translated = m.Version != 0 && mad.block()[flagsAt]&translated != 0 && binary.BigEndian.Uint16(mad[dialledPortAt[m.Attribute]:]) != 0
	case REJ, SIDRREP:
		_, m.Seen = CutRoute(m.information(mad[madHeaderLen:], false))
	}
}
