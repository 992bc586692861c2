package verbs

import "fmt"

// An Opcode says what a work request does.
type Opcode uint8

// The operations. Recv appears only in completions.
const (
	Send Opcode = iota
	Write
	Read
	Recv
)

func (o Opcode) String() string {
	if o > Recv {
		return fmt.Sprintf("opcode %d", uint8(o))
	}
	return [...]string{"SEND", "RDMA WRITE", "RDMA READ", "RECV"}[o]
}

// SendFlags change how a request completes.
type SendFlags uint8

const (
	// Unsignalled leaves out the completion, unless the request fails.
	Unsignalled SendFlags = 1 << iota
	// Unhurried says that nobody is waiting for the completion, so the peer may acknowledge with its next message
	// instead of a packet of its own.
	Unhurried
)

// MaxMessage is the most bytes that one request moves.
const MaxMessage int64 = 1 << 31

// A SendWR is a request to a queue pair's send queue.
type SendWR struct {
	// ID comes back in the completion.
	ID uint64
	// Buf is what a Send or Write transmits, or where a Read lands.
	Buf []byte
	// RemoteAddr and RKey name the peer's memory, for Write and Read.
	RemoteAddr uint64
	RKey       RKey
	Opcode     Opcode
	Flags      SendFlags
}

// A RecvWR offers a buffer for one message.
type RecvWR struct {
	// ID comes back in the completion.
	ID  uint64
	Buf []byte
}
