package offload

import (
	"errors"
	"fmt"
	"slices"
)

// ErrBadTask is wrapped by the error for a task that a list cannot hold.
var ErrBadTask = errors.New("offload: bad task")

// A Task names a task of the list being built, as an input of later ones. The zero Task is always done.
type Task int32

// A Builder makes a [List]. Its zero value is empty and ready to use.
//
// A task starts when all of its inputs are done; to wait for any one of several, give it [Builder.Any] of them. Inputs
// are always earlier tasks, so a list has no cycle. Nothing else orders tasks: where two touch the same memory and one
// of them writes it, one must wait for the other.
//
// The first mistake is kept, and reported by [Builder.Build].
type Builder struct {
	list     List
	messages map[message]bool
	err      error
}

// A message is what a port matches a transfer by.
type message struct {
	op       opcode
	endpoint int
	tag      uint32
}

// Send adds a task that sends src to an endpoint. A list may use a tag once for each endpoint and direction.
func (b *Builder) Send(endpoint int, tag uint32, src Ref, inputs ...Task) Task {
	return b.add(task{op: opSend, class: classSend, endpoint: endpoint, tag: tag, a: src}, inputs)
}

// Recv adds a task that receives into dst what an endpoint sends with the same tag.
func (b *Builder) Recv(endpoint int, tag uint32, dst Ref, inputs ...Task) Task {
	return b.add(task{op: opRecv, class: classRecv, endpoint: endpoint, tag: tag, dst: dst}, inputs)
}

// Copy adds a task that copies src to dst. They have the same length and do not overlap.
func (b *Builder) Copy(dst, src Ref, inputs ...Task) Task {
	return b.add(task{op: opCopy, class: localClass(dst.Len), dst: dst, a: src}, inputs)
}

// Calc adds a task that applies the run's [Kernel]: dst = x op y. All three hold the same whole number of elements, and
// dst overlaps an operand exactly or not at all.
func (b *Builder) Calc(dst, x, y Ref, inputs ...Task) Task {
	return b.add(task{op: opCalc, class: localClass(dst.Len), dst: dst, a: x, b: y}, inputs)
}

// All adds a join that is done when all of its inputs are.
func (b *Builder) All(inputs ...Task) Task {
	return b.add(task{op: opJoin, class: classJoin}, inputs)
}

// Any adds a join that is done when one of its inputs is. The others still run.
func (b *Builder) Any(first Task, others ...Task) Task {
	inputs := append([]Task{first}, others...)
	join := b.All(inputs...)
	b.list.needs[join-1] = 1
	if slices.Contains(inputs, 0) {
		b.list.needs[join-1] = 0
	}
	return join
}

// Build returns the list, or the first mistake in it, and leaves b empty.
func (b *Builder) Build() (*List, error) {
	l, err := b.list, b.err
	*b = Builder{}
	if err != nil {
		return nil, err
	}
	for id := range l.tasks {
		t := &l.tasks[id]
		if l.needs[id] == 0 {
			l.roots = append(l.roots, int32(id))
		}
		for later := t.class + 1; later < numClasses; later++ {
			l.classStart[later]++
		}
		for _, ref := range [...]Ref{t.dst, t.a, t.b} {
			l.extent[ref.Slot] = max(l.extent[ref.Slot], ref.End())
		}
		switch t.op {
		case opSend, opRecv:
			t.transfer = l.transfers
			l.transfers++
			l.endpoints = append(l.endpoints, t.endpoint)
		case opCalc:
			l.hasCalc = true
		}
	}
	slices.Sort(l.endpoints)
	l.endpoints = slices.Clip(slices.Compact(l.endpoints))
	return &l, nil
}

func (b *Builder) add(t task, inputs []Task) Task {
	l := &b.list
	id, needs := int32(len(l.tasks)), int32(0)
	err := b.check(&t)
	for _, input := range inputs {
		switch {
		case input < 0 || int32(input) > id:
			err = fmt.Errorf("input %d is not an earlier task", input)
		case input != 0:
			l.tasks[input-1].waiters = append(l.tasks[input-1].waiters, id)
			needs++
		}
	}
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("%w %d (%v): %w", ErrBadTask, id+1, t.op, err)
	}
	l.tasks = append(l.tasks, t)
	l.needs = append(l.needs, needs)
	return Task(id + 1)
}

func (b *Builder) check(t *task) error {
	for _, ref := range [...]Ref{t.dst, t.a, t.b} {
		if !ref.valid() {
			return fmt.Errorf("%v names no memory", ref)
		}
	}
	if t.dst.Slot == Src && t.dst.Len > 0 {
		return fmt.Errorf("it writes %v, which is read-only", t.dst)
	}
	switch t.op {
	case opSend, opRecv:
		return b.claim(message{t.op, t.endpoint, t.tag})
	case opCopy:
		return checkOperand(t.dst, t.a)
	case opCalc:
		for _, operand := range [...]Ref{t.a, t.b} {
			if err := checkOperand(t.dst, operand); err != nil && operand != t.dst {
				return err
			}
		}
	}
	return nil
}

func (b *Builder) claim(m message) error {
	if m.endpoint < 0 {
		return fmt.Errorf("endpoint %d is negative", m.endpoint)
	}
	if b.messages[m] {
		return fmt.Errorf("tag %d is used twice with endpoint %d", m.tag, m.endpoint)
	}
	if b.messages == nil {
		b.messages = make(map[message]bool)
	}
	b.messages[m] = true
	return nil
}

func checkOperand(dst, operand Ref) error {
	if dst.Len != operand.Len {
		return fmt.Errorf("%v and %v differ in length", dst, operand)
	}
	if dst.overlaps(operand) {
		return fmt.Errorf("%v overlaps %v", dst, operand)
	}
	return nil
}
