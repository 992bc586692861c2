package mpidev

import "github.com/verbena-mpi/verbena/verbs"

// An access to a rank of the same host takes the processor, and one over the network mostly takes time. So a large one
// of the first kind is postponed until the program waits for something or has been quiet for a while, by when those of the
// second have started. It then goes in slices, between which the NIC serves the network.

const (
	// smallCopy takes less time than to postpone it would.
	smallCopy = 8 << 10
	copySlice = 256 << 10
)

type nearCopies struct {
	postponed, copyingNow []*link
	awaitedSteps          int // in all links

	copyJob   verbs.Job
	copyTimer verbs.Timer
	copyState copyState
}

type copyState uint8

const (
	noCopies copyState = iota
	copiesTimed
	copiesDue // after the NIC has next sent
	copying
)

func (l *link) isNear() bool { return l.mapped || l.p.isSelf() || l.p.qp != nil && l.p.isLocal() }

func (l *link) mustPostpone() bool {
	if l.allowance > 0 || !l.isNear() {
		return false
	}
	if !l.postponed {
		l.postponed, l.w.postponed = true, append(l.w.postponed, l)
	}
	return true
}

func (w *Window) scheduleCopies() {
	switch {
	case len(w.postponed) == 0:
	case w.awaitedSteps > 0:
		w.startCopying()
	case w.copyState == noCopies:
		w.copyState = copiesTimed
		w.copyTimer.Reset(maxLinger)
	}
}

func (w *Window) startCopying() {
	if w.copyState < copiesDue {
		w.copyState = copiesDue
		w.copyTimer.Stop()
		w.d.flush()
		w.d.e.Defer(w.copyJob)
	}
}

func (w *Window) copySlices() {
	if w.copyState == copying {
		w.postponed, w.copyingNow = w.copyingNow[:0], w.postponed
		for _, l := range w.copyingNow {
			l.postponed, l.allowance = false, copySlice
			l.stir()
			w.settle()
			l.allowance = 0
		}
	}
	if w.copyState = noCopies; len(w.postponed) > 0 {
		w.copyState = copying
		w.d.e.Defer(w.copyJob)
	}
}

// copyMapped goes on with a put or a get in memory that this rank can address, and reports whether it has ended.
func (l *link) copyMapped(s *step) bool {
	memory, n := l.memory[s.start():][:s.extent()], s.len()
	for s.done < n {
		if n > smallCopy && l.mustPostpone() {
			return false
		}
		to, from := &Data{Buf: memory, Layout: s.Shape}, &s.Src
		if s.Verb == Get {
			to, from = &s.Dst, to
		}
		moved := l.w.d.move(to, from, s.done, min(n-s.done, copySlice))
		s.done, l.allowance = s.done+moved, max(l.allowance-moved, 0)
	}
	l.finishAccess(s.request, nil)
	return true
}

// move copies up to n bytes of data from its byte at on, and returns how many.
func (d *Device) move(to, from *Data, at, n int) int {
	switch {
	case to.Layout == nil:
		from.Layout.Pack(to.Buf[at:at+n], from.Buf, at)
	case from.Layout == nil:
		to.Layout.Unpack(to.Buf, at, from.Buf[at:at+n])
	default:
		packed, _ := d.workspace()
		n = min(n, len(packed))
		from.Layout.Pack(packed[:n], from.Buf, at)
		to.Layout.Unpack(to.Buf, at, packed[:n])
	}
	return n
}
