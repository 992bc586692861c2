package mpidev

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A SyncKind is one of the calls that open or close an epoch, or complete accesses.
type SyncKind uint8

// These are MPI's.
const (
	Fence SyncKind = iota
	Post
	Start
	Complete
	Wait
	LockShared
	LockExclusive
	Unlock
	LockAll
	UnlockAll
	Flush
	FlushLocal
	FlushAll
	FlushLocalAll
)

func (k SyncKind) String() string {
	if k > FlushLocalAll {
		return fmt.Sprint("synchronisation ", uint8(k))
	}
	return [...]string{
		"Fence", "Post", "Start", "Complete", "Wait", "Lock", "Lock", "Unlock", "LockAll", "UnlockAll",
		"Flush", "FlushLocal", "FlushAll", "FlushLocalAll",
	}[k]
}

func (k SyncKind) hasTarget() bool {
	return k >= LockShared && k <= Unlock || k == Flush || k == FlushLocal
}

// A Synchronization is one such call.
type Synchronization struct {
	Kind   SyncKind
	Target int   // of a call for one rank; it may be ProcNull
	Ranks  []int // of Post and Start
}

// Synchronize makes the call, and waits for its end. A lock that fails is not open.
func (w *Window) Synchronize(s Synchronization) error {
	defer w.d.enter().leave()
	_, err := w.awaitRequest(w.synchronize(s, true))
	if err == nil || errors.Is(err, ErrInvalid) {
		return err
	}
	var e *epoch
	switch s.Kind {
	case LockShared, LockExclusive:
		e, _ = w.toClose(Synchronization{Kind: Unlock, Target: s.Target})
	case LockAll:
		e, _ = w.toClose(Synchronization{Kind: UnlockAll})
	}
	if e != nil {
		w.closeEpoch(e, nil)
		w.settle()
	}
	return err
}

func (w *Window) awaitRequest(o *op) (Status, error) {
	w.d.endBurst()
	return o.request().await()
}

// StartSynchronize makes the call without waiting.
func (w *Window) StartSynchronize(s Synchronization) Request {
	defer w.d.enter().leave()
	return w.synchronize(s, false).request()
}

// Test is [Wait] if that would end at once, and reports whether it was.
func (w *Window) Test() (bool, error) {
	defer w.d.enter().leave()
	w.d.endBurst()
	w.d.e.Poll()
	if e := w.exposure; e != nil && (!e.active || e.closing.left > 1) {
		return false, nil
	}
	_, err := w.awaitRequest(w.synchronize(Synchronization{Kind: Wait}, true))
	return true, err
}

func (w *Window) newRequest() *op {
	o := w.d.newOp()
	o.begin(running)
	o.whole = w
	return o
}

// cancel does nothing: what has left cannot be called back.
func (*Window) cancel(error) {}

func (w *Window) synchronize(s Synchronization, blocking bool) *op {
	w.listen()
	o := w.newRequest()
	var err error
	switch {
	case w.closed:
		o.finish(errWindowClosed)
		return o
	case s.Kind.hasTarget() && s.Target == ProcNull:
		o.finish(nil)
	case s.Kind > FlushLocalAll:
		err = errors.New("there is no such call")
	case s.Kind >= Flush:
		err = w.flush(s, o)
	case s.Kind == Fence || s.Kind == Complete || s.Kind == Wait || s.Kind == Unlock || s.Kind == UnlockAll:
		var e *epoch
		if e, err = w.toClose(s); err == nil {
			e.awaited = blocking
			w.closeEpoch(e, o)
		}
	default:
		err = w.open(s, o, blocking)
	}
	if err != nil {
		o.finish(fmt.Errorf("%w: %v: %w", ErrInvalid, s.Kind, err))
	}
	w.settle()
	return o
}

func (w *Window) checkRank(rank int) error {
	if uint(rank) >= uint(w.context.size) {
		return fmt.Errorf("rank %d is not in a window of %d ranks", rank, w.context.size)
	}
	return nil
}

func stillOpen(e *epoch) error {
	switch e.kind {
	case Fence:
		return fmt.Errorf("the accesses since the last %v need another to complete them", Fence)
	case LockShared, LockExclusive:
		return fmt.Errorf("the lock of rank %d is still held", e.links[0].rank)
	}
	return fmt.Errorf("the epoch of %v is still open", e.kind)
}

// openAccess returns an access epoch that the program has open, or nil.
func (w *Window) openAccess() *epoch {
	if w.locks == 0 {
		return w.access
	}
	return w.ordered[slices.IndexFunc(w.ordered, func(l *link) bool { return l.open != nil })].open
}

// obstacle is why the call cannot open its epoch, or nil.
func (w *Window) obstacle(s Synchronization) error {
	other := w.access
	switch s.Kind {
	case Post:
		if other == nil || other.kind != Fence {
			other = w.exposure
		}
	case Start, LockAll:
		other = w.openAccess()
	default:
		if err := w.checkRank(s.Target); err != nil {
			return err
		}
		if other == nil {
			other = w.linkTo(s.Target).open
		}
	}
	if other != nil {
		return stillOpen(other)
	}
	for _, rank := range s.Ranks {
		if err := w.checkRank(rank); err != nil {
			return err
		}
	}
	if len(s.Ranks) > 1 && len(slices.Compact(slices.Sorted(slices.Values(s.Ranks)))) < len(s.Ranks) {
		return fmt.Errorf("a rank appears twice in %v", s.Ranks)
	}
	return nil
}

func (w *Window) open(s Synchronization, request *op, blocking bool) error {
	if err := w.obstacle(s); err != nil {
		return err
	}
	e := w.openEpoch(s.Kind)
	e.opening, e.patient, w.fenced = w.newTally(request), blocking, false
	switch s.Kind {
	case Post:
		w.exposure = e
		for _, rank := range s.Ranks {
			l := w.linkTo(rank)
			e.links, l.unposted = append(e.links, l), l.unposted+1
		}
		e.closing.left += len(e.links)
	case Start:
		w.access = e
		for _, rank := range s.Ranks {
			e.enrol(w.linkTo(rank))
		}
	case LockAll:
		// The other locks are taken at the first access, so that the rank connects only to those that it uses. But no call
		// announces a load or a store.
		w.access = e
		e.enrol(w.linkTo(w.context.rank))
		for rank := 0; w.config.Shared && rank < w.context.size; rank++ {
			if rank != w.context.rank {
				e.enrol(w.linkTo(rank))
			}
		}
	default:
		w.locks++
		e.enrol(w.linkTo(s.Target))
	}
	e.ungranted = len(e.links)
	return nil
}

func (w *Window) lockAt(rank int) (*epoch, error) {
	if err := w.checkRank(rank); err != nil {
		return nil, err
	}
	if e := w.linkTo(rank).open; e != nil && e != w.access {
		return e, nil
	}
	return nil, fmt.Errorf("rank %d was not locked by %v", rank, LockShared)
}

// toClose returns the epoch that a call closes.
func (w *Window) toClose(s Synchronization) (*epoch, error) {
	e, opener := w.access, LockAll
	switch s.Kind {
	case Fence:
		return w.toFence()
	case Unlock:
		return w.lockAt(s.Target)
	case Wait:
		e, opener = w.exposure, Post
	case Complete:
		opener = Start
	}
	if e == nil || e.kind != opener {
		return nil, fmt.Errorf("no epoch of %v is open", opener)
	}
	return e, nil
}

func (w *Window) toFence() (*epoch, error) {
	e := w.openAccess()
	switch {
	case w.exposure != nil:
		return nil, stillOpen(w.exposure)
	case e == nil:
		e = w.openEpoch(Fence)
	case e.kind != Fence:
		return nil, stillOpen(e)
	}
	e.meets, w.fenced = true, true
	return e, nil
}

// linkInEpoch returns the link to a target of the epoch that is open.
func (w *Window) linkInEpoch(rank int) (*link, error) {
	l := w.linkTo(rank)
	if l.open != nil {
		return l, nil
	}
	if !w.coversAll() {
		return nil, errNoEpoch(rank)
	}
	if w.access == nil {
		w.access = w.openEpoch(Fence)
	}
	w.access.enrol(l)
	w.settle()
	return l, nil
}

func (w *Window) coversAll() bool { return w.fenced || w.access != nil && w.access.kind == LockAll }

func errNoEpoch(rank int) error {
	return fmt.Errorf("no epoch is open at rank %d: call %v, %v, %v or %v first", rank, Fence, Start, LockShared, LockAll)
}

func (w *Window) flush(s Synchronization, request *op) error {
	links, kind := w.ordered, flushMark
	if s.Kind == FlushLocal || s.Kind == FlushLocalAll {
		kind = localMark
	}
	switch {
	case s.Kind.hasTarget():
		if err := w.checkRank(s.Target); err != nil {
			return err
		}
		if links = []*link{w.linkTo(s.Target)}; links[0].open == nil && !w.coversAll() {
			return errNoEpoch(s.Target)
		}
	case w.access == nil && w.locks == 0 && !w.fenced:
		return errors.New("no access epoch is open")
	}
	t := w.newTally(request)
	for _, l := range links {
		if l.open != nil {
			l.enqueueMark(kind, t, nil)
		}
	}
	w.count(t, nil)
	return nil
}

// forsakeEpochs fails the epochs that were closed but still need another rank's program, which may be waiting for this one's.
func (w *Window) forsakeEpochs() (err error) {
	for e := range w.pendingEpochs {
		if e.forsaken || e.closedAt == 0 || e.kind != Start && e.kind != Post && !e.meets {
			continue
		}
		e.forsaken, w.reconsider = true, true
		err = fmt.Errorf("%w: leaving the job: an epoch of %v has not ended: wait for its request", ErrInvalid, e.kind)
		for _, l := range e.links {
			l.stir()
		}
		if e.meets {
			w.fences.abandon(w.absence())
		}
	}
	w.settle()
	return err
}

// closeEpochs closes those that the program has left open, so that no other rank waits for them, and says which.
func (w *Window) closeEpochs() error {
	var open []string
	for e := range w.pendingEpochs {
		if e.closedAt == 0 {
			open = append(open, stillOpen(e).Error())
			e.forsaken, e.abandoned = true, true
			w.opened(e, errWindowClosed)
			w.closeEpoch(e, nil)
		}
	}
	if open != nil {
		return fmt.Errorf("%w: closing a window: %s", ErrInvalid, strings.Join(open, "; "))
	}
	return nil
}
