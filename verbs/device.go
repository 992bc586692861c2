// Package verbs is the RDMA verbs API, as values and interfaces. Package softnic implements it.
//
// A [Device] holds protection domains ([PD]) and completion queues ([CQ]). A protection domain holds memory regions
// ([MR]), shared receive queues ([SRQ]) and reliable connected queue pairs ([QP]). A program posts work requests
// ([SendWR], [RecvWR]) to a queue pair, and learns of their end from a [Completion]. A request's buffer belongs to the
// device until then.
//
// Every method is safe from any goroutine, except inside the device's [Engine].
package verbs

import (
	"io"
	"net/netip"
)

// A Device is an RDMA NIC.
type Device interface {
	// Addr is where other devices reach this one.
	Addr() netip.AddrPort
	// AllocPD returns an empty protection domain.
	AllocPD() (PD, error)
	// CreateCQ returns an empty completion queue.
	CreateCQ(config CQConfig) (CQ, error)
	// Listen hands accept each request to connect to the service, until the result is closed.
	Listen(service uint16, accept AcceptFunc) (io.Closer, error)
	// Counters returns the counts since the device was opened.
	Counters() Counters
	// Enter waits for the device's lock. The caller must call [Engine.Leave].
	Enter() Engine
	// Close stops the device at once and wakes every waiter with [ErrClosed]. It tells no peer.
	Close() error
}

// A PD is a protection domain: a peer reaches only the regions that share one with the queue pair it is connected to.
type PD interface {
	// RegisterMR opens buf to peers that are told the region's key.
	RegisterMR(buf []byte, access Access) (MR, error)
	// DeregisterMR revokes the key. No peer touches the memory after it returns.
	DeregisterMR(mr MR) error
	// CreateSRQ returns an empty shared receive queue.
	CreateSRQ(config SRQConfig) (SRQ, error)
	// CreateQP returns a queue pair that is not yet connected.
	CreateQP(config QPConfig) (QP, error)
}

// Access is the set of things that peers may do to a memory region.
type Access uint8

// The rights to a region. A request's own buffer is a Go slice, and needs neither a region nor a right.
const (
	RemoteWrite Access = 1 << iota
	RemoteRead
)

// An RKey is the secret that opens a memory region to a peer.
type RKey uint32

// An MR is a registered memory region. Peers address its bytes from zero, so no pointer goes on the wire.
type MR struct {
	RKey RKey
}

// Counters are a device's totals. A packet is one UDP datagram.
type Counters struct {
	PacketsSent, PacketsReceived uint64
	BytesSent, BytesReceived     uint64

	Retransmissions uint64 // packets sent again, probes included
	Probes          uint64 // packets sent again because no acknowledgement came
	AcksSent        uint64 // packets that carried only an acknowledgement, positive or negative
	RNRsSent        uint64 // messages turned away for want of a receive
	SendErrors      uint64 // runs of packets that the link refused, and that count as lost

	Duplicates uint64 // requests that had arrived before
	OutOfOrder uint64 // requests that arrived after a gap
	BadCRC     uint64 // packets dropped for their checksum
	Malformed  uint64 // packets dropped for their form
	Strays     uint64 // packets dropped for an unknown queue pair or the wrong source
	Refused    uint64 // connection messages with no proof of the key, or of another version
}
