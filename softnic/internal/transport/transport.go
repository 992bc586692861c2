// Package transport is the boundary between the NIC's core, which owns the engine, the queues and the memory regions,
// and a wire protocol. Unless stated otherwise, every call across it is made inside the engine.
package transport

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/verbs"
)

// A Transport carries queue pairs' traffic. It reads no clock and never blocks.
type Transport interface {
	// Start is called once, before all else but Addr and FD.
	Start(core Core) error
	Addr() netip.AddrPort
	// FD is readable when Fetch has something to find.
	FD() int
	// Fetch reads input without acting on it, and reports whether there was any. The goroutine that drives the device may
	// call it from outside the engine.
	Fetch() bool
	// Deliver acts on what Fetch found, and reports whether that calls for a Transmit.
	Deliver(now time.Duration) bool
	// Transmit sends a bounded amount.
	Transmit() Backlog
	// CanListen refuses if accepting connections would be unsafe.
	CanListen() error
	NewConn(qp QP, maxSend int) (Conn, error)
	Counters() verbs.Counters
	Close() error
}

// A Backlog says what a transport has left to send.
type Backlog uint8

// The backlogs.
const (
	Drained Backlog = iota
	Blocked         // requests are waiting for a packet or a timer
	More            // Transmit should be called again
)

// Core is what the NIC offers a transport.
type Core interface {
	Now() time.Duration
	Rand() *rand.Rand
	// NewTimer returns a timer that is on time while the device is driven, and otherwise a few milliseconds late at most.
	NewTimer(job verbs.Job) *timer.Timer
	// Dispatch runs the handlers of the completions and events so far. They may do anything, even close the connection.
	Dispatch()
	// Accept asks the service's listener for a connection and private data.
	Accept(service uint16, request verbs.ConnRequest) (Conn, []byte, error)
}

// A Conn is the transport's half of a queue pair: the connection and the send queue. Arguments have been checked.
type Conn interface {
	Num() verbs.QPN
	Connect(to netip.AddrPort, params verbs.ConnParams) error
	Disconnect()
	// PostSend adds a request to the send queue, for the caller to fill in.
	PostSend() (*verbs.SendWR, error)
	Close()
}

// A QP is the core's half of a queue pair.
type QP interface {
	// TakeRecv removes the next receive, which the transport must complete.
	TakeRecv() (verbs.RecvWR, bool)
	// Memory returns n bytes of a region, if the key grants the access. They may be touched until handlers next run.
	Memory(key verbs.RKey, addr uint64, n int, access verbs.Access) ([]byte, bool)
	Complete(id uint64, opcode verbs.Opcode, status verbs.Status, n int)
	// Notify reports an event. Any but Established flushes the receives that were not taken.
	Notify(event verbs.Event)
}
