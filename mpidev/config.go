package mpidev

import (
	"net/netip"
	"time"
)

// Config describes a device. The zero value is one with no job, whose peers are all guests.
type Config struct {
	// The peers of the job have the numbers below Size, and guests those above.
	Self, Size int
	// Service is where the device listens on its NIC, so that several can share one. All of a job have the same. Zero means
	// [DefaultService].
	Service uint16
	// Incarnation tells the device from any that was at its place before. Zero means a random one.
	Incarnation uint64
	// Events keeps the coming and going of guests for [Device.NextEvent], which the program must then call.
	Events bool
	// Resolve finds a peer's address, when the device first needs it. It may block.
	Resolve func(peer int) (netip.AddrPort, error)
	// Rails, if set, finds a peer's address on each of the NIC's rails, the one of Resolve first, and the zero address
	// where the peer has none. It may block.
	Rails func(peer int) ([]netip.AddrPort, error)
	// Spread lists the rails over which the peers' small messages are spread, each peer's on one. Nil means all of them.
	// Large messages use every rail in any case.
	Spread []int
	// HasLeft, if set, reports whether a peer that does not answer a first call is known to have left the job. It may block.
	HasLeft func(peer int) bool
	// MarkLeft, if set, makes HasLeft true of Self at every peer. Close calls it before the device refuses any connection,
	// so that peers can tell such a refusal from that of a dead process. It may block.
	MarkLeft func() error
	// Working, if set, reports whether the program has a goroutine that is not waiting. Receives from any source then fail if a
	// rank that has closed its device stays to serve a window, and all the others have only waited for the patience. It may block.
	Working func() bool
	// Patience is how long a peer may owe an answer, on a NIC that cannot tell for want of [verbs.HasRemoteCompletion], and how
	// long the job may stand still, or a full queue of accesses wait for its epoch. Zero means 40 s.
	Patience time.Duration
	// KeepWarm sends something on each connection every 16 s, so that a NAT does not forget it.
	KeepWarm bool
	// Unexpected bounds what the device keeps for one peer and priority before it is asked for. Past that, messages wait at
	// the peer. A zero field means a share of 131,072 messages or 32 MiB.
	Unexpected Credit
	// Describe puts a collective's stamp into words, for errors. They must tell it from the other, unless that is the same.
	Describe func(stamp, other Stamp) string
	// Stopwatch, if set, times [Request.WaitAs].
	Stopwatch Stopwatch
}

// DefaultService is where devices listen for each other.
const DefaultService = 0x4d50

const defaultPatience = 40 * time.Second
