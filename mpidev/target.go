package mpidev

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/mpidev/internal/ledger"
)

// target is a link's other side: what the window does for one origin.
type target struct {
	incoming  ledger.Ledger[notice]
	complaint error              // for the next answer
	exposures fifo.Queue[*epoch] // that wait for the origin to complete
	unposted  int                // exposures to the origin that have yet to begin

	noCompletes error // why the origin will complete no more
	gone        bool  // and it will not unlock either
	severed     error // why a transfer broke off, which the marks behind it must not vouch for

	watched bool // the other rank has waited for this one's Post or Complete
	retired retirement
}

// A retirement is what a rank that has closed the window will do no more for another. The parts go separately, as each may
// be what the other rank needs before it can let a pending epoch end.
type retirement uint64

const (
	postsNoMore retirement = 1 << iota
	completesNoMore
	leavesJob
)

func (l *link) retire() {
	r := postsNoMore*retirement(word(l.unposted == 0)) | completesNoMore*retirement(word(l.uncompleted == 0))
	if r != l.retired {
		l.retired = r
		l.p.control(mark, l.w.config.ID, uint64(retireMark), uint64(r|leavesJob*retirement(word(l.w.d.closing.begun))))
	}
}

func (l *link) onRetirement(r retirement) {
	err := l.p.blame(absenceCause(r&leavesJob != 0))
	if r&postsNoMore != 0 {
		l.noPosts = err
		l.stir()
	}
	if r&completesNoMore != 0 {
		l.noCompletes = err
	}
}

// A notice is a mark at its target. The word is a lock's stamp, a retirement, or whether an answer is wanted.
type notice struct {
	kind markKind
	word uint64
}

func (l *link) complain(err error) { l.complaint = cmp.Or(l.complaint, err) }

func (l *link) serveMarks() {
	w := l.w
	for n := range l.incoming.Passed {
		switch n.kind {
		case sharedMark, exclusiveMark:
			w.lock.Ask(l, n.kind == exclusiveMark, n.word)
			w.grantLocks()
			continue
		case unlockMark:
			if l.severed == nil {
				w.lock.Release(l)
				w.grantLocks()
			}
		case completeMark:
			l.endExposure(l.severed)
		case watchMark:
			l.watched = true
		case retireMark:
			l.onRetirement(retirement(n.word))
			continue
		case goneMark:
			l.gone, l.noCompletes = true, l.lost
		}
		if n.word != 0 {
			l.p.controlFailure(answer, l.complaint, w.config.ID)
			l.complaint = nil
		}
	}
	if l.gone {
		l.abandonLock()
	}
	// A window that has closed in the middle of an exposure waits for nobody.
	for l.exposures.Len() > 0 && (l.noCompletes != nil || (*l.exposures.At(0)).forsaken) {
		l.endExposure(cmp.Or(l.noCompletes, errWindowClosed))
	}
}

func (l *link) endExposure(err error) {
	if l.exposures.Len() > 0 {
		l.w.count(&l.exposures.Pop().closing, err)
	}
}

func (w *Window) grantLocks() {
	for l := range w.lock.Granted {
		l.p.controlFailure(grant, w.poison, w.config.ID, w.lock.Tick())
		if w.poison != nil || l.p.err != nil {
			w.lock.Release(l)
		}
	}
}

var errDiedLocking = errors.New("it went while it held a window's exclusive lock, so the data there may be half changed")

func (l *link) abandonLock() {
	l.w.lock.Withdraw(l)
	if w := l.w; w.lock.Release(l) {
		w.poison = l.p.blame(errDiedLocking)
	}
	l.w.grantLocks()
}

// lose follows the end of the peer's connection, or of its window. The mark waits behind what the origin has under way here,
// as a Complete before it does.
func (l *link) lose(err error) {
	l.fail(err)
	l.incoming.Mark(notice{kind: goneMark})
}

// A duty is a bulk transfer or a handler that the target has under way.
type duty struct {
	l      *link
	ticket ledger.Ticket
	region *region // or nil
}

func (l *link) beginDuty(r *region) *duty {
	if l.w.serving++; r != nil {
		r.users++
	}
	d := l.w.d.duties.get()
	*d = duty{l, l.incoming.Begin(), r}
	return d
}

// end frees the duty.
func (d *duty) end(err error) {
	l, w := d.l, d.l.w
	if w.serving--; d.region != nil {
		d.region.users--
		w.unused.Signal()
	}
	if l.complain(err); err != nil {
		l.severed = l.p.err
	}
	l.incoming.End(d.ticket)
	*d = duty{}
	w.d.duties.put(d)
	l.stir()
	w.settle()
}

func (d *duty) partEnded(o *op) {
	_, err := o.release()
	d.end(err)
}

// locate returns n bytes of the rank's memory, and their region if the window is dynamic.
func (w *Window) locate(offset, n int) (memory []byte, r *region, err error) {
	memory, at := w.config.Memory, offset
	if r = w.regionAt(offset); r != nil {
		memory, at = r.memory, offset-r.base
	}
	if at < 0 || n < 0 || at > len(memory) || n > len(memory)-at {
		return nil, nil, fmt.Errorf("%w: rank %d has not attached all of the %d bytes from %#x on", ErrRange, w.context.rank, n, offset)
	}
	return memory[at : at+n], r, nil
}
