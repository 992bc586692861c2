// Package xdp implements a [udp.Link] on AF_XDP sockets, which bypass the kernel's network stack. It needs Linux.
//
// A link is a pair of rings for each receive queue of its interface, an XDP program that steers its datagrams into them,
// and a [udp.Socket] at the same port. The socket carries whatever the rings cannot, or could only at a higher price. So a
// link reaches all that a socket does, and its peers need not know what it is.
package xdp

import (
	"errors"

	"github.com/verbena-mpi/verbena/udp"
)

// Errors of [Listen].
var (
	// ErrTaken means that another link of this package has the interface. A [udp.Socket] works there, and reaches it.
	ErrTaken = errors.New("another XDP link has the interface")
	// ErrForeignProgram means that the interface has someone else's XDP program, which is left in place.
	ErrForeignProgram = errors.New("the interface has someone else's XDP program")
)

var _ udp.Link = (*Link)(nil)

// A Mode is how frames get from the interface into a link's rings.
type Mode string

// The modes, from the quickest on a card to the slowest.
const (
	// ZeroCopy lets the card read and write the link's memory.
	ZeroCopy Mode = "zero-copy"
	// Copy runs the program in the driver, which copies each frame.
	Copy Mode = "copy"
	// Generic runs the program as a frame enters the stack, and copies it from there. Every interface has it.
	Generic Mode = "generic"
)

// Counters count the datagrams that took each way.
type Counters struct {
	RingSent, RingReceived     uint64
	SocketSent, SocketReceived uint64
}
