// Package wire encodes and decodes RoCEv2 packets and the connection manager's messages.
package wire

import (
	"encoding/binary"

	"github.com/verbena-mpi/verbena/internal/crc"
)

// The sizes of a packet's parts.
const (
	BTHLen     = 12
	RETHLen    = 16
	AETHLen    = 4
	DETHLen    = 8
	TrailerLen = 4
	ICRCLen    = 4
)

// Mask24 keeps the 24 bits of a PSN, an MSN or a queue pair's number.
const Mask24 = 1<<24 - 1

const (
	defaultPKey = 0xffff
	ackReqBit   = 0x80 // of BTH byte 8
	trailerBit  = 0x40 // likewise; reserved in the standard

	// fusedCopy is the payload from which summing during the copy saves more than its extra calls cost.
	fusedCopy = 256
)

// A Packet is a UDP payload, decoded. Which headers it has follows from its opcode.
type Packet struct {
	Payload []byte
	RETH    RETH
	AETH    AETH
	DETH    DETH
	Trailer Trailer

	DestQP     uint32
	PSN        uint32
	Opcode     Opcode
	AckReq     bool
	HasTrailer bool
}

// RETH is the RDMA extended transport header.
type RETH struct {
	Addr     uint64
	Key, Len uint32
}

// AETH is the acknowledgement extended transport header.
type AETH struct {
	MSN      uint32
	Syndrome Syndrome
}

// DETH is the datagram extended transport header.
type DETH struct {
	QKey, SrcQP uint32
}

// A Trailer is Verbena's acknowledgement, which sits between the pad and the ICRC.
type Trailer struct {
	Next   uint32 // the expected PSN
	Window Window
}

// A Window is a number of packets in one byte: exact below 64, and in steps of 8 above.
type Window uint8

// WindowOf rounds packets down to a Window.
func WindowOf(packets int) Window {
	if packets < 64 {
		return Window(packets)
	}
	return Window(min(packets/8+56, 255))
}

// Packets decodes w.
func (w Window) Packets() int {
	if w < 64 {
		return int(w)
	}
	return (int(w) - 56) * 8
}

// Len is the packet's encoded size.
func (p *Packet) Len() int {
	n := p.Opcode.headerLen() + (len(p.Payload)+3)&^3 + ICRCLen
	if p.HasTrailer {
		n += TrailerLen
	}
	return n
}

// Encode fills dst, which is Len bytes long, with the packet as it is sent on the flow with the given IP ID.
func (p *Packet) Encode(dst []byte, flow *Flow, id int) {
	be := binary.BigEndian
	pad := -len(p.Payload) & 3
	psn := p.PSN & Mask24
	if p.AckReq {
		psn |= ackReqBit << 24
	}
	if p.HasTrailer {
		psn |= trailerBit << 24
	}
	bth := dst[:BTHLen]
	be.PutUint64(bth, uint64(p.Opcode)<<56|uint64(pad)<<52|defaultPKey<<32|uint64(p.DestQP&Mask24))
	be.PutUint32(bth[8:], psn)
	header, end := p.Opcode.headerLen(), len(dst)-ICRCLen
	if header > BTHLen {
		p.encodeExtension(dst[BTHLen:])
	}
	tail := dst[header+len(p.Payload) : end]
	if pad != 0 {
		clear(tail[:pad])
	}
	if p.HasTrailer {
		be.PutUint32(tail[pad:], uint32(p.Trailer.Window)<<24|p.Trailer.Next&Mask24)
	}
	state := flow.seed(len(dst), id)
	if len(p.Payload) < fusedCopy {
		copy(dst[header:], p.Payload)
		state = crc.Update(state, dst[:end])
	} else if state = crc.Copy(crc.Update(state, dst[:header]), dst[header:], p.Payload); len(tail) > 0 {
		state = crc.Update(state, tail)
	}
	binary.LittleEndian.PutUint32(dst[end:], ^state)
}

// Decode sets p from a datagram, and reports whether it is well formed. It does not check the ICRC. The payload is not
// copied.
func (p *Packet) Decode(datagram []byte) bool {
	be := binary.BigEndian
	if len(datagram) < BTHLen+ICRCLen || len(datagram)%4 != 0 {
		return false
	}
	p.Opcode = Opcode(datagram[0])
	p.DestQP = be.Uint32(datagram[4:]) & Mask24
	p.PSN = be.Uint32(datagram[8:]) & Mask24
	p.AckReq = datagram[8]&ackReqBit != 0
	p.HasTrailer = datagram[8]&trailerBit != 0

	header, end := p.Opcode.headerLen(), len(datagram)-ICRCLen
	if p.HasTrailer {
		end -= TrailerLen
		p.Trailer = Trailer{Window: Window(datagram[end]), Next: be.Uint32(datagram[end:]) & Mask24}
	}
	end -= int(datagram[1] >> 4 & 3)
	// The top bit of a P_Key is the kind of membership, and full members accept both kinds.
	if !p.Opcode.is(known) || end < header || datagram[1]&0xf != 0 || be.Uint16(datagram[2:])|0x8000 != defaultPKey {
		return false
	}
	if header > BTHLen {
		p.decodeExtension(datagram[BTHLen:])
	}
	p.Payload = datagram[header:end]
	return true
}

func (p *Packet) encodeExtension(h []byte) {
	switch be := binary.BigEndian; {
	case p.Opcode.is(hasRETH):
		be.PutUint64(h, p.RETH.Addr)
		be.PutUint32(h[8:], p.RETH.Key)
		be.PutUint32(h[12:], p.RETH.Len)
	case p.Opcode.is(hasAETH):
		be.PutUint32(h, uint32(p.AETH.Syndrome)<<24|p.AETH.MSN&Mask24)
	case p.Opcode.is(hasDETH):
		be.PutUint32(h, p.DETH.QKey)
		be.PutUint32(h[4:], p.DETH.SrcQP&Mask24)
	}
}

func (p *Packet) decodeExtension(h []byte) {
	switch be := binary.BigEndian; {
	case p.Opcode.is(hasRETH):
		p.RETH = RETH{Addr: be.Uint64(h), Key: be.Uint32(h[8:]), Len: be.Uint32(h[12:])}
	case p.Opcode.is(hasAETH):
		p.AETH = AETH{Syndrome: Syndrome(h[0]), MSN: be.Uint32(h) & Mask24}
	case p.Opcode.is(hasDETH):
		p.DETH = DETH{QKey: be.Uint32(h), SrcQP: be.Uint32(h[4:]) & Mask24}
	}
}
