package verbs

import (
	"context"

	"github.com/verbena-mpi/verbena/internal/enum"
)

// A CQ is a completion queue. It never loses a completion: while it is full, its queue pairs refuse new sends with
// [ErrQueueFull] and treat new messages as if no receive were posted, and it grows to hold the work already begun.
type CQ interface {
	// Poll drives the device for a step if the queue is empty, moves completions to dst, and returns how many.
	Poll(dst []Completion) int
	// Wait is Poll, but drives the device until there is at least one.
	Wait(ctx context.Context, dst []Completion) (int, error)
	// WaitSolicited is Wait, but goes on until the queue holds a failure or a [Solicited] message, or is too full to
	// take one. It too returns the oldest completions first.
	WaitSolicited(ctx context.Context, dst []Completion) (int, error)
	// Resize changes the depth.
	Resize(depth int) error
	// Close fails with [ErrBusy] while a queue pair uses the queue. Waiters get what is left in it, and then [ErrClosed].
	Close() error
}

// CQConfig describes a completion queue.
type CQConfig struct {
	// Depth is the number of completions at which the queue is full. Zero means [DefaultCQDepth].
	Depth int
	// Handler, if set, gets each completion inside the engine, and the queue stays empty. It must not keep the pointer.
	Handler func(Engine, *Completion)
}

// DefaultCQDepth is the depth of a completion queue whose configuration states none.
const DefaultCQDepth = 1 << 16

// A Completion reports the end of a work request, and gives its buffers back. If it failed, only ID, Context, QP, Opcode
// and Status are set.
type Completion struct {
	ID      uint64 // the request's
	Context uint64 // the queue pair's
	// Len is the bytes moved. It includes a UD message's header, is 8 for an atomic, and for RecvWrite is the WRITE's.
	Len int
	// Original is what an atomic found in the word.
	Original uint64
	// From is the sender of a UD or RD message, and serves to answer it.
	From AH
	// Record is set for RecvRecord, whose ID is zero and whose Len counts the valid bytes. It is the program's to keep.
	Record *Record
	// Imm is the immediate data, and Invalidated the window that the message closed. Flags says which is set.
	Imm         uint64
	Invalidated RKey
	QP          QPN
	Opcode      Opcode
	Status      Status
	Flags       CompletionFlags
}

// A Record says what arrived of a [WriteRecord]. It comes when the message is whole, when its sender's next message
// overtakes it, or when [QPConfig.MessageTimeout] has passed since its latest packet. No packet of the message touches
// memory after that. A message of which nothing arrives has no record.
type Record struct {
	// RKey, Addr and Len are the whole message's, as it was sent.
	RKey RKey
	Addr uint64
	Len  int
	// Valid lists the bytes that were placed, in order, counted from Addr. No two ranges touch. The other bytes are as
	// they were.
	Valid []Range
}

// A Range is the bytes [From, To).
type Range struct {
	From, To int
}

// CompletionFlags say what came with a message.
type CompletionFlags uint8

// The flags.
const (
	WithImm CompletionFlags = 1 << iota
	WithInvalidate
	WithSolicited
)

// A Status is the outcome of a work request. The numbers are those of libibverbs.
type Status uint8

// The outcomes. A failure puts an RC queue pair in the state [Error]. On RoCE's UC and UD, that of a send puts it in
// [SQE], and a receive that was too short changes no state. On RD it only flushes what is under way to that one peer.
const (
	Success              Status = 0
	LocalLengthError     Status = 1
	LocalOperationError  Status = 2
	LocalProtectionError Status = 4
	Flushed              Status = 5
	BadResponse          Status = 7
	RemoteInvalidRequest Status = 9
	RemoteAccessError    Status = 10
	RemoteOperationError Status = 11
	RetryExceeded        Status = 12
	RNRRetryExceeded     Status = 13
	// The last two end only task lists.
	TimedOut     Status = 20
	GeneralError Status = 21
)

var statusTexts = [...]string{
	Success:              "success",
	LocalLengthError:     "the message is longer than its receive buffer or a datagram",
	LocalOperationError:  "the connection allows no READ or atomic",
	LocalProtectionError: "the key is not that of a window of this queue pair",
	Flushed:              "the queue pair stopped before the request ended",
	BadResponse:          "the peer's response does not fit the request",
	RemoteInvalidRequest: "invalid request",
	RemoteAccessError:    "remote access error",
	RemoteOperationError: "the peer could not carry out the request",
	RetryExceeded:        "no answer",
	RNRRetryExceeded:     "the peer posted no receive",
	TimedOut:             "the task list timed out",
	GeneralError:         "the task list failed",
}

// Error makes a Status the cause of an [Event], for errors.Is.
func (s Status) Error() string { return enum.Name(statusTexts[:], s, "status %d") }
