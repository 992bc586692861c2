package softnic

import (
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

// waiters are the callers that are parked while another drives. When the driver leaves, the first is woken to succeed it.
type waiters struct {
	first *waiter
	spare *waiter
	woke  bool // one was woken since the lock was taken
}

type waiter struct {
	list       *waiters
	parker     host.Parker
	woken      bool
	prev, next *waiter
}

func (w *waiter) Wake() {
	if !w.woken {
		w.woken, w.list.woke = true, true
		w.parker.Unpark()
	}
}

// park sleeps until c is signalled, the driver leaves or the device closes.
func (e *engine) park(c *verbs.Cond) {
	list := &e.parked
	w := list.spare
	if w == nil {
		w = &waiter{list: list, parker: e.host.NewParker()}
	}
	list.spare = w.next
	list.add(w)
	c.Subscribe(w)
	e.outside(w.parker.Park)
	c.Unsubscribe(w)
	list.remove(w)
	w.next, list.spare = list.spare, w
}

func (l *waiters) add(w *waiter) {
	w.woken, w.prev, w.next = false, nil, l.first
	if l.first != nil {
		l.first.prev = w
	}
	l.first = w
}

func (l *waiters) remove(w *waiter) {
	if w.next != nil {
		w.next.prev = w.prev
	}
	if w.prev != nil {
		w.prev.next = w.next
	} else {
		l.first = w.next
	}
}
