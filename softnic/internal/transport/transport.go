// Package transport is the boundary between the NIC's core, which owns the engine, the queues and the memory regions,
// and a wire protocol. Unless stated otherwise, every call across it is made inside the engine.
package transport

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/verbs"
)

// A Transport carries queue pairs' traffic. It reads no clock and never blocks.
type Transport interface {
	// Start is called once, before all else but Addr and Close. It returns the limits that the wire sets.
	Start(core Core, hub *queue.Hub) (verbs.Limits, error)
	Addr() netip.AddrPort
	// FDs are readable when Fetch has something to find. The slice never changes, but a later call may return another.
	FDs() []int
	// Fetch reads input without acting on it, and reports whether there was any. The goroutine that drives the device may
	// call it from outside the engine.
	Fetch() bool
	// Deliver acts on what Fetch found, and reports whether that calls for a Transmit.
	Deliver(now time.Duration) bool
	// Transmit sends a bounded amount.
	Transmit() Backlog

	// NewConn gives the queue pair its number: the one asked for, or a random one for zero.
	NewConn(qp *queue.Pair, number verbs.QPN) (Conn, error)
	// CanListen refuses if accepting connections would be unsafe.
	CanListen() error
	// Unlisten rejects the service's requests that have had no answer.
	Unlisten(service uint16)
	Reject(request uint64, privateData []byte) error
	// Lookup asks for a UD queue pair, and calls done once unless it is cancelled first.
	Lookup(to netip.AddrPort, service uint16, privateData []byte, done func(verbs.AH, []byte, error)) (cancel func())

	Counters() verbs.Counters
	Close() error
}

// A Quiet transport also gets input that makes no descriptor readable, and polls its descriptors only now and then.
type Quiet interface {
	// Doze comes before a sleep on the descriptors, and has all input make one readable until Rouse. It reports whether
	// there is none yet. Two goroutines' sleeps may overlap.
	Doze() bool
	Rouse()
	// Sweep makes the next Fetch poll the descriptors.
	Sweep()
}

// A Backlog says what a transport has left to send.
type Backlog uint8

// The backlogs.
const (
	Drained Backlog = iota
	Blocked         // requests are waiting for a packet or a timer
	More            // Transmit should be called again
)

// Core is what the NIC offers a transport, besides the queues.
type Core interface {
	Now() time.Duration
	Rand() *rand.Rand
	// NewTimer returns a timer that is on time while the device is driven, and otherwise a few milliseconds late at most.
	NewTimer(job verbs.Job) *timer.Timer
	// Offer hands a request to its service's listener, who may answer at once, and reports whether there is one.
	Offer(request verbs.ConnRequest) bool
}

// A Conn is the transport's half of a queue pair. Arguments have been checked, and their defaults filled in, but for
// [verbs.ConnParams.PathMTU].
type Conn interface {
	Pair() *queue.Pair
	// Ring says that the send queue has something new. The transport may send it at once, but ends no request.
	Ring()
	// CanModify refuses a transition that is legal, but not while the connection manager is at work.
	CanModify(to verbs.State) error
	// Modified says that the program has changed the queue pair's attributes. For Error and Reset it comes before the
	// change of state, so that the transport can let go of the requests, and otherwise after it.
	Modified(from, to verbs.State)

	Connect(to netip.AddrPort, params verbs.ConnParams) error
	Accept(request uint64, params verbs.ConnParams) error
	// Disconnect is for a queue pair in Error. It leads to a Disconnected event, unless there has been one.
	Disconnect()
	// Steer makes a rail the connection's own, and reports whether it has that.
	Steer(rail int) bool

	Attach(group netip.AddrPort) error
	Detach(group netip.AddrPort) error
	// Close is for a queue pair in Error.
	Close()
}

// RoundTrip is that of a connection which is a [verbs.RoundTripMeter], and otherwise zero.
func RoundTrip(c Conn) time.Duration {
	if meter, ok := c.(verbs.RoundTripMeter); ok {
		return meter.RoundTrip()
	}
	return 0
}
