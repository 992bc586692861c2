package verbs

import (
	"net/netip"

	"github.com/verbena-mpi/verbena/internal/enum"
)

// An Opcode says what a work request does.
type Opcode uint8

// The operations. UD has the first two and WriteRecord; UC those up to WriteWithImm, and LocalInvalidate; RC and RD all but
// WriteRecord. [Features] says which a wire lacks.
const (
	Send Opcode = iota
	SendWithImm
	Write
	// WriteWithImm also consumes a receive at the peer, whose buffer it leaves alone.
	WriteWithImm
	// SendWithInvalidate also closes the peer's memory window with the key RKey.
	SendWithInvalidate
	Read
	// FetchAdd adds Operand to a word, and CompareSwap stores it there if the word equals Compare.
	FetchAdd
	CompareSwap
	// LocalInvalidate closes this device's memory window with the key RKey, once all earlier requests have ended and
	// before any later one begins.
	LocalInvalidate
	// WriteRecord is a WRITE that may arrive in part. The peer needs no receive, and gets a [Record] of what did.
	WriteRecord

	// The rest appear only in completions: a receive was consumed by a SEND or by a WriteWithImm, or a WriteRecord or a
	// task list ended.
	Recv
	RecvWrite
	RecvRecord
	TaskList
)

var opcodeNames = [...]string{
	"SEND", "SEND with immediate", "RDMA WRITE", "RDMA WRITE with immediate", "SEND with invalidate", "RDMA READ",
	"fetch-add", "compare-swap", "local invalidate", "Write-Record", "RECV", "RECV of an RDMA WRITE", "record",
	"task list",
}

func (o Opcode) String() string { return enum.Name(opcodeNames[:], o, "opcode %d") }

// SendFlags change how a request is carried out.
type SendFlags uint8

const (
	// Unsignalled leaves out the completion, unless the request fails.
	Unsignalled SendFlags = 1 << iota
	// Unhurried says that nobody is waiting for the completion, so the peer may acknowledge with its next message
	// instead of a packet of its own.
	Unhurried
	// Solicited ends the peer's [CQ.WaitSolicited]. It is for requests that consume a receive.
	Solicited
	// Fence holds the request back until all earlier READs and atomics have ended.
	Fence
	// Inline copies the data of a SEND or WRITE as it is posted, so that its buffers are free at once.
	Inline
)

// A SendWR is a request to a queue pair's send queue. The device copies it, and what SGL and To point to, as it is
// posted; only the bytes of its buffers are lent.
type SendWR struct {
	// ID comes back in the completion.
	ID uint64
	// Buf is what a SEND or WRITE transmits, or where a READ lands. For an atomic it is empty, or 8 bytes for
	// [Completion.Original] in this machine's byte order.
	Buf []byte
	// SGL is a scatter/gather list, which continues Buf.
	SGL [][]byte
	// To is the destination on a UD or RD queue pair.
	To *AH
	// RemoteAddr and RKey name the peer's memory. An atomic's address is a multiple of 8.
	RemoteAddr       uint64
	Operand, Compare uint64
	// Imm is the immediate data, of up to [Limits.ImmBits]. It is big-endian on the wire.
	Imm    uint64
	RKey   RKey
	Opcode Opcode
	Flags  SendFlags
}

// A RecvWR offers buffers for one message. On a UD queue pair, the first [Limits.DatagramHeader] bytes get the IP header.
type RecvWR struct {
	// ID comes back in the completion.
	ID  uint64
	Buf []byte
	// SGL is a scatter list, which continues Buf. The device copies the list as it is posted.
	SGL [][]byte
}

// GRHLen is the size of the header before each UD message on RoCE: an IPv6 header, or 20 zeros and an IPv4 header.
const GRHLen = 40

// An AH is an address handle: where a UD or RD message goes to, or came from. It is a plain value that needs no creating.
type AH struct {
	// Addr is a device or a multicast group.
	Addr netip.AddrPort
	// QP is ignored for a group.
	QP QPN
	// QKey must be that of the receiving queue pair. If its top bit is set, the sender's own is used instead.
	QKey QKey
}

// A QKey is the key that a UD or RD queue pair wants in each message.
type QKey uint32
