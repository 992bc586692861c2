package verbs

import "github.com/verbena-mpi/verbena/internal/enum"

// An EventKind is a change to a queue pair or a shared receive queue.
type EventKind uint8

const (
	// Established means that the connection manager has made the connection, or that a queue pair which Modify made ready
	// to receive got its first packet before it was ready to send.
	Established EventKind = iota
	// Disconnected means that one side ended the connection on purpose. It may follow Failed.
	Disconnected
	// Failed means that the queue pair has entered Error or SQE by itself: its connection broke, or was never made.
	Failed
	// Drained means that a queue pair in SQD has no request under way.
	Drained
	// LastReceive means that a queue pair has entered Error, and will take no more from its shared receive queue.
	LastReceive
	// LimitReached means that a shared receive queue has fallen below its limit.
	LimitReached
	// PathMigrated means that a connection has gone over to another rail: away from one that died, or back to its own.
	PathMigrated
)

func (k EventKind) String() string {
	return enum.Name([]string{"established", "disconnected", "failed", "drained", "last receive", "limit reached", "path migrated"}, k, "event %d")
}

// An Event is an asynchronous event. It follows the completions that the change caused.
type Event struct {
	Kind EventKind
	// QP is the queue pair that changed, or for LimitReached, SRQ is the queue.
	QP  QP
	SRQ SRQ
	// PrivateData is the peer's, if the connection manager Established the connection.
	PrivateData []byte
	// Rail is the one that is now in use, if PathMigrated.
	Rail int
	// Err is the cause, if Failed.
	Err error
}
