package sim

import (
	"container/heap"
	"time"

	"github.com/verbena-mpi/verbena/udp/host"
)

// An event is the next thing due to happen to a goroutine or a datagram. Each embeds its own, so none is allocated.
type event struct {
	owner interface{ fire(*Network) }
	at    time.Duration
	order uint64 // breaks ties: first set, first fired
	slot  int    // one more than the index in the heap; zero when not pending
}

// A timeline holds the pending events.
type timeline struct {
	pending eventHeap
	order   uint64
}

// set makes e pending at the given time, in place of any earlier setting. At [host.Never] it cancels e.
func (t *timeline) set(e *event, at time.Duration) {
	t.order++
	e.at, e.order = at, t.order
	switch {
	case at == host.Never && e.slot != 0:
		heap.Remove(&t.pending, e.slot-1)
	case e.slot != 0:
		heap.Fix(&t.pending, e.slot-1)
	case at != host.Never:
		heap.Push(&t.pending, e)
	}
}

// next returns the time of the first event, or [host.Never].
func (t *timeline) next() time.Duration {
	if len(t.pending) == 0 {
		return host.Never
	}
	return t.pending[0].at
}

func (t *timeline) pop() *event { return heap.Pop(&t.pending).(*event) }

type eventHeap []*event

func (h eventHeap) Len() int { return len(h) }

func (h eventHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (h eventHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i+1, j+1
}

func (h *eventHeap) Push(x any) {
	e := x.(*event)
	*h = append(*h, e)
	e.slot = len(*h)
}

func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	*h, e.slot = (*h)[:last], 0
	return e
}
