package mpidev

import (
	"errors"
	"fmt"
	"strings"

	"github.com/verbena-mpi/verbena/offload"
)

// The kinds of error, for errors.Is.
var (
	ErrInvalid  = errors.New("mpi: invalid argument")
	ErrTruncate = errors.New("mpi: message truncated")
	ErrMismatch = errors.New("mpi: ranks disagree")
	ErrClosed   = errors.New("mpi: the communicator is closed")
	// ErrLimit refuses what would take more than a device allows.
	ErrLimit = errors.New("mpi: a limit has been reached")
	// ErrPanic is the panic of a handler, or of a reduction's kernel here or at a peer, whose number it names.
	ErrPanic = offload.ErrPanic
	// ErrCancelled is the end of an operation that was cancelled in time, and took no effect.
	ErrCancelled = errors.New("mpi: cancelled")
	// ErrRevoked is the end of an operation in a context that some member has revoked.
	ErrRevoked = errors.New("mpi: the communicator has been revoked")
	// ErrRange is an access outside a window or a loan. It has changed nothing.
	ErrRange = fmt.Errorf("%w: the access is out of range", ErrInvalid)
	// ErrNoHandler is an active message that nothing serves. A [Handler] may return it too.
	ErrNoHandler = fmt.Errorf("%w: no handler", ErrInvalid)
	// ErrHandler is the kind of an error that a [Handler] returned. The text is the handler's own.
	ErrHandler = errors.New("mpi: the handler failed")
	// ErrNoContext is the use of a nil communicator.
	ErrNoContext = fmt.Errorf("%w: the communicator is nil, or the message or persistent request", ErrInvalid)
	// ErrLeft is the cause in a [PeerError] when the peer ended its part in the job on purpose.
	ErrLeft = errors.New("it has left the job")
	// ErrRemoved is the cause when [Device.RemovePeer] was called for the peer.
	ErrRemoved = errors.New("it has been removed")
	// ErrRestarted is the cause when another device listens where the peer did.
	ErrRestarted = errors.New("another device has taken its address")
)

// A PeerError says that an operation needed a peer that has gone or cannot be reached.
type PeerError struct {
	// Rank is the peer's number in the job, whatever the communicator, or the device's number for a guest.
	Rank int
	Err  error
}

func (e *PeerError) Error() string {
	if errors.As(e.Err, new(*guestError)) {
		return fmt.Sprintf("mpi: peer %d: %v", e.Rank, strings.TrimSuffix(e.Err.Error(), " the job"))
	}
	return fmt.Sprintf("mpi: rank %d: %v", e.Rank, e.Err)
}

func (e *PeerError) Unwrap() error { return e.Err }

// A guestError marks the cause for a peer that has neither a rank nor a job. It keeps the text, by which ranks relay a cause.
type guestError struct{ cause error }

func (e *guestError) Error() string { return e.cause.Error() }
func (e *guestError) Unwrap() error { return e.cause }

// blame returns the error of an operation that needed the peer.
func (p *peer) blame(cause error) error {
	if p.isGuest() {
		cause = &guestError{cause}
	}
	return &PeerError{p.number, cause}
}
