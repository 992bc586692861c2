package verbs

import (
	"context"
	"net/netip"
)

// A QPN is a queue pair's 24-bit number.
type QPN uint32

// A QP is a reliable connected queue pair. It takes requests from its creation, and holds them until it is connected.
// When it fails or disconnects, every unfinished request completes with an error, in the order of posting.
type QP interface {
	RecvQueue
	// Num is the number by which packets and completions name the queue pair. It is safe inside the engine too.
	Num() QPN
	// Connect dials a device that is listening, and returns the private data of its answer. If ctx ends first, the queue
	// pair is disconnected.
	Connect(ctx context.Context, to netip.AddrPort, params ConnParams) ([]byte, error)
	// Disconnect ends the connection at once, and returns when the peer knows or has stopped answering.
	Disconnect(ctx context.Context) error
	// PostSend queues requests, which take effect at the peer in order, except that a Read may see what a later request
	// writes. An error is about the first that was not queued.
	PostSend(wrs ...SendWR) error
	// Close completes what is unfinished with [Flushed] and frees the queue pair. It tells no peer.
	Close() error
}

// QPConfig describes a queue pair. Queues grow as they fill, so a generous limit costs nothing.
type QPConfig struct {
	// SendCQ and RecvCQ get the completions. They may be the same.
	SendCQ, RecvCQ CQ
	// SRQ, if set, supplies the receives in place of a queue of the pair's own.
	SRQ SRQ
	// MaxSend and MaxRecv bound the unfinished requests. Zero means [DefaultDepth].
	MaxSend, MaxRecv int
	// Context comes back in each of the queue pair's completions.
	Context uint64
	// OnEvent, if set, learns of changes to the connection, inside the engine.
	OnEvent func(Engine, Event)
}

// DefaultDepth is the capacity of a queue whose configuration states none.
const DefaultDepth = 4096

// A RecvQueue takes buffers for the messages that peers send. It is a [QP] or an [SRQ].
type RecvQueue interface {
	// PostRecv queues buffers, which messages fill in order. An error is about the first that was not queued.
	PostRecv(wrs ...RecvWR) error
}

// An SRQ is a receive queue that several queue pairs share.
type SRQ interface {
	RecvQueue
}

// SRQConfig describes a shared receive queue.
type SRQConfig struct {
	// MaxRecv bounds the posted receives. Zero means [DefaultDepth].
	MaxRecv int
	// Supply, if set, runs inside the engine when a message finds no receive, and returns one for it. Buffers then need
	// exist only while they are being filled. It must not use the engine.
	Supply func() RecvWR
}
