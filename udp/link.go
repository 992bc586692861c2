// Package udp moves batches of datagrams. It defines the [Link] that a NIC sends and receives through, and implements
// it on a socket. Package sim implements it on a simulated network.
package udp

import (
	"errors"
	"net/netip"
)

// A Run is one or more datagrams to or from one address, laid end to end. Each is Segment bytes long, but for the last,
// which may be shorter. The kernel moves a whole run for about the price of one datagram.
type Run struct {
	Addr    netip.AddrPort
	Data    []byte
	Segment int
}

// Limits says what a link can carry.
type Limits struct {
	// Datagram is the largest UDP payload that leaves the interface unfragmented.
	Datagram int
	// Segments is the most datagrams in a run that is sent. It is 1 without segmentation offload.
	Segments int
	// ReceiveBuffer is the room for datagrams that have arrived and are not yet read, in the kernel's own accounting.
	// See [Footprint].
	ReceiveBuffer int
}

// MaxRun is the most bytes in a run: the largest UDP payload of IPv4.
const MaxRun = 65507

// Errors of [Link.Send] that ask the caller to try again.
var (
	// ErrBusy means that the send buffer is full for the moment.
	ErrBusy = errors.New("udp: the send buffer is full")
	// ErrNoSegmentation means that the path refused a run of several datagrams, and that [Limits.Segments] is 1 from now
	// on. The link cannot resend them singly by itself, as their checksums may cover the IP ID.
	ErrNoSegmentation = errors.New("udp: the path does not support segmentation offload")
)

// A Link sends and receives IPv4 datagrams at one address, and never blocks. One goroutine may send while another
// receives.
//
// Datagram i of a sent run leaves with the IP ID i and with Don't Fragment set, where the system allows it. RoCE's
// checksum covers both.
type Link interface {
	// Addr is the source address of every datagram sent.
	Addr() netip.AddrPort
	// Limits belongs to the sending side: only Send changes it.
	Limits() Limits
	// Send sends runs in order, and returns how many went. An error is about runs[n], which did not go. Any error other
	// than [ErrBusy] and [ErrNoSegmentation] amounts to the loss of that run; the link stays usable.
	Send(runs []Run) (n int, err error)
	// Receive returns some of the runs that have arrived, or none. The caller may read and change them until its next
	// call.
	Receive() []Run
	// FD is the descriptor that an alarm of the link's host watches for arrivals.
	FD() int
	// Close must not overlap another call.
	Close() error
}
