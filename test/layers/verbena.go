package layers

import "bytes"

const (
	ackTrailerSize   = 4
	verbenaBlockSize = 28
	verbenaMagic     = "VRBN"
	psnMask          = 1<<24 - 1
)

// An AckTrailer is Verbena's acknowledgement of the reverse direction. It lies between the pad and
// the ICRC of a packet whose BTH says so.
type AckTrailer struct {
	WindowCode  uint8
	ExpectedPSN uint32
}

func (t *AckTrailer) layout(c *codec) {
	field(c, &t.WindowCode, 8)
	field(c, &t.ExpectedPSN, 24)
}

// Window returns the receive window, in packets.
func (t *AckTrailer) Window() int {
	if t.WindowCode < 64 {
		return int(t.WindowCode)
	}
	return (int(t.WindowCode) - 56) * 8
}

// SelectiveAcks returns the PSNs that an ACK with a trailer reports as arrived, in order. Its
// payload is a bitmap of them, least significant bit first, that starts at the expected PSN.
func (r *RoCE) SelectiveAcks() []uint32 {
	if r.Opcode != Ack || r.AckTrailer == nil {
		return nil
	}
	var psns []uint32
	for i := range 8 * len(r.Payload) {
		if r.Payload[i/8]>>(i%8)&1 != 0 {
			psns = append(psns, (r.AckTrailer.ExpectedPSN+uint32(i))&psnMask)
		}
	}
	return psns
}

// Extensions is a set of Verbena's departures from standard RoCE.
type Extensions uint8

// The extensions.
const (
	SelectiveRepeat Extensions = 1 << iota
	FullPackets
	PiggybackedAcks
)

// A VerbenaBlock ends the private data of a [Message] from a Verbena NIC.
type VerbenaBlock struct {
	Version           uint8
	Extensions        Extensions
	MaxUDPPayload     uint16
	Window            uint16 // the receive window, in packets
	PrivateDataLength uint8  // of the user's own private data
	Proof             [16]byte
}

func (b *VerbenaBlock) layout(c *codec) {
	c.bytes([]byte(verbenaMagic))
	field(c, &b.Version, 8)
	field(c, &b.Extensions, 8)
	field(c, &b.MaxUDPPayload, 16)
	field(c, &b.Window, 16)
	field(c, &b.PrivateDataLength, 8)
	c.reserved(8)
	c.bytes(b.Proof[:])
}

// findVerbenaBlock returns the block that ends a whole MAD, or nil if there is none.
func findVerbenaBlock(mad []byte) (*VerbenaBlock, error) {
	end := mad[len(mad)-verbenaBlockSize:]
	if !bytes.HasPrefix(end, []byte(verbenaMagic)) {
		return nil, nil
	}
	block := new(VerbenaBlock)
	_, err := decode(block, end)
	return block, err
}
