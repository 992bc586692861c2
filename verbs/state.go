package verbs

import (
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/internal/enum"
)

// A State is a queue pair's. The way to a working one is Reset, Init, RTR, RTS. Besides, Init, RTS and SQD may move to
// themselves, RTS to SQD and back, SQE to RTS, any state to Reset, and any but Reset to Error.
type State uint8

const (
	// Reset is a new queue pair's state. Returning to it forgets the peer and all requests, without completions.
	Reset State = iota
	// Init takes receives.
	Init
	// RTR is ready to receive: it serves the peer's requests.
	RTR
	// RTS is ready to send.
	RTS
	// SQD lets the requests that have begun end, reports [Drained], and holds the others back.
	SQD
	// SQE follows a failed send on UC or UD. Sends are flushed, and receiving goes on.
	SQE
	// Error flushes all requests.
	Error
)

func (s State) String() string {
	return enum.Name([]string{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"}, s, "state %d")
}

// QPAttr is a queue pair's state and attributes. Zero means the default, so one value serves all of the way to RTS:
//
//	for _, attr.State = range []verbs.State{verbs.Init, verbs.RTR, verbs.RTS} {
//		if err := qp.Modify(attr); err != nil { ... }
//	}
type QPAttr struct {
	State State
	// Rail is the one that the connection is using. Modify never reads it.
	Rail int

	// These are read on the way to Init, and from RTS or SQD to the same state.

	// Deny is what the peer may not do, whatever the regions allow.
	Deny Access
	// QKey is a UD or RD queue pair's.
	QKey QKey

	// These are read on the way to RTR, for RC and UC.

	// Peer and PeerQP are required. A standard peer's port is 4791.
	Peer   netip.AddrPort
	PeerQP QPN
	// RecvPSN is the first packet number that is expected.
	RecvPSN uint32
	// PathMTU is the payload of a full packet: a power of two from 256 to the default, [Limits.MTU].
	PathMTU int
	// ResponderResources is how many of the peer's READs and atomics may be unfinished. The default is
	// [DefaultReadDepth].
	ResponderResources int
	// RNRDelay is how long the peer is told to wait when it finds no receive. It is rounded up to one of the standard's
	// steps, from 10 µs to 655 ms. The default is [DefaultRNRDelay].
	RNRDelay time.Duration

	// These are read on the way from RTR to RTS. UC and UD need only the first.

	// SendPSN is the number of the first packet that is sent.
	SendPSN uint32
	// InitiatorDepth is how many READs and atomics may be on their way; no more than the peer's ResponderResources. The
	// default is [DefaultReadDepth].
	InitiatorDepth int
	// AckTimeout and RetryCount, if either is set, make a timer like hardware's: after each AckTimeout (by default 537 ms)
	// of silence the oldest packet is sent again, up to RetryCount (by default 7) times. Without them, the device adapts
	// to the round trip, recovers within microseconds, and gives up after a time of its own.
	AckTimeout time.Duration
	RetryCount Retries
	// RNRRetry is how often a message that finds no receive is tried again. The default, and 7, mean without end.
	RNRRetry Retries
}

// The defaults of [QPAttr].
const (
	DefaultReadDepth = 16
	DefaultRNRDelay  = 640 * time.Microsecond
)

// Retries is a count up to 7, where zero means the default.
type Retries int8

// NoRetries is a count of none.
const NoRetries Retries = -1

// Count is the number that r stands for, if the default is 7.
func (r Retries) Count() int {
	if r == 0 {
		return 7
	}
	return max(int(r), 0)
}
