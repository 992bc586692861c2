package mpidev

import (
	"cmp"
	"container/list"
	"errors"
	"slices"

	"github.com/verbena-mpi/verbena/internal/fifo"
)

// The program opens and closes epochs without waiting, so each has a second life in the engine: it becomes active when the
// epochs that it waits for have ended, and ends when it is closed and its links have drained. Until it is active, its
// accesses wait in their links, behind a gate.

// Reorder says which epochs need not wait for the end of an earlier one. It never applies to a fence or to LockAll.
type Reorder uint8

// An access epoch is opened by a lock or by Start, and an exposure epoch by Post.
const (
	AccessAfterAccess Reorder = 1 << iota
	AccessAfterExposure
	ExposureAfterAccess
	ExposureAfterExposure
)

// SetReorder applies to the epochs that have yet to start.
func (w *Window) SetReorder(flags Reorder) {
	defer w.d.enter().leave()
	w.reorder, w.reconsider = flags, true
	w.settle()
}

type epochs struct {
	// The epochs that have not ended, each list with the oldest first. No step passes over all, as there may be very many.
	pending  list.List
	dormant  fifo.Queue[*epoch]      // those that are not active
	ending   [epochClasses]list.List // those that are closed, in the order of that
	drained  []*epoch                // those that are active and closed, and wait for no link
	meetings int                     // those that end with a barrier

	events     uint64 // how many were opened or closed
	reconsider bool   // one of them may be able to advance
	reorder    Reorder
	fences     barrier

	// What the program has open. The epoch after a fence is made only when it is first used.
	access, exposure *epoch // but for those of single locks, which their links have
	locks            int
	fenced           bool
}

type epoch struct {
	kind               SyncKind // that opened it
	links              []*link
	openedAt, closedAt uint64
	stamp              uint64 // of LockAll
	active             bool
	patient            bool // a blocking call has opened it
	awaited            bool // a blocking call has closed it
	forsaken           bool // it waits for no Post or Complete any more
	abandoned          bool // the window was closed while it was open
	meets              bool // it ends with the barrier of a fence

	opening   *tally // or nil
	ungranted int    // locks that the opening waits for
	closing   tally
	request   *op // of the call that closed it

	inPending, inEnding *list.Element
}

const epochClasses = 8

// class is the same for closed epochs that hold up the same later ones.
func (e *epoch) class() int {
	return int(2*(word(e.kind == Post)+2*word(e.kind == LockAll)+3*word(e.kind == Fence)) + word(e.awaited))
}

// pendingEpochs yields them, the oldest first. None may end meanwhile.
func (w *Window) pendingEpochs(yield func(*epoch) bool) {
	for at := w.pending.Front(); at != nil && yield(at.Value.(*epoch)); {
		at = at.Next()
	}
}

// A tally ends its request, or else drains its epoch, when all of its parts have ended.
type tally struct {
	left    int
	err     error
	request *op
	epoch   *epoch
}

// newTally returns one that has a part already: the caller's.
func (w *Window) newTally(request *op) *tally {
	t := w.d.tallies.get()
	*t = tally{left: 1, request: request}
	return t
}

func (w *Window) count(t *tally, err error) {
	t.err = cmp.Or(t.err, err)
	switch t.left--; {
	case t.left > 0:
	case t.request == nil:
		w.noteIfDrained(t.epoch)
	default:
		t.request.finish(t.err)
		w.d.tallies.put(t)
	}
}

func (w *Window) noteIfDrained(e *epoch) {
	if e.active && e.closing.left == 0 {
		w.drained, w.reconsider = append(w.drained, e), true
	}
}

func (w *Window) openEpoch(kind SyncKind) *epoch {
	w.events++
	e := &epoch{kind: kind, openedAt: w.events}
	e.closing, e.inPending, w.reconsider = tally{left: 1, epoch: e}, w.pending.PushBack(e), true
	w.dormant.Push(e)
	return e
}

// enrol lets an access epoch use a link.
func (e *epoch) enrol(l *link) {
	if e.links, l.open = append(e.links, l), e; e.kind == Start {
		l.uncompleted++
	}
	l.enqueue(&step{kind: gateStep, epoch: e})
}

// closeEpoch is given the request that its end will end, or nil.
func (w *Window) closeEpoch(e *epoch, request *op) {
	w.events++
	e.closedAt, e.request, e.inEnding = w.events, request, w.ending[e.class()].PushBack(e)
	w.meetings += int(word(e.meets))
	switch e.kind {
	case Post:
		w.exposure = nil
	case LockShared, LockExclusive:
		w.locks--
	default:
		w.access = nil
	}
	if e.kind != Post {
		for _, l := range e.links {
			l.open = nil
			l.enqueueMark(e.lastMark(), &e.closing, e)
		}
	}
	w.count(&e.closing, nil)
}

func (e *epoch) lastMark() markKind {
	switch e.kind {
	case Fence:
		return flushMark
	case Start:
		if e.abandoned {
			return abandonMark
		}
		return completeMark
	}
	return unlockMark
}

// waitsFor reports whether e must not become active while a closed epoch has not ended. Those that were open together
// belong together, and one that another goroutine is closing is in no order with e.
func (e *epoch) waitsFor(earlier *epoch, reorder Reorder) bool {
	switch {
	case earlier.closedAt > e.openedAt:
		return false
	case e.kind == Fence || earlier.kind == Fence:
		return true
	case e.kind == LockAll || earlier.kind == LockAll:
		return !earlier.awaited
	}
	flag := AccessAfterAccess << (2*word(e.kind == Post) + word(earlier.kind == Post))
	return !earlier.awaited && reorder&flag == 0
}

func (w *Window) advanceEpochs() {
	w.drained = slices.DeleteFunc(w.drained, w.endEpoch)
	for w.dormant.Len() > 0 && !w.isHeldUp(*w.dormant.At(0)) {
		w.activate(w.dormant.Pop())
	}
}

// isHeldUp needs only the first epoch of each class to have been closed.
func (w *Window) isHeldUp(e *epoch) bool {
	for class := range w.ending {
		if first := w.ending[class].Front(); first != nil && e.waitsFor(first.Value.(*epoch), w.reorder) {
			return true
		}
	}
	return false
}

// endEpoch reports whether one that has drained could end.
func (w *Window) endEpoch(e *epoch) bool {
	if e.meets {
		if _, lost := errors.AsType[*PeerError](e.closing.err); lost {
			w.fences.abandon(e.closing.err) // the target may live, and lack what this rank has put
		}
		if !w.fences.pass() {
			return false
		}
		e.closing.err = cmp.Or(e.closing.err, w.fences.err)
		w.meetings--
	}
	w.pending.Remove(e.inPending)
	w.ending[e.class()].Remove(e.inEnding)
	if e.request != nil {
		e.request.finish(e.closing.err)
	}
	return true
}

func (w *Window) activate(e *epoch) {
	if e.active = true; e.kind == LockAll {
		e.stamp = w.lock.Tick()
	}
	for _, l := range e.links {
		if l.stir(); e.kind == Post {
			l.unposted--
			l.exposures.Push(e)
			l.p.control(exposed, w.config.ID)
		}
	}
	if e.kind == Start || e.kind == Post {
		w.opened(e, nil)
	}
	w.noteIfDrained(e)
}

// opened ends the request of the call that opened an epoch, the first time.
func (w *Window) opened(e *epoch, err error) {
	if t := e.opening; t != nil {
		e.opening = nil
		w.count(t, err)
	}
}
