package wire

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
)

// The connection manager's messages are datagrams between the two devices' first queue pairs.
const (
	CMQP   = 1
	CMQKey = 0x80010000
)

// A MAD is a management datagram that holds one message.
type MAD [256]byte

// An Attribute says which message a MAD holds.
type Attribute uint16

// The messages.
const (
	REQ  Attribute = 0x10
	REJ  Attribute = 0x12
	REP  Attribute = 0x13
	RTU  Attribute = 0x14
	DREQ Attribute = 0x15
	DREP Attribute = 0x16
)

// The reasons of a REJ.
const (
	RejectStale    = 10
	RejectConsumer = 28
)

const (
	madHeaderLen = 24
	madPrefix    = 0x01070203 // base version, class CM, class version, method Send
	tcpPortSpace = 0x0106
	ipHeaderLen  = 36 // of the RDMA IP service, at the start of a REQ's private data

	// Verbena's block ends the private data of every message, so that a user's data starts where the standard puts it.
	blockLen   = 28
	blockAt    = len(MAD{}) - blockLen
	blockMagic = "VRBN"
	// ProofLen is the size of the proof, which ends the block and covers all of the MAD before it.
	ProofLen = 16

	// Values for fields that Verbena's peers ignore. They are Linux's defaults.
	cmTimeout  = 20
	ackTimeout = 17
	maxRetries = 7
	cmRetries  = 15
	hopLimit   = 64
)

// A Message is one message of the connection manager. Each uses only some of the fields.
type Message struct {
	Attribute   Attribute
	Transaction uint64
	// LocalID and RemoteID are the sender's and the recipient's communication IDs.
	LocalID, RemoteID uint32
	// QPN is the sender's queue pair, but in a DREQ the recipient's.
	QPN uint32
	// PSN is the first that the sender expects to receive.
	PSN     uint32
	Service uint16
	PathMTU int
	// ReadDepth is how many READs the sender serves, and issues, at once.
	ReadDepth uint8
	// Reason is a REJ's, and RejectsREP says which message it is about.
	Reason      uint16
	RejectsREP  bool
	PrivateData []byte

	// The rest is Verbena's block. Version is 0 if there is none.
	Version, Extensions uint8
	Datagram, Window    int
}

// privateAt is where a message's private data starts, or 0 for a message that is not known.
func (a Attribute) privateAt() int {
	switch a {
	case REQ:
		return madHeaderLen + 140 + ipHeaderLen
	case REJ:
		return madHeaderLen + 84
	case REP:
		return madHeaderLen + 36
	case RTU, DREP:
		return madHeaderLen + 8
	case DREQ:
		return madHeaderLen + 12
	}
	return 0
}

// Encode fills mad, but for the proof. Private data that does not fit is cut.
func (m *Message) Encode(mad *MAD, from, to netip.AddrPort) {
	be := binary.BigEndian
	*mad = MAD{}
	be.PutUint32(mad[0:], madPrefix)
	be.PutUint64(mad[8:], m.Transaction)
	be.PutUint16(mad[16:], uint16(m.Attribute))

	b := mad[madHeaderLen:]
	be.PutUint32(b, m.LocalID)
	be.PutUint32(b[4:], m.RemoteID)
	switch m.Attribute {
	case REQ:
		m.encodeREQ(b, from, to)
	case REP:
		be.PutUint32(b[12:], m.QPN<<8)
		be.PutUint32(b[20:], m.PSN<<8)
		b[24], b[25], b[27] = m.ReadDepth, m.ReadDepth, maxRetries<<5
		putGUID(b[28:], from)
	case REJ:
		if m.RejectsREP {
			b[8] = 1 << 6
		}
		be.PutUint16(b[10:], m.Reason)
	case DREQ:
		be.PutUint32(b[8:], m.QPN<<8)
	}

	block := mad[blockAt:]
	copy(block, blockMagic)
	block[4], block[5] = m.Version, m.Extensions
	be.PutUint16(block[6:], uint16(m.Datagram))
	be.PutUint16(block[8:], uint16(m.Window))
	block[10] = byte(copy(mad[m.Attribute.privateAt():blockAt], m.PrivateData))
}

func (m *Message) encodeREQ(b []byte, from, to netip.AddrPort) {
	be := binary.BigEndian
	be.PutUint64(b[8:], tcpPortSpace<<16|uint64(m.Service))
	putGUID(b[16:], from)
	be.PutUint32(b[32:], m.QPN<<8|uint32(m.ReadDepth))
	b[39], b[43] = m.ReadDepth, cmTimeout<<3
	be.PutUint32(b[44:], m.PSN<<8|cmTimeout<<3|maxRetries)
	be.PutUint16(b[48:], defaultPKey)
	b[50], b[51] = byte(bits.Len(uint(m.PathMTU))-8)<<4|maxRetries, cmRetries<<4
	be.PutUint32(b[52:], 0xffffffff) // both LIDs are permissive
	*(*[16]byte)(b[56:]) = from.Addr().As16()
	*(*[16]byte)(b[72:]) = to.Addr().As16()
	b[93], b[95] = hopLimit, ackTimeout<<3

	ip := b[140:]
	ip[1] = 4 << 4
	be.PutUint16(ip[2:], from.Port())
	*(*[4]byte)(ip[16:]) = from.Addr().As4()
	*(*[4]byte)(ip[32:]) = to.Addr().As4()
}

// putGUID names a device by its address, under the prefix of a locally administered identifier.
func putGUID(b []byte, device netip.AddrPort) {
	b[0] = 0x02
	*(*[4]byte)(b[2:]) = device.Addr().As4()
	binary.BigEndian.PutUint16(b[6:], device.Port())
}

// Decode sets m from mad, and reports whether that is a message it knows. The private data is not copied.
func (m *Message) Decode(mad *MAD) bool {
	be := binary.BigEndian
	b := mad[madHeaderLen:]
	*m = Message{
		Attribute: Attribute(be.Uint16(mad[16:])), Transaction: be.Uint64(mad[8:]),
		LocalID: be.Uint32(b), RemoteID: be.Uint32(b[4:]),
	}
	private := m.Attribute.privateAt()
	if be.Uint32(mad[0:]) != madPrefix || private == 0 {
		return false
	}
	switch m.Attribute {
	case REQ:
		m.RemoteID, m.Service = 0, be.Uint16(b[14:])
		m.QPN, m.PSN, m.ReadDepth = be.Uint32(b[32:])>>8, be.Uint32(b[44:])>>8, b[35]
		m.PathMTU = 128 << (b[50] >> 4)
	case REP:
		m.QPN, m.PSN, m.ReadDepth = be.Uint32(b[12:])>>8, be.Uint32(b[20:])>>8, b[24]
	case REJ:
		m.RejectsREP, m.Reason = b[8]>>6 == 1, be.Uint16(b[10:])
	case DREQ:
		m.QPN = be.Uint32(b[8:]) >> 8
	}

	if block := mad[blockAt:]; string(block[:4]) == blockMagic {
		m.Version, m.Extensions = block[4], block[5]
		m.Datagram, m.Window = int(be.Uint16(block[6:])), int(be.Uint16(block[8:]))
		m.PrivateData = mad[private:min(private+int(block[10]), blockAt)]
	}
	return true
}
