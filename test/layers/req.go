package layers

import (
	"encoding/binary"
	"net/netip"
)

// REQ asks for a connection.
type REQ struct {
	LocalCommID        uint32
	VendorID           uint32
	ServiceID          uint64 // port space<<16 | port; TCP's space is 0x0106
	CAGUID             uint64
	QKey               uint32
	QPN                uint32
	ResponderResources uint8
	InitiatorDepth     uint8
	RemoteCMTimeout    uint8
	TransportType      uint8 // 0 is RC, 1 is UC
	FlowControl        bool
	StartingPSN        uint32 // the first that the sender expects to receive
	LocalCMTimeout     uint8
	RetryCount         uint8
	PKey               uint16
	MTU                uint8 // 1 to 5 mean 256 to 4096 bytes
	RDC                bool
	RNRRetryCount      uint8
	MaxCMRetries       uint8
	SRQ                bool
	ExtendedTransport  uint8
	Primary, Alternate Path
	PrivateData        [92]byte // starts with 36 bytes of [REQ.Addresses]
}

// Attribute returns [AttributeREQ].
func (*REQ) Attribute() Attribute { return AttributeREQ }

func (m *REQ) layout(c *codec) {
	field(c, &m.LocalCommID, 32)
	c.reserved(8)
	field(c, &m.VendorID, 24)
	field(c, &m.ServiceID, 64)
	field(c, &m.CAGUID, 64)
	c.reserved(32)
	field(c, &m.QKey, 32)
	field(c, &m.QPN, 24)
	field(c, &m.ResponderResources, 8)
	c.reserved(24)
	field(c, &m.InitiatorDepth, 8)
	c.reserved(24)
	field(c, &m.RemoteCMTimeout, 5)
	field(c, &m.TransportType, 2)
	c.flag(&m.FlowControl)
	field(c, &m.StartingPSN, 24)
	field(c, &m.LocalCMTimeout, 5)
	field(c, &m.RetryCount, 3)
	field(c, &m.PKey, 16)
	field(c, &m.MTU, 4)
	c.flag(&m.RDC)
	field(c, &m.RNRRetryCount, 3)
	field(c, &m.MaxCMRetries, 4)
	c.flag(&m.SRQ)
	field(c, &m.ExtendedTransport, 3)
	m.Primary.layout(c)
	m.Alternate.layout(c)
	c.bytes(m.PrivateData[:])
}

// A Path is a route that a [REQ] proposes.
type Path struct {
	LocalLID, RemoteLID uint16
	LocalGID, RemoteGID netip.Addr
	FlowLabel           uint32
	PacketRate          uint8
	TrafficClass        uint8
	HopLimit            uint8
	SL                  uint8
	SubnetLocal         bool
	AckTimeout          uint8
}

func (p *Path) layout(c *codec) {
	field(c, &p.LocalLID, 16)
	field(c, &p.RemoteLID, 16)
	c.gid(&p.LocalGID)
	c.gid(&p.RemoteGID)
	field(c, &p.FlowLabel, 20)
	c.reserved(6)
	field(c, &p.PacketRate, 6)
	field(c, &p.TrafficClass, 8)
	field(c, &p.HopLimit, 8)
	field(c, &p.SL, 4)
	c.flag(&p.SubnetLocal)
	c.reserved(3)
	field(c, &p.AckTimeout, 5)
	c.reserved(3)
}

// Addresses returns the IP addresses that start the private data, or zero values if it names no IP
// version. The destination's port is in ServiceID.
func (m *REQ) Addresses() (src netip.AddrPort, dst netip.Addr) {
	p := m.PrivateData[:]
	var from netip.Addr
	switch p[1] >> 4 {
	case 4:
		from, dst = netip.AddrFrom4([4]byte(p[16:])), netip.AddrFrom4([4]byte(p[32:]))
	case 6:
		from, dst = netip.AddrFrom16([16]byte(p[4:])), netip.AddrFrom16([16]byte(p[20:]))
	default:
		return netip.AddrPort{}, netip.Addr{}
	}
	return netip.AddrPortFrom(from, binary.BigEndian.Uint16(p[2:])), dst
}

// SetAddresses writes what [REQ.Addresses] reads. Both must be of one IP version.
func (m *REQ) SetAddresses(src netip.AddrPort, dst netip.Addr) {
	p := m.PrivateData[:36]
	clear(p)
	p[1] = 6 << 4
	if dst.Is4() {
		p[1] = 4 << 4
	}
	binary.BigEndian.PutUint16(p[2:], src.Port())

	// Unlike in a GID, an IPv4 address here follows twelve zeros.
	from, to := src.Addr().AsSlice(), dst.AsSlice()
	copy(p[20-len(from):], from)
	copy(p[36-len(to):], to)
}
