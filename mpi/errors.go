package mpi

import "github.com/verbena-mpi/verbena/mpidev"

// The kinds of error, for errors.Is. The communicator stays usable after all but the last three.
var (
	// ErrInvalid is a bad rank, tag, count, element type, operator or request.
	ErrInvalid = mpidev.ErrInvalid
	// ErrRange is an access outside a window. It has changed nothing, and is an [ErrInvalid] too.
	ErrRange = mpidev.ErrRange
	// ErrNoHandler is an active message with an id that its target has not registered. It is an [ErrInvalid] too.
	ErrNoHandler = mpidev.ErrNoHandler
	// ErrHandler is an error that the handler of an active message returned, and has its text.
	ErrHandler = mpidev.ErrHandler
	// ErrTruncate is a message longer than the receive's buffer, which holds its beginning.
	ErrTruncate = mpidev.ErrTruncate
	// ErrMismatch says that ranks disagree on an element type, or on a collective's count, operator or root.
	ErrMismatch = mpidev.ErrMismatch
	// ErrPanic says that a handler or an operator from [NewOp] panicked. The error has the value.
	ErrPanic = mpidev.ErrPanic
	// ErrLimit says that a rank can have no more communicators or windows, and all ranks of the call get it; or that no more
	// accesses can wait for an epoch to begin.
	ErrLimit = mpidev.ErrLimit
	// ErrCancelled is the end of an operation that was cancelled, or whose context ended, before it took effect.
	ErrCancelled = mpidev.ErrCancelled
	// ErrRevoked is the end of an operation on a communicator that some rank has revoked.
	ErrRevoked = mpidev.ErrRevoked
	// ErrClosed is the use of a communicator after its Close, or the world's.
	ErrClosed = mpidev.ErrClosed
	// ErrLeft is the cause in a [PeerError] when the peer closed its world.
	ErrLeft = mpidev.ErrLeft
)

// A PeerError says that an operation needed a rank that has gone or cannot be reached. Its Rank is in the world, and its
// Err is the cause. Errors hold a pointer to it.
type PeerError = mpidev.PeerError
