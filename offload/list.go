package offload

import (
	"iter"

	"github.com/verbena-mpi/verbena/internal/enum"
)

// A List is an immutable graph of tasks. A run of it ends when every task is done, save the WAITs that [Builder.Any] has
// made needless.
type List struct {
	tasks      []task
	needs      []int32 // for each task, how many of its inputs it waits for
	roots      []int32 // the tasks that wait for none
	classStart cursors // where each class's queue begins in a run's ready set
	required   int     // how many tasks a run waits for
	transfers  int     // how many tasks the port carries out
	window     int
	extent     [numSlots]int
	endpoints  []int
	hasCalc    bool
	calcUnit   int // divides the length of every CALC

	allowsFusion bool
}

// Len is the number of tasks, joins included.
func (l *List) Len() int { return len(l.tasks) }

// Tasks visits the tasks in the order in which they were added. The caller must not change them.
func (l *List) Tasks() iter.Seq2[Task, *Spec] {
	return func(yield func(Task, *Spec) bool) {
		for id := range l.tasks {
			if !yield(Task(id+1), &l.tasks[id].Spec) {
				return
			}
		}
	}
}

// Endpoints returns the endpoints that the tasks name, distinct and sorted. The caller must not change the slice.
func (l *List) Endpoints() []int { return l.endpoints }

// Extent is how many bytes of a slot the list needs.
func (l *List) Extent(s Slot) int { return l.extent[s] }

// Window is how many paced SENDs may be under way at once.
func (l *List) Window() int { return l.window }

// An Opcode says what a task does.
type Opcode uint8

// The kinds of task. [Builder] has a method for each, which describes it. Those from Recv on go to the [Port].
const (
	All Opcode = iota
	Any
	Copy
	Calc
	Recv
	Send
	Write
	Read
	Multicast
	Wait
	EnableSends
	EnableRecvs
)

var opcodeNames = []string{
	All: "ALL", Any: "ANY", Copy: "COPY", Calc: "CALC", Recv: "RECV", Send: "SEND", Write: "WRITE", Read: "READ",
	Multicast: "MULTICAST", Wait: "WAIT", EnableSends: "SEND_EN", EnableRecvs: "RECV_EN",
}

func (op Opcode) String() string { return enum.Name(opcodeNames, op, "Opcode(%d)") }

func (op Opcode) isLocal() bool { return op < Recv }

func (op Opcode) hasEndpoint() bool { return !op.isLocal() && op != Multicast && op != Wait }

// A Spec describes a task. The fields that its opcode has no use for are zero.
type Spec struct {
	Op Opcode
	// Paced marks a SEND that waits for a place in the list's window.
	Paced bool
	Tag   uint32
	// Endpoint is the other end of a transfer, or the owner of the queue that is enabled.
	Endpoint int
	// Remote is an offset in the endpoint's memory.
	Remote int
	// Counter is what a WAIT watches, and Count what it waits for or an ENABLE releases.
	Counter, Count int
	// The task writes Dst, and reads A and B.
	Dst, A, B Ref
	// Inputs are the tasks that it waits for.
	Inputs []Task
}

type task struct {
	Spec
	class    class
	optional bool    // the run may end without it
	transfer int32   // which of a run's transfers is this task's
	fused    Task    // the CALC that a RECV may feed, or zero
	waiters  []int32 // the tasks that have this one as an input
}

// memory is what the task gives a port.
func (t *task) memory() Ref {
	if t.Op == Recv || t.Op == Read {
		return t.Dst
	}
	return t.A
}
