package mpidev

import (
	"errors"
	"slices"

	"github.com/verbena-mpi/verbena/verbs"
)

// oneSided is what the device keeps for peers that act without its program: windows, services and loans.
type oneSided struct {
	windows     map[uint64]*Window
	windowList  []*Window // the same, in an order that the simulator repeats
	lastWindow  *Window
	services    map[uint64]*Service
	loans       map[uint64]*Loan
	serial      uint64 // of the latest loan or call
	handling    int    // invocations that are queued or running
	scratch     []byte
	tallies     freeList[tally]
	errands     freeList[errand]
	duties      freeList[duty]
	callers     freeList[caller]
	invocations freeList[Invocation]
}

func newOneSided() oneSided {
	return oneSided{windows: map[uint64]*Window{}, services: map[uint64]*Service{}, loans: map[uint64]*Loan{}}
}

func (d *Device) addWindow(w *Window) {
	d.windows[w.config.ID], w.place, d.windowList = w, len(d.windowList), append(d.windowList, w)
}

func (d *Device) removeWindow(w *Window) {
	delete(d.windows, w.config.ID)
	last := len(d.windowList) - 1
	d.windowList[last].place, d.windowList[w.place] = w.place, d.windowList[last]
	d.windowList, d.lastWindow = slices.Delete(d.windowList, last, last+1), nil
	d.closing.progress.Signal()
}

// window returns nil for one that serves no more.
func (d *Device) window(id uint64) *Window {
	if d.lastWindow == nil || d.lastWindow.config.ID != id {
		d.lastWindow = d.windows[id]
	}
	if w := d.lastWindow; w != nil && !w.parted {
		return w
	}
	return nil
}

// workspace returns two aligned buffers, each as long as a record's data.
func (d *Device) workspace() (a, b []byte) {
	if d.scratch == nil {
		d.scratch = make([]byte, 2*maxPayload)
	}
	return d.scratch[:maxPayload], d.scratch[maxPayload:]
}

// receiveOneSided acts on a record, given its words and what follows them, and reports whether it is well formed.
func (p *peer) receiveOneSided(k kind, w *[maxWords]uint64, rest []byte) bool {
	switch k {
	case push, pull:
		return p.onBulk(k, w[0], int(w[1]), int(w[2]), w[3], verbs.RKey(w[4]))
	case refused:
		return p.onRefused(w[0], p.failureOf(w[1], rest))
	case fragment:
		return p.onFragment(rest)
	case invoke:
		return p.onInvoke(w[0], w[1], w[2], p.assemble(rest))
	case reply:
		return p.onReply(w[0], w[1], p.assemble(rest))
	case withdraw:
		p.onWithdraw(w[0])
		return true
	}
	window := p.d.window(w[0])
	if window == nil {
		if k == touch || k == mark || k == exposed {
			p.control(absent, w[0])
		}
		return true
	}
	l := window.linkFrom(p)
	if l == nil {
		return false
	}
	if k == put {
		l.onPut(int(w[1]), rest)
		return true
	}
	ok := l.receive(k, w, rest)
	window.settle()
	return ok
}

func (l *link) receive(k kind, w *[maxWords]uint64, rest []byte) bool {
	if l.stir(); !l.p.isSelf() {
		l.w.unheard = 0
	}
	switch k {
	case touch:
		return l.onTouch(decodeTouch(w), rest)
	case fetched:
		return l.lost != nil || l.onFetched(w[1], rest)
	case mark:
		if w[1] >= uint64(localMark) {
			return false
		}
		l.incoming.Mark(notice{markKind(w[1]), w[2]})
	case answer:
		return l.lost != nil || l.onAnswer(l.p.failureOf(w[1], rest))
	case grant:
		l.onGrant(w[1], l.p.failureOf(w[2], rest))
	case exposed:
		l.posts, l.watched = l.posts+1, true
	case round:
		return l.w.onRound(w[1], w[2], l.p.failureOf(w[3], rest))
	case absent:
		l.lose(l.p.blame(errNoWindow))
		l.w.reconsider = true // a barrier may be waiting for it
	}
	return true
}

// loseLinks ends the peer's link in every window that has one.
func (p *peer) loseLinks() {
	for _, w := range slices.Clone(p.d.windowList) {
		if l := w.links[p.number]; l != nil {
			l.lose(p.err)
			l.stir()
		}
		w.reconsider = true // a barrier may be waiting for it
		w.settle()
	}
}

// failOneSided ends what depends on a peer that has gone, but not at once: the caller may be in the middle of it.
func (p *peer) failOneSided() {
	if p.calling != nil || len(p.d.windowList) > 0 {
		p.d.e.Defer(verbs.JobFunc(func() {
			p.failCalls()
			p.loseLinks()
		}))
	}
}

// closeOneSided closes what the program has left open.
func (d *Device) closeOneSided() (err error) {
	for _, w := range slices.Clone(d.windowList) {
		err = errors.Join(err, w.close(), w.forsakeEpochs())
	}
	for _, s := range d.services {
		if s.window == nil {
			s.stop()
		}
	}
	return err
}
