package mpidev

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/verbena-mpi/verbena/offload/kernel"
	"github.com/verbena-mpi/verbena/offload/layout"
)

// A Verb is what an access does at its target.
type Verb uint8

// The verbs.
const (
	// Put stores Src, and Get loads Dst. They are in no order with any other access.
	Put Verb = iota
	Get
	// Fetch and the next three are atomic for each element, and take effect in the order of the calls. Each gives Dst what
	// was there before, unless that is nil. Fetch changes nothing, Replace stores Src, and Reduce applies Op to the window
	// and Src.
	Fetch
	Replace
	Reduce
	// CompareSwap has two elements in Src, and stores the first if the window has the bits of the second.
	CompareSwap
	// Invoke gives Src to the target's handler. Its reply goes to Dst if the access has a request, and is dropped if not.
	Invoke
)

// An Access is one operation on a window. Its buffers are lent until a flush or the end of its epoch, or of its request.
type Access struct {
	Verb Verb
	Op   kernel.Op
	Type kernel.Type
	// Element is the bytes in one, and Offset counts them.
	Element        int
	Target, Offset int
	// Shape, unless nil, picks the target's data out of what follows Offset.
	Shape    *layout.Layout
	Src, Dst Data
	Method   uint64 // of Invoke
}

// len is the bytes that it touches at the target.
func (a *Access) len() int {
	switch a.Verb {
	case Get, Fetch:
		return a.Dst.Len()
	case CompareSwap:
		return a.Element
	}
	return a.Src.Len()
}

func (a *Access) start() int { return a.Offset * a.Element }

func (a *Access) extent() int {
	if a.Shape != nil {
		return a.Shape.Extent()
	}
	return a.len()
}

// Access starts an access that a flush or the end of the epoch completes. It waits only while thousands of earlier ones
// have yet to leave for the same target.
func (w *Window) Access(a *Access) error {
	defer w.d.enter().leave()
	l, err := w.submit(a, nil)
	if l != nil && l.steps.Len() > maxSteps {
		if l.hasRoom() {
			w.d.e.Poll() // it waits at a gate, and the NIC may have what opens that
		}
		err = w.d.await(context.Background(), &w.room, l.hasRoom)
	}
	return err
}

// StartAccess is Access with a request, which ends when the buffers are free.
func (w *Window) StartAccess(a *Access) Request {
	defer w.d.enter().leave()
	w.listen()
	o := w.newRequest()
	if l, err := w.submit(a, o); l == nil {
		o.finish(err)
	}
	return o.request()
}

// submit returns nil if there is nothing to do.
func (w *Window) submit(a *Access, request *op) (l *link, err error) {
	switch {
	case w.closed:
		return nil, errWindowClosed
	case a.Target == ProcNull:
		return nil, nil
	}
	if err = w.checkRank(a.Target); err == nil {
		err = a.check()
	}
	if err == nil && a.Verb != Invoke {
		if err := w.checkRange(a); err != nil {
			return nil, err
		}
	}
	if err == nil {
		l, err = w.linkInEpoch(a.Target)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	case l.err != nil || a.len() == 0 && a.Verb != Invoke:
		return nil, l.err
	case a.Verb == Put && request == nil && l.steps.Len() == 0 && l.putAtOnce(a):
		return l, nil
	case l.isStuck():
		return nil, fmt.Errorf("%w: %d accesses have waited for %v for their epoch to begin at rank %d: wait for the request that opened it",
			ErrLimit, maxGated, w.d.config.Patience, l.rank)
	}
	l.enqueue(&step{Access: *a, request: request})
	w.settle()
	return l, nil
}

// check refuses an access that is at odds with itself.
func (a *Access) check() error {
	n := a.len()
	switch {
	case a.Verb == Invoke:
		return checkArgs(n)
	case a.Element <= 0 || a.Verb > Invoke:
		return fmt.Errorf("there is no verb %d for elements of %d bytes", a.Verb, a.Element)
	case a.Shape != nil && a.Shape.Size() != n:
		return fmt.Errorf("the origin has %d elements, and the target's view %d", n/a.Element, a.Shape.Size()/a.Element)
	case a.Verb <= Get:
	case a.Element > maxPayload/2:
		return fmt.Errorf("an element of %d bytes is too long to be atomic: the limit is %d", a.Element, maxPayload/2)
	case a.Verb == CompareSwap && (a.Src.Len() != 2*n || a.Shape != nil):
		return errors.New("a comparison needs two operands, and no shape")
	case a.Dst.Buf != nil && a.Dst.Len() != n:
		return fmt.Errorf("the result has %d elements, and the operand %d", a.Dst.Len()/a.Element, n/a.Element)
	case a.Verb == Reduce:
		k, err := kernel.For(a.Op, a.Type)
		if err == nil && (a.Element%k.Size != 0 || n%a.Element != 0) {
			err = fmt.Errorf("%d bytes in elements of %d are not whole values of %v", n, a.Element, a.Type)
		}
		return err
	}
	return nil
}

// checkRange does all that the origin can. Only the target knows its regions.
func (w *Window) checkRange(a *Access) error {
	high, start := bits.Mul(uint(a.Offset), uint(a.Element))
	extent, size := a.extent(), math.MaxInt
	if !w.isDynamic() {
		size = w.config.Sizes[a.Target]
	}
	switch {
	case high == 0 && a.Offset >= 0 && start <= uint(size) && extent <= size-int(start) &&
		(!w.isDynamic() || inOneRegion(int(start), extent)):
		return nil
	case w.isDynamic():
		return fmt.Errorf("%w: %d elements from %d on are in no region of rank %d", ErrRange, extent/a.Element, a.Offset, a.Target)
	}
	return fmt.Errorf("%w: %d elements from %d on, and rank %d has %d", ErrRange, extent/a.Element, a.Offset, a.Target, size/a.Element)
}

// putAtOnce is the short way for a small contiguous put, and reports whether it could be taken.
func (l *link) putAtOnce(a *Access) bool {
	switch src := a.Src.Buf; {
	case len(src) > smallCopy || a.Shape != nil || a.Src.Layout != nil || l.unanswered >= maxCost:
		return false
	case l.mapped:
		copy(l.memory[a.start():], src)
	default:
		copy(l.p.record(put, len(src), l.w.config.ID, uint64(a.start())), src)
		l.sent(len(src), false, false)
	}
	return true
}

// recordCost stands for a record's header, and what waits for its answer.
const recordCost = 32

// sent follows a record for n bytes of the window. One that has an answer leaves as a message would. Any other waits for the
// mark that has to follow, unless enough has gathered to be worth moving while the program computes.
func (l *link) sent(n int, answered, alone bool) {
	switch p := l.p; {
	case alone:
		p.postBundle()
	case answered || len(p.records) > smallCopy:
		p.linger(n + recordCost)
	default:
		p.lingerFor(n+recordCost, idleLinger)
	}
	if !answered {
		l.unconfirmed, l.doubtful = true, l.doubtful || l.w.isDynamic()
	}
	l.spend(n + recordCost)
}

// issue sends as much of an access as may go now, and reports whether that is all.
func (l *link) issue(s *step) bool {
	n := s.len()
	switch {
	case l.err != nil:
		l.finishAccess(s.request, l.err)
	case n > smallCopy && l.mustPostpone():
		return false
	case l.mapped && s.Verb <= Get:
		return l.copyMapped(s)
	case l.unanswered >= maxCost:
		return false
	case s.Verb == Invoke:
		l.invoke(s)
	case n > maxEager && s.Verb <= Get && s.Shape == nil:
		l.startBulk(s)
	default:
		for s.done < n && l.unanswered < maxCost {
			l.sendTouch(s)
		}
		return s.done == n
	}
	return true
}

// bulkCost bounds the transfers that a link has under way, each of which holds a key.
const bulkCost = 16 << 10

func (l *link) startBulk(s *step) {
	k, data := pull, &s.Dst
	if s.Verb == Put {
		k, data, l.unconfirmed = push, &s.Src, true
	}
	l.p.startBulk(k, data, l.w.config.ID, s.start()).adopt(l.newErrand(s))
	l.spend(bulkCost)
}

func (l *link) invoke(s *step) {
	var id uint64
	if s.request != nil {
		id = l.p.expectReply(l.newErrand(s))
	} else {
		l.doubtful = true
	}
	alone := id != 0 && !l.p.inBurst()
	l.p.stream(invoke, s.Src.Buf, l.w.config.ID, s.Method, id)
	l.sent(len(s.Src.Buf)+invocationCost, id != 0, alone)
}

func (e *errand) replied(data []byte, err error) {
	if e.request.status = (Status{Source: e.l.rank, Count: copy(e.reply, data)}); len(data) > len(e.reply) {
		err = fmt.Errorf("%w: rank %d replied with %d bytes, and the buffer holds %d", ErrTruncate, e.l.rank, len(data), len(e.reply))
	}
	e.end(err)
}
