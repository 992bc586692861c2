package offload

// A List is an immutable graph of tasks. A run of it ends when every task is done.
type List struct {
	tasks      []task
	needs      []int32 // for each task, how many of its inputs it waits for
	roots      []int32 // the tasks that wait for none
	classStart cursors // where each class's queue begins in a run's ready set
	transfers  int     // how many tasks are SEND or RECV
	extent     [numSlots]int
	endpoints  []int
	hasCalc    bool
}

// Len is the number of tasks, joins included.
func (l *List) Len() int { return len(l.tasks) }

// Endpoints returns the endpoints that the list sends to or receives from, distinct and sorted. The caller must not
// change the slice.
func (l *List) Endpoints() []int { return l.endpoints }

type opcode uint8

const (
	opJoin opcode = iota
	opRecv
	opSend
	opCopy
	opCalc
)

var opcodeNames = []string{opJoin: "join", opRecv: "RECV", opSend: "SEND", opCopy: "COPY", opCalc: "CALC"}

func (op opcode) String() string { return nameOf(opcodeNames, "opcode", op) }

// A task writes dst and reads a and b. The references that it has no use for are zero.
type task struct {
	op       opcode
	class    class
	tag      uint32
	endpoint int
	transfer int     // which of a run's transfers is this task's
	waiters  []int32 // the tasks that have this one as an input
	dst      Ref
	a, b     Ref
}
