package wire

import (
	"encoding/binary"
	"net/netip"

	"github.com/verbena-mpi/verbena/internal/crc"
)

// The ICRC covers the IP and UDP headers, which a socket neither writes nor shows. All of them can be predicted but the
// IP ID of a packet that arrives, and a CRC is linear: the sum for any ID is the sum for ID 0 plus a term that depends
// on the ID alone. So the sender adds that term, and the receiver solves for it.

// MaxID bounds the IP IDs that segmentation offload gives the packets of one run.
const MaxID = 128

const (
	pseudoLen = 8 + 20 + 8     // ones in place of a link header, IPv4, UDP
	fromID    = pseudoLen - 12 // bytes from the IP ID to the BTH
	idBits    = (MaxID - 1) << 8
)

// idEffects[id] is what an IP ID adds to the CRC register at the start of the BTH.
var idEffects = func() (effects [MaxID]uint32) {
	for id := range effects {
		effects[id] = crc.Shift(uint32(id)<<8, fromID)
	}
	return effects
}()

// maskEffect is what setting bits of BTH byte 4, which switches may change, adds to the register there.
func maskEffect(bits byte) uint32 { return crc.Unshift(uint32(bits), 4) }

var fullMask = maskEffect(0xff)

// A Flow computes the ICRCs of packets from one address to another. It remembers two lengths: mostly those of a full
// packet and of a message's last.
type Flow struct {
	From, To        netip.AddrPort // only Reset may change them
	recent, earlier start
}

// Reset points the flow at other addresses.
func (f *Flow) Reset(from, to *netip.AddrPort) {
	f.From, f.To, f.recent, f.earlier = *from, *to, start{}, start{}
}

// A start is the register at the BTH of a datagram of some length, with IP ID 0 and with BTH byte 4 zero.
type start struct {
	length, state uint32
}

func (f *Flow) seed(length, id int) uint32 {
	if uint32(length) != f.recent.length {
		if f.recent, f.earlier = f.earlier, f.recent; uint32(length) != f.recent.length {
			f.compute(length)
		}
	}
	if id == 0 {
		return f.recent.state
	}
	return f.recent.state ^ idEffects[id%MaxID]
}

func (f *Flow) compute(length int) {
	be := binary.BigEndian
	h := [pseudoLen]byte{
		0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
		0x45, 0xff, 0, 0, 0, 0, 0x40, 0, 0xff, 17, 0xff, 0xff, // TOS, TTL and checksum are masked; Don't Fragment is set
		34: 0xff, 0xff,
	}
	be.PutUint16(h[10:], uint16(20+8+length))
	*(*[4]byte)(h[20:]) = f.From.Addr().As4()
	*(*[4]byte)(h[24:]) = f.To.Addr().As4()
	be.PutUint16(h[28:], f.From.Port())
	be.PutUint16(h[30:], f.To.Port())
	be.PutUint16(h[32:], uint16(8+length))
	f.recent = start{uint32(length), crc.Update(^uint32(0), h[:]) ^ fullMask}
}

// Verify reports whether the datagram's ICRC is right for some IP ID below [MaxID]. A right guess saves solving for it.
func (f *Flow) Verify(datagram []byte, guess int) bool {
	end := len(datagram) - ICRCLen
	if end < BTHLen {
		return false
	}
	state := f.seed(len(datagram), guess)
	if congestion := datagram[4]; congestion != 0 {
		state ^= maskEffect(congestion)
	}
	excess := ^crc.Update(state, datagram[:end]) ^ binary.LittleEndian.Uint32(datagram[end:])
	return excess == 0 || crc.Unshift(excess, fromID+end)&^idBits == 0
}

// ClearID corrects the ICRC of a datagram that was encoded for an IP ID, and will now leave with ID 0.
func ClearID(datagram []byte, id int) {
	end := len(datagram) - ICRCLen
	icrc := binary.LittleEndian.Uint32(datagram[end:])
	binary.LittleEndian.PutUint32(datagram[end:], icrc^crc.Shift(idEffects[id], end))
}
