package mad

import (
	"cmp"
	"encoding/binary"
	"net/netip"

	"github.com/verbena-mpi/verbena/udp"
)

// Rails follows the MAD in the messages of a connection that has several. The proof covers it.
type Rails struct {
	// Addrs are the sender's, by rail, and zero for one that the connection lacks. Without them, nothing follows the MAD.
	Addrs []netip.AddrPort
	Choice
}

// A Choice is the rail that a connection uses. Either end may make a new one, and the later holds for both.
type Choice struct {
	Epoch uint32
	// Own is the rail that it prefers, at first the one that the dialler asked for.
	Own, Current uint8
}

// After orders choices, even two that the ends made at once.
func (c Choice) After(other Choice) bool {
	return cmp.Or(cmp.Compare(c.Epoch, other.Epoch), cmp.Compare(c.Own, other.Own), cmp.Compare(c.Current, other.Current)) > 0
}

// A Via is the rail that a message came or will leave by, and unless that is the first, the other device's address there.
type Via struct {
	Rail uint8
	Addr netip.AddrPort
}

const (
	railsMagic     = 'R'
	railsHeaderLen = 8
	railLen        = addrLen + 2
)

// Append encodes r, if it has addresses.
func (r *Rails) Append(b []byte) []byte {
	if len(r.Addrs) == 0 {
		return b
	}
	be := binary.BigEndian
	b = be.AppendUint32(append(b, railsMagic, byte(len(r.Addrs)), r.Own, r.Current), r.Epoch)
	for _, addr := range r.Addrs {
		b = append(AppendAddr(b, addr), 0, 0)
	}
	return b
}

// decode reports whether b is well formed. An address that names no one device becomes zero.
func (r *Rails) decode(b []byte) bool {
	if len(b) < railsHeaderLen+railLen || b[0] != railsMagic || b[1] > udp.MaxRails || len(b) != railsHeaderLen+int(b[1])*railLen {
		return false
	}
	be := binary.BigEndian
	*r = Rails{Addrs: make([]netip.AddrPort, b[1]), Choice: Choice{be.Uint32(b[4:]), b[2], b[3]}}
	for i := range r.Addrs {
		addr := parseAddr(b[railsHeaderLen+i*railLen:])
		if ip := addr.Addr(); addr.Port() != 0 && !ip.IsUnspecified() && !ip.IsMulticast() {
			r.Addrs[i] = addr
		}
	}
	return r.Addrs[0].IsValid()
}

// Parse is Decode for a packet's payload, in which rails may follow the MAD.
func (m *Message) Parse(payload []byte) bool {
	if len(payload) < len(MAD{}) || !m.Decode((*MAD)(payload)) {
		return false
	}
	rest := payload[len(MAD{}):]
	return len(rest) == 0 || m.Version != 0 && m.Rails.decode(rest)
}
