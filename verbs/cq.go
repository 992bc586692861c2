package verbs

import (
	"context"
	"fmt"
)

// A CQ is a completion queue. It grows as it fills, so no completion is ever lost.
type CQ interface {
	// Poll drives the device for a step if the queue is empty, moves completions to dst, and returns how many.
	Poll(dst []Completion) int
	// Wait is Poll, but drives the device until there is at least one.
	Wait(ctx context.Context, dst []Completion) (int, error)
}

// CQConfig describes a completion queue.
type CQConfig struct {
	// Handler, if set, gets each completion inside the engine, and the queue stays empty. It must not keep the pointer.
	Handler func(Engine, *Completion)
}

// A Completion reports the end of a work request, and gives its buffer back.
type Completion struct {
	ID      uint64 // the request's
	Context uint64 // the queue pair's
	Len     int    // bytes moved
	QP      QPN
	Opcode  Opcode
	Status  Status
}

// A Status is the outcome of a work request. The numbers are those of libibverbs.
type Status uint8

// The outcomes. Any but Success ends the connection.
const (
	Success              Status = 0
	LocalLengthError     Status = 1
	Flushed              Status = 5
	BadResponse          Status = 7
	RemoteInvalidRequest Status = 9
	RemoteAccessError    Status = 10
	RemoteOperationError Status = 11
	RetryExceeded        Status = 12
)

// Error makes a Status the cause of an [Event], for errors.Is.
func (s Status) Error() string {
	switch s {
	case Success:
		return "success"
	case LocalLengthError:
		return "the message is longer than the receive buffer"
	case Flushed:
		return "the connection ended before the request did"
	case BadResponse:
		return "the peer's response does not fit the request"
	case RemoteInvalidRequest:
		return "invalid request"
	case RemoteAccessError:
		return "remote access error"
	case RemoteOperationError:
		return "the peer could not carry out the request"
	case RetryExceeded:
		return "no answer"
	}
	return fmt.Sprintf("status %d", uint8(s))
}
