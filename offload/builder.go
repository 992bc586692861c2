package offload

import (
	"errors"
	"fmt"
	"slices"
)

// ErrBadTask is wrapped by the error for a task that a list cannot hold.
var ErrBadTask = errors.New("offload: bad task")

// A Task names a task of a list, from 1 on. As an input, the zero Task is always done.
type Task int32

// Shared in a tag says that the tag names the data rather than one message. A RECV with such a tag may be served by the
// MULTICAST of any endpoint with the same tag, and then the matching SEND moves only what that failed to.
const Shared uint32 = 1 << 31

// A Builder makes a [List]. Its zero value is empty and ready to use.
//
// A task starts when all of its inputs are done; to wait for any one of several, give it [Builder.Any] of them. Nothing
// else orders tasks: where two touch the same memory and one of them writes it, one must wait for the other. A task reads
// its memory when it starts, and not before.
//
// Mistakes are reported by [Builder.Build].
type Builder struct {
	list List
	err  error
}

// Send adds a task that sends src to an endpoint. A list may use a tag once for each endpoint and direction.
func (b *Builder) Send(endpoint int, tag uint32, src Ref, inputs ...Task) Task {
	return b.add(Spec{Op: Send, Endpoint: endpoint, Tag: tag, A: src}, inputs)
}

// Recv adds a task that receives into dst what an endpoint sends with the same tag.
func (b *Builder) Recv(endpoint int, tag uint32, dst Ref, inputs ...Task) Task {
	return b.add(Spec{Op: Recv, Endpoint: endpoint, Tag: tag, Dst: dst}, inputs)
}

// Write adds a task that writes src to an endpoint's memory, at an offset.
func (b *Builder) Write(endpoint, remote int, src Ref, inputs ...Task) Task {
	return b.add(Spec{Op: Write, Endpoint: endpoint, Remote: remote, A: src}, inputs)
}

// Read adds a task that fills dst from an endpoint's memory, at an offset.
func (b *Builder) Read(endpoint, remote int, dst Ref, inputs ...Task) Task {
	return b.add(Spec{Op: Read, Endpoint: endpoint, Remote: remote, Dst: dst}, inputs)
}

// Multicast adds a task that offers src to all endpoints at once, under a [Shared] tag. It promises nothing: a port may
// lose any of it, or do nothing at all.
func (b *Builder) Multicast(tag uint32, src Ref, inputs ...Task) Task {
	return b.add(Spec{Op: Multicast, Tag: tag, A: src}, inputs)
}

// Wait adds a task that is done when a counter has reached count. It consumes nothing.
func (b *Builder) Wait(counter, count int, inputs ...Task) Task {
	return b.add(Spec{Op: Wait, Counter: counter, Count: count}, inputs)
}

// EnableSends adds a task that releases an endpoint's managed send queue up to its count'th request, or for a count of
// zero, all that it holds.
func (b *Builder) EnableSends(endpoint, count int, inputs ...Task) Task {
	return b.add(Spec{Op: EnableSends, Endpoint: endpoint, Count: count}, inputs)
}

// EnableRecvs is [Builder.EnableSends] for a managed receive queue.
func (b *Builder) EnableRecvs(endpoint, count int, inputs ...Task) Task {
	return b.add(Spec{Op: EnableRecvs, Endpoint: endpoint, Count: count}, inputs)
}

// Copy adds a task that copies src to dst. They have the same length and do not overlap.
func (b *Builder) Copy(dst, src Ref, inputs ...Task) Task {
	return b.add(Spec{Op: Copy, Dst: dst, A: src}, inputs)
}

// Calc adds a task that applies the run's kernel: dst = x op y. All three hold the same whole number of elements, and
// dst overlaps an operand exactly or not at all.
func (b *Builder) Calc(dst, x, y Ref, inputs ...Task) Task {
	return b.add(Spec{Op: Calc, Dst: dst, A: x, B: y}, inputs)
}

// All adds a join that is done when all of its inputs are.
func (b *Builder) All(inputs ...Task) Task { return b.add(Spec{Op: All}, inputs) }

// Any adds a join that is done when one of its inputs is. The others still run, but the list does not wait for a WAIT
// that only such joins depend on.
func (b *Builder) Any(first Task, others ...Task) Task {
	if first == 0 || slices.Contains(others, 0) {
		return b.All()
	}
	return b.add(Spec{Op: Any}, append([]Task{first}, others...))
}

// After gives a task more inputs, which may have been added later than it was.
func (b *Builder) After(t Task, inputs ...Task) {
	if s := b.spec(t); s != nil {
		s.Inputs = appendInputs(s.Inputs, inputs)
	}
}

// Pace makes a SEND wait for a place in the list's window, which has room for the greatest number that any call gives.
// Such SENDs take their places in the order in which their inputs are done.
func (b *Builder) Pace(send Task, window int) {
	if s := b.spec(send); s != nil {
		s.Paced, b.list.window = true, max(b.list.window, window)
	}
}

func (b *Builder) spec(t Task) *Spec {
	if t >= 1 && int(t) <= len(b.list.tasks) {
		return &b.list.tasks[t-1].Spec
	}
	if b.err == nil {
		b.err = fmt.Errorf("%w %d: the list has no such task", ErrBadTask, t)
	}
	return nil
}

func (b *Builder) add(s Spec, inputs []Task) Task {
	s.Inputs = appendInputs(nil, inputs)
	b.list.tasks = append(b.list.tasks, task{Spec: s})
	return Task(len(b.list.tasks))
}

func appendInputs(to, inputs []Task) []Task {
	for _, input := range inputs {
		if input != 0 {
			to = append(to, input)
		}
	}
	return to
}

// Build returns the list, or the first mistake in it, and leaves b empty. A cycle is a mistake.
func (b *Builder) Build() (*List, error) {
	l, err := b.list, b.err
	*b = Builder{}
	if err == nil {
		err = l.check()
	}
	if err != nil {
		return nil, err
	}
	l.link()
	if err := l.checkCycles(); err != nil {
		return nil, err
	}
	l.index()
	return &l, nil
}
