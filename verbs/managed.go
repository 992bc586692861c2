package verbs

import "github.com/verbena-mpi/verbena/internal/enum"

// These are what task lists need of a device. Programs use package offload/direct, which is built on them.

// A Side is one of a queue pair's two work queues.
type Side uint8

// The sides.
const (
	Sends Side = iota
	Recvs
)

func (s Side) String() string {
	return enum.Name([]string{"send queue", "receive queue"}, s, "side %d")
}

// QPInfo is a queue pair at one moment.
type QPInfo struct {
	Type  QPType
	State State
	// Local says that its connection is in shared memory, where a message costs no system call.
	Local bool
	// Rail is the one that its connection is using.
	Rail int
	// Err is why it is in the state [Error], and otherwise nil. It is [ErrDisconnected] if that was on purpose.
	Err error
	// Queues has an entry for each [Side].
	Queues [2]QueueInfo
}

// QueueInfo is a work queue at one moment.
type QueueInfo struct {
	CQ CQ
	// Managed says that the queue holds requests until they are enabled, and Shared that it is an [SRQ].
	Managed, Shared bool
	// Held counts the requests that wait for [Engine.Enable], and Active the others that are unfinished.
	Held, Active int
}

// A Claim lets a second party post to a queue pair beside the program. Its requests join the same queues and count
// against the same limits, but no managed queue holds them, and their completions go only to the [Claimant], so a full
// completion queue does not stop them. It is used inside the engine.
type Claim interface {
	// PostSend and PostRecv are those of [Engine]. Once the queue pair has stopped, they fail with the cause.
	PostSend(wr *SendWR) error
	PostRecv(wr *RecvWR) error
	// Release ends the claim, whose requests must have ended. It must not be used again.
	Release()
}

// A Claimant is the handlers of a [Claim].
type Claimant struct {
	// OnCompletion is as [CQConfig.Handler].
	OnCompletion func(Engine, *Completion)
	// OnStop is told when the queue pair has entered Error or Reset, or was closed. It follows the completions, and every
	// request of the claim has ended by then, with one or without.
	OnStop func(cause error)
}

// A Tally is a completion queue as a counter. It consumes nothing, and counts what a handler gets too. It is used inside
// the engine.
type Tally interface {
	// Count returns the totals since the queue was created.
	Count() Count
	// OnChange runs f once, among the handlers, when the totals next change.
	OnChange(f func())
	// Add puts a completion in the queue, even if that is full. It does nothing if the queue is closed.
	Add(c *Completion)
}

// A Count is a completion queue at one moment.
type Count struct {
	// Successes counts the completions that succeeded. Failures rises with each of the others, when a queue pair that uses
	// the queue stops, and when the queue is closed.
	Successes, Failures uint64
	// Cause is that of the latest failure, and Culprit its queue pair, if it had one.
	Cause   error
	Culprit QPN
	// Sources is how many work queues complete here.
	Sources      int
	Full, Closed bool
}
