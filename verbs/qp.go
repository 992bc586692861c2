package verbs

import (
	"context"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/internal/enum"
)

// A QPN is a queue pair's 24-bit number.
type QPN uint32

// A QPType is a queue pair's transport service.
type QPType uint8

const (
	// RC is reliable and connected: each request takes effect once, in order.
	RC QPType = iota
	// UC is unreliable and connected: a message that loses a packet is dropped, though part of a WRITE may have landed.
	// A request completes when it has left.
	UC
	// UD is unreliable, and sends messages of up to [Limits.MaxDatagram] to any number of peers. One that loses a packet is
	// dropped.
	UD
	// RD is reliable and connectionless: it is to each of any number of peers what RC is to one. It is set up and addressed
	// as UD is. Requests are ordered, and complete in order, only among those to the same peer.
	RD
)

// Connected reports whether a queue pair of the type has one peer.
func (t QPType) Connected() bool { return t < UD }

func (t QPType) String() string { return enum.Name([]string{"RC", "UC", "UD", "RD"}, t, "type %d") }

// A QP is a queue pair. Either the connection manager makes it ready, by Connect or Accept, or the program does, by
// Modify. It takes receives from the state [Init] on, and sends from [RTS] on.
//
// When it enters [Error], every unfinished request completes with an error, signalled or not, in the order of posting;
// so do those posted later.
type QP interface {
	RecvQueue
	// Num is the number by which packets and completions name the queue pair. It is safe inside the engine too.
	Num() QPN
	// Modify moves the queue pair to attr.State. It reads the attributes of that transition, and ignores the others.
	Modify(attr QPAttr) error
	// Query returns the state, and the attributes as they were set, with defaults filled in.
	Query() QPAttr
	// Counters returns the totals since the queue pair was created.
	Counters() Counters

	// Connect dials a device that is listening, and returns the private data of its answer. The queue pair must be RC or
	// UC, and in Reset or Init. If ctx ends first, it is disconnected.
	Connect(ctx context.Context, to netip.AddrPort, params ConnParams) ([]byte, error)
	// Accept answers a request with this queue pair, and returns when the dialler has confirmed. It must be of the
	// request's type, and in Reset or Init; if ctx ends first, it is disconnected. A UD or RD queue pair must be ready to
	// receive instead, and can answer any number of lookups.
	Accept(ctx context.Context, request ConnRequest, params ConnParams) error
	// Disconnect moves the queue pair to Error at once, and returns when the peer knows or has stopped answering.
	Disconnect(ctx context.Context) error

	// PostSend queues requests, which take effect at the peer in order, except that a READ may see what a later request
	// writes unless that has the flag [Fence]. They leave together. An error is a [*PostError].
	PostSend(wrs ...SendWR) error

	// AttachMulticast makes a UD queue pair receive what is sent to a group, its own messages included. Every member must
	// use the same port, which is 4791 for standard peers.
	AttachMulticast(group netip.AddrPort) error
	DetachMulticast(group netip.AddrPort) error

	// Close completes what is unfinished with [Flushed] and frees the queue pair. It tells no peer.
	Close() error
}

// A RoundTripMeter is a [QP] that measures its connection.
type RoundTripMeter interface {
	// RoundTrip is the smoothed time until a packet is acknowledged. It is zero before the first measurement, and where the
	// device sends no packets of its own, as over shared memory or TCP.
	RoundTrip() time.Duration
}

// QPConfig describes a queue pair. Queues grow as they fill, so a generous limit costs nothing.
type QPConfig struct {
	Type QPType
	// SendCQ and RecvCQ get the completions. They may be the same.
	SendCQ, RecvCQ CQ
	// SRQ, if set, supplies the receives in place of a queue of the pair's own.
	SRQ SRQ
	// MaxSend and MaxRecv bound the unfinished requests. Zero means [DefaultDepth].
	MaxSend, MaxRecv int
	// ManagedSends and ManagedRecvs make a queue hold what is posted until [Engine.Enable] or a task list releases it. A
	// held request touches no buffer, unless it is [Inline]. In all else it is an unfinished one. An SRQ cannot be managed.
	ManagedSends, ManagedRecvs bool
	// Priority is the traffic class of what the queue pair sends.
	Priority Priority
	// Sibling, if set, is a queue pair of the same domain whose windows this one's peer may use too. It lets one key serve
	// several connections to one peer.
	Sibling QP
	// Context comes back in each of the queue pair's completions.
	Context uint64
	// OnEvent, if set, gets the queue pair's events inside the engine, in place of [Device.NextEvent].
	OnEvent func(Engine, Event)
	// MessageTimeout is how long a UD message of several packets waits for its next one. Zero means
	// [DefaultMessageTimeout].
	MessageTimeout time.Duration
	// Num, unless zero, replaces the random number, which is part of what keeps strangers out. It is for tests against
	// hardware.
	Num QPN
}

// DefaultMessageTimeout suits a local network.
const DefaultMessageTimeout = 10 * time.Millisecond

// DefaultDepth is the capacity of a work queue whose configuration states none.
const DefaultDepth = 4096

// A RecvQueue takes buffers for the messages that peers send. It is a [QP] or an [SRQ].
type RecvQueue interface {
	// PostRecv queues buffers, which messages fill in order. An error is a [*PostError].
	PostRecv(wrs ...RecvWR) error
}

// An SRQ is a receive queue that several queue pairs share. A queue pair's failure flushes none of its receives.
type SRQ interface {
	RecvQueue
	// Len is the number of receives that no message has taken.
	Len() int
	// SetLimit asks for one [LimitReached] event, when a message leaves fewer receives than limit. Zero withdraws that.
	SetLimit(limit int) error
	// Resize changes MaxRecv.
	Resize(maxRecv int) error
	// Close fails with [ErrBusy] while a queue pair uses the queue. Its receives are dropped without completions.
	Close() error
}

// SRQConfig describes a shared receive queue.
type SRQConfig struct {
	// MaxRecv bounds the posted receives. Zero means [DefaultDepth].
	MaxRecv int
	// Supply, if set, runs inside the engine when a message finds no receive, and returns the ID and buffer of one for
	// it. Buffers then need exist only while they are being filled. It must not use the engine.
	Supply func() (id uint64, buf []byte)
	// OnEvent, if set, gets the queue's events inside the engine, in place of [Device.NextEvent].
	OnEvent func(Engine, Event)
}
