package mpidev

import (
	"fmt"
	"slices"
)

// What windows and calls wait for decides which peers are pinged, and whether the job is deadlocked.

// awaitOneSided marks the peers that a window or a call is waiting for.
func (d *Device) awaitOneSided() {
	for _, w := range d.windowList {
		for p := range w.awaited {
			p.awaited = true
		}
		for _, l := range w.ordered {
			l.watchGate()
		}
		w.fences.inquire()
		w.farewell.inquire()
	}
	for _, p := range d.known {
		p.awaited = p.awaited || p.owesReply()
	}
}

// awaited yields the peers whose death the window has to notice.
func (w *Window) awaited(yield func(*peer) bool) {
	for _, l := range w.ordered {
		waits := l.steps.Len() > 0 || !l.outgoing.Idle() || l.answers.Len() > 0 || l.exposures.Len() > 0
		if (waits || w.lock.KeepsOthersWaiting(l)) && !yield(l.p) {
			return
		}
	}
	// A dead waiter would hold up those behind it, and spoil the lock by getting it.
	for l := range w.lock.Waiting {
		if !yield(l.p) {
			return
		}
	}
	for _, b := range [...]*barrier{&w.fences, &w.farewell} {
		if b.waiting && !yield(b.partner(-1)) {
			return
		}
	}
}

// oneSidedMoving reports whether a window waits for something that needs no program's help.
func (d *Device) oneSidedMoving() bool {
	moving := d.handling > 0
	for _, w := range d.windowList {
		for p := range w.awaited {
			moving = moving || p.err == nil && !p.connected
		}
		moving = moving || len(w.postponed) > 0 ||
			slices.ContainsFunc(w.ordered, func(l *link) bool { return !l.outgoing.Idle() || l.answers.Len() > 0 })
	}
	return moving
}

// describe yields what the window is waiting for, with peers by their numbers in the job.
func (w *Window) describe(yield func(string) bool) {
	more := true
	add := func(what string, p *peer) {
		more = more && yield(fmt.Sprintf("on window %#x, %s %v", w.config.ID, what, p))
	}
	for _, l := range w.ordered {
		if l.steps.Len() > 0 && l.steps.At(0).kind == gateStep && l.steps.At(0).epoch.active {
			what := "the lock of"
			if l.steps.At(0).epoch.kind == Start {
				what = "a Post by"
			}
			add(what, l.p)
		}
		if l.exposures.Len() > 0 {
			add("a Complete by", l.p)
		}
		if w.lock.KeepsOthersWaiting(l) {
			add("others wait for this rank's lock, which is held by", l.p)
		}
	}
	if w.fences.waiting {
		add("a Fence, which needs", w.fences.partner(-1))
	}
	if w.farewell.waiting {
		add("the Close of all ranks, which needs", w.farewell.partner(-1))
	}
}
