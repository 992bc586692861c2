package roce

import (
	"math/bits"

	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	// The standard leaves 96 bytes of the link's MTU for headers, of which IPv4 and UDP take 28.
	standardHeadroom = 96 - 28
	minDatagram      = 256 + standardHeadroom
	maxPathMTU       = 4096
	// fullHeadroom leaves room for one four-byte header besides the trailer.
	fullHeadroom = wire.BTHLen + wire.AETHLen + wire.TrailerLen + wire.ICRCLen
)

// A path is what the two ends of a connection agreed on.
type path struct {
	extensions Extensions
	datagram   int // no packet is longer
	payload    int // of a full packet
}

func newPath(extensions Extensions, datagram int) path {
	p := path{extensions: extensions, datagram: datagram, payload: pathMTU(datagram)}
	if p.has(FullPackets) {
		p.payload = (datagram - fullHeadroom) &^ 3
	}
	return p
}

// pathMTU is the largest standard payload that fits.
func pathMTU(datagram int) int {
	return min(1<<(bits.Len(uint(datagram-standardHeadroom))-1), maxPathMTU)
}

func (p *path) has(e Extensions) bool { return p.extensions&e != 0 }

// shortfall is how much less than a full payload a message's first packet carries. With full packets a WRITE's RETH
// displaces payload, so that all the packets are equally long and leave in one run.
func (p *path) shortfall(op verbs.Opcode) int {
	if op == verbs.Write && p.has(FullPackets) {
		return wire.RETHLen
	}
	return 0
}

// packets is how many packets carry a message of n bytes.
func (p *path) packets(op verbs.Opcode, n int) int {
	if n += p.shortfall(op); n > p.payload {
		return (n + p.payload - 1) / p.payload
	}
	return 1
}

// piece is the part of buf that packet i of a message carries.
func (p *path) piece(op verbs.Opcode, buf []byte, i int) []byte {
	start := i*p.payload - p.shortfall(op)
	return buf[max(start, 0):min(start+p.payload, len(buf))]
}

// unwrap returns the sequence number nearest to near that has the PSN as its low 24 bits.
func unwrap(psn uint32, near recovery.Seq) recovery.Seq {
	return near + recovery.Seq(int32((psn-uint32(near))<<8)>>8)
}
