package wire

import "time"

// An Opcode is the first byte of the base transport header.
type Opcode uint8

// The opcodes that the transport knows.
const (
	SendFirst          Opcode = 0x00
	SendMiddle         Opcode = 0x01
	SendLast           Opcode = 0x02
	SendOnly           Opcode = 0x04
	WriteFirst         Opcode = 0x06
	WriteMiddle        Opcode = 0x07
	WriteLast          Opcode = 0x08
	WriteOnly          Opcode = 0x0a
	ReadRequest        Opcode = 0x0c
	ReadResponseFirst  Opcode = 0x0d
	ReadResponseMiddle Opcode = 0x0e
	ReadResponseLast   Opcode = 0x0f
	ReadResponseOnly   Opcode = 0x10
	Acknowledge        Opcode = 0x11
	UDSendOnly         Opcode = 0x64
)

type trait uint16

const (
	// No opcode here has two extended headers, and each one's bit is its length.
	hasAETH    trait = AETHLen
	hasDETH    trait = DETHLen
	hasRETH    trait = RETHLen
	extensions       = hasAETH | hasDETH | hasRETH
)

const (
	first trait = 1 << (8 + iota)
	last
	send
	write
	response
	other

	known = send | write | response | other
)

var traits = [256]trait{
	SendFirst:          send | first,
	SendMiddle:         send,
	SendLast:           send | last,
	SendOnly:           send | first | last,
	WriteFirst:         write | first | hasRETH,
	WriteMiddle:        write,
	WriteLast:          write | last,
	WriteOnly:          write | first | last | hasRETH,
	ReadRequest:        other | first | last | hasRETH,
	ReadResponseFirst:  response | first | hasAETH,
	ReadResponseMiddle: response,
	ReadResponseLast:   response | last | hasAETH,
	ReadResponseOnly:   response | first | last | hasAETH,
	Acknowledge:        other | hasAETH,
	UDSendOnly:         other | hasDETH,
}

func (o Opcode) is(t trait) bool { return traits[o]&t != 0 }

// IsFirst reports whether the packet begins a message.
func (o Opcode) IsFirst() bool { return o.is(first) }

// IsLast reports whether the packet ends a message.
func (o Opcode) IsLast() bool { return o.is(last) }

// IsSend reports whether the packet is part of a SEND on a connection.
func (o Opcode) IsSend() bool { return o.is(send) }

// IsWrite reports whether the packet is part of an RDMA WRITE.
func (o Opcode) IsWrite() bool { return o.is(write) }

// IsReadResponse reports whether the packet answers an RDMA READ.
func (o Opcode) IsReadResponse() bool { return o.is(response) }

func (o Opcode) headerLen() int { return BTHLen + int(traits[o]&extensions) }

// A Family is the opcodes of one operation's packets.
type Family struct {
	First, Middle, Last, Only Opcode
}

// The operations that may take several packets.
var (
	Sends         = Family{SendFirst, SendMiddle, SendLast, SendOnly}
	Writes        = Family{WriteFirst, WriteMiddle, WriteLast, WriteOnly}
	ReadResponses = Family{ReadResponseFirst, ReadResponseMiddle, ReadResponseLast, ReadResponseOnly}
)

// At is the opcode of packet i of n.
func (f *Family) At(i, n int) Opcode {
	switch {
	case n == 1:
		return f.Only
	case i == 0:
		return f.First
	case i == n-1:
		return f.Last
	}
	return f.Middle
}

// A Syndrome says what kind of acknowledgement an AETH is.
type Syndrome uint8

// The syndromes that are sent.
const (
	ACK               Syndrome = 0x1f // with no credit count
	RNR               Syndrome = 0x20 | 12
	NAKSequence       Syndrome = 0x60
	NAKInvalidRequest Syndrome = 0x61
	NAKAccess         Syndrome = 0x62
	NAKOperation      Syndrome = 0x63
)

// IsACK reports whether s is positive, whatever its credit count.
func (s Syndrome) IsACK() bool { return s>>5 == 0 }

// IsRNR reports whether s says "receiver not ready", whatever its pause.
func (s Syndrome) IsRNR() bool { return s>>5 == 1 }

// Pause is how long an RNR asks the requester to wait.
func (s Syndrome) Pause() time.Duration {
	const unit = 10 * time.Microsecond
	switch code := int(s & 0x1f); code {
	case 0:
		return unit << 16
	case 1:
		return unit
	default:
		return unit * time.Duration(2+code%2) << (code/2 - 1)
	}
}
