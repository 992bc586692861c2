package mpidev

import (
	"cmp"
	"time"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/mpidev/internal/ledger"
)

// A link is what a window has for one rank, as its origin and as its target.
//
// The origin takes its steps in order, over one connection, and the target acts on each as it arrives: that is all that
// keeps accumulates in order. Bulk transfers and handlers end later, so both sides enter them in a ledger, where a mark
// waits for them.
type link struct {
	w       *Window
	p       *peer
	rank    int
	stirred bool
	origin
	target
}

type origin struct {
	lost     error  // why the target serves no more
	err      error  // that, or why the epoch that has the link cannot use it
	open     *epoch // the program's
	steps    fifo.Queue[step]
	outgoing ledger.Ledger[*tally]
	fetches  fifo.Queue[fetch]
	answers  fifo.Queue[awaitedAnswer]
	fault    error // of an access without a request, for the next mark to report

	unconfirmed bool // an access has left that only the answer to a mark will show to have ended
	doubtful    bool // and it may have failed
	// The cost of the accesses since the last answer, and of those since the last mark that will have one.
	unanswered, unmarked int

	posts          int   // that no epoch has used
	noPosts        error // why no more will come
	watching       bool  // the target knows to say that
	uncompleted    int   // epochs of Start that have yet to tell the target of their end
	asked, granted bool
	denied         error // with the grant

	memory    []byte // the target's, if mapped
	mapped    bool
	allowance int // bytes that may be copied now
	postponed bool

	jammed time.Duration // for how long the queue has been full, behind the gate of an epoch that is not patient
}

const (
	// A link asks for an answer after every markCost bytes, and stops at maxCost. That bounds the buffers of both sides.
	markCost = 256 << 10
	maxCost  = 4 * markCost
	// maxSteps may wait for that before the program has to.
	maxSteps = 4096
	// maxGated may wait at a gate. That is far more, as it may take the program to open the gate.
	maxGated = 1 << 17
)

type stepKind uint8

const (
	accessStep stepKind = iota
	gateStep            // holds an epoch's accesses until it may use the link
	markStep
)

type step struct {
	kind    stepKind
	mark    markKind
	epoch   *epoch // of a gate, or of the mark that ends it
	tally   *tally // of a mark
	request *op    // of an access, or nil
	done    int    // of its bytes
	Access
}

// isAwaited reports whether the program may be waiting for the step.
func (s *step) isAwaited() bool { return s.kind == markStep || s.request != nil }

type markKind uint8

const (
	flushMark markKind = iota
	unlockMark
	completeMark
	sharedMark
	exclusiveMark
	watchMark  // the origin waits for a Post, so it must hear if none will come
	retireMark // with a retirement
	// The rest are never sent.
	localMark
	goneMark
	abandonMark // in place of a Complete that the program never called; the target's Wait fails by the retirement
)

type awaitedAnswer struct {
	cost     int
	ticket   ledger.Ticket
	ticketed bool
}

func (l *link) stir() {
	if !l.stirred {
		l.stirred, l.w.stirred = true, append(l.w.stirred, l)
	}
}

func (l *link) enqueue(s *step) {
	if l.steps.Push(*s); s.isAwaited() {
		l.w.awaitedSteps++
	}
	l.stir()
}

// enqueueMark is given the epoch that the mark ends, or nil.
func (l *link) enqueueMark(kind markKind, t *tally, ends *epoch) {
	t.left++
	l.enqueue(&step{kind: markStep, mark: kind, tally: t, epoch: ends})
}

func (l *link) advance() {
	w, before := l.w, l.steps.Len()
	for l.stirred = false; l.steps.Len() > 0 && l.take(l.steps.At(0)); l.steps.Drop() {
		if l.steps.At(0).isAwaited() {
			w.awaitedSteps--
		}
	}
	if l.steps.Len() < before {
		l.jammed = 0
	}
	if before >= maxSteps/2 && l.hasRoom() {
		w.room.Signal()
	}
	for t := range l.outgoing.Passed {
		w.count(t, cmp.Or(l.lost, l.fault))
		l.fault = nil
	}
	l.serveMarks()
	if w.closed && l.watched {
		l.retire()
	}
}

// hasRoom reports whether an access that has been queued may return.
func (l *link) hasRoom() bool {
	n := l.steps.Len()
	return n < maxSteps/2 || l.steps.At(0).kind == gateStep && n < maxGated || l.w.closed || l.isStuck()
}

// watchGate is called at each keepalive. A call that promised not to wait has opened the epoch, so the program may be
// unable to go on to what would open the gate.
func (l *link) watchGate() {
	if l.steps.Len() >= maxGated && l.steps.At(0).kind == gateStep && !l.steps.At(0).epoch.patient {
		if l.jammed += keepaliveInterval; l.isStuck() {
			l.w.room.Signal()
		}
	}
}

func (l *link) isStuck() bool { return l.jammed > l.w.d.config.Patience }

// take reports whether the step is done with.
func (l *link) take(s *step) bool {
	switch s.kind {
	case gateStep:
		return l.passGate(s.epoch)
	case markStep:
		if l.passMark(s.mark, s.tally); s.epoch != nil {
			l.err = l.lost
		}
		return true
	}
	return l.issue(s)
}

// passGate may refuse the epoch. That costs the link nothing, as a rank that takes no part in fences still serves locks.
func (l *link) passGate(e *epoch) bool {
	switch {
	case !e.active:
		return false
	case l.err != nil:
	case e.kind == Fence:
		l.err = l.w.fences.err
	case e.kind == Start && l.posts > 0:
		l.posts--
	case e.kind == Start && l.noPosts != nil:
		l.err = l.noPosts
	case e.kind == Start && e.forsaken:
		l.err = errWindowClosed
	case e.kind == Start:
		if !l.watching {
			l.watching = true
			l.p.control(mark, l.w.config.ID, uint64(watchMark), 0)
		}
		return false
	case !l.asked:
		l.asked = true
		l.p.control(mark, l.w.config.ID, uint64(sharedMark)+word(e.kind == LockExclusive), e.stamp)
		return false
	case !l.granted:
		return false
	default:
		l.err = l.denied
	}
	// The request of LockAll is not for the locks that accesses have asked for since.
	if l.asked, l.granted = false, false; e.opening != nil && (l == e.links[0] || l.w.config.Shared) {
		e.opening.err = cmp.Or(e.opening.err, l.err)
		if e.ungranted--; e.ungranted == 0 {
			l.w.opened(e, nil)
		}
	}
	return true
}

func (l *link) onGrant(clock uint64, err error) {
	l.w.lock.Observe(clock)
	l.granted, l.denied = l.asked, err
}

func (l *link) passMark(kind markKind, t *tally) {
	// Complete promises nothing of the target, so it waits only to hear of errors.
	answered := kind == completeMark && l.doubtful || kind < completeMark && l.unconfirmed
	switch {
	case l.err != nil:
		t.err = cmp.Or(t.err, l.err)
	case answered:
		l.unconfirmed, l.doubtful = false, false
		l.askAnswer(kind, awaitedAnswer{ticket: l.outgoing.Begin(), ticketed: true})
	case kind == unlockMark || kind == completeMark:
		l.p.control(mark, l.w.config.ID, uint64(kind), word(false))
	}
	if l.outgoing.Mark(t); kind == completeMark || kind == abandonMark {
		l.uncompleted--
	}
}

func (l *link) askAnswer(kind markKind, a awaitedAnswer) {
	a.cost, l.unmarked = l.unmarked, 0
	l.answers.Push(a)
	l.p.control(mark, l.w.config.ID, uint64(kind), word(true))
}

// spend counts what an access makes either side hold.
func (l *link) spend(cost int) {
	l.unanswered += cost
	if l.unmarked += cost; l.unmarked >= markCost {
		l.askAnswer(flushMark, awaitedAnswer{})
	}
}

func (l *link) onAnswer(err error) bool {
	if l.answers.Len() == 0 {
		return false
	}
	a := l.answers.Pop()
	if l.unanswered, l.fault = l.unanswered-a.cost, cmp.Or(l.fault, err); a.ticketed {
		l.outgoing.End(a.ticket)
	}
	return true
}

// finishAccess gives an access's outcome to its request, or else to the next mark.
func (l *link) finishAccess(request *op, err error) {
	if request != nil {
		request.finish(err)
	} else {
		l.fault = cmp.Or(l.fault, err)
	}
}

// fail ends the link as an origin. Bulk transfers and calls end by themselves.
func (l *link) fail(err error) {
	if l.lost != nil {
		return
	}
	l.lost, l.err = err, err
	for l.fetches.Len() > 0 {
		l.endFetch(err)
	}
	for l.onAnswer(nil) {
	}
	l.stir()
}

// An errand is an access that ends by itself, in no order with the others.
type errand struct {
	l       *link
	ticket  ledger.Ticket
	request *op
	reply   []byte // of an invocation
}

func (l *link) newErrand(s *step) *errand {
	e := l.w.d.errands.get()
	*e = errand{l, l.outgoing.Begin(), s.request, s.Dst.Buf}
	return e
}

// end frees the errand.
func (e *errand) end(err error) {
	l := e.l
	l.outgoing.End(e.ticket)
	l.finishAccess(e.request, err)
	*e = errand{}
	l.w.d.errands.put(e)
	l.stir()
	l.w.settle()
}

func (e *errand) partEnded(o *op) {
	_, err := o.release()
	e.end(err)
}
