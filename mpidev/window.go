package mpidev

import (
	"context"
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/mpidev/internal/lock"
	"github.com/verbena-mpi/verbena/verbs"
)

// WindowConfig describes one rank's part of a window.
type WindowConfig struct {
	// ID is agreed on as a context's is, and is no other window's.
	ID uint64
	// Memory is the rank's own, and Sizes has the length of each rank's. Without Sizes the window is dynamic.
	Memory []byte
	Sizes  []int
	// Mapped has the memory of other ranks that this one can address, by rank. Puts and gets there are copies.
	Mapped map[int][]byte
	// Shared says that the program loads and stores in Mapped, so LockAll has to take every lock before it ends.
	Shared bool
	// Handler serves [Invoke], for one at a time. Its Peer is a rank of the window.
	Handler Handler
	// Release, if set, runs inside the engine when nothing touches the memory any more.
	Release func()
}

// A Window is memory that the ranks of a context open to each other. The NIC serves it, with no help from the program.
//
// No rank may use a window before all have made it.
type Window struct {
	d       *Device
	context *Context
	config  WindowConfig

	// The rest belongs to the engine.
	links    map[int]*link // by peer number; made when first needed
	ordered  []*link       // the same, as a map's order would keep the simulator from repeating a run
	recent   *link
	stirred  []*link // that may be able to advance
	settling bool
	unheard  int        // calls that can be waited for, since another rank last spoke
	room     verbs.Cond // signalled when a long queue of steps has shrunk

	epochs
	nearCopies
	regions
	lock    lock.Lock[*link]
	poison  error // why the lock is granted no more
	service *Service
	serving int // transfers and handlers that other ranks have under way here

	place    int  // in the device's list
	closed   bool // by the program
	farewell barrier
	parted   bool // the farewell has ended
	released bool
	over     verbs.Cond
}

var errWindowClosed = fmt.Errorf("%w, or the window", ErrClosed)

// NewWindow starts to serve a window among the context's ranks. The window may outlive the context.
func (c *Context) NewWindow(config WindowConfig) (*Window, error) {
	d := c.d
	defer d.enter().leave()
	switch {
	case c.closed:
		return nil, c.whyClosed()
	case c.remotes != c.size:
		return nil, fmt.Errorf("%w: a window needs a context of one group", ErrInvalid)
	case config.ID >= mailboxID || d.windows[config.ID] != nil:
		return nil, fmt.Errorf("%w: window %#x exists or is reserved", ErrInvalid, config.ID)
	case config.Sizes != nil && (len(config.Sizes) != c.size || config.Sizes[c.rank] != len(config.Memory)):
		return nil, fmt.Errorf("%w: the window's sizes are not those of its ranks", ErrInvalid)
	}
	for rank, memory := range config.Mapped {
		if uint(rank) >= uint(len(config.Sizes)) || len(memory) != config.Sizes[rank] {
			return nil, fmt.Errorf("%w: the mapped memory of rank %d is not as long as its window", ErrInvalid, rank)
		}
	}
	w := &Window{d: d, context: c, config: config, links: map[int]*link{}}
	w.fences, w.farewell = w.newBarrier(fenceBarrier), w.newBarrier(farewellBarrier)
	w.copyJob, w.copyTimer = verbs.JobFunc(w.copySlices), d.e.NewTimer(verbs.JobFunc(w.startCopying))
	w.service = d.newService(config.ID, 1, config.Handler)
	w.service.window = w
	d.addWindow(w)
	return w, nil
}

func (w *Window) isDynamic() bool { return w.config.Sizes == nil }

// linkTo returns the link to a rank that exists.
func (w *Window) linkTo(rank int) *link {
	if w.recent == nil || w.recent.rank != rank {
		if w.recent = w.links[w.context.Member(rank)]; w.recent == nil {
			w.newLink(rank)
		}
	}
	return w.recent
}

// linkFrom returns nil for a peer that is no member.
func (w *Window) linkFrom(p *peer) *link {
	if w.recent != nil && w.recent.p == p {
		return w.recent
	}
	if w.recent = w.links[p.number]; w.recent == nil {
		if rank := w.context.rankOf(p); rank >= 0 {
			w.newLink(rank)
		}
	}
	return w.recent
}

func (w *Window) newLink(rank int) {
	l := &link{w: w, p: w.context.peer(rank), rank: rank}
	l.lost, l.err, l.noCompletes = l.p.err, l.p.err, l.p.err
	if l.memory, l.mapped = w.config.Mapped[rank]; l.p.isSelf() {
		l.memory, l.mapped = w.config.Memory, !w.isDynamic()
	}
	w.links[l.p.number], w.ordered, w.recent = l, append(w.ordered, l), l
}

// settle does all that has become possible. Whatever changes a link or an epoch only notes that, and ends with this, so no
// step runs in the middle of another.
func (w *Window) settle() {
	if w.settling || w.released {
		return
	}
	for w.settling = true; len(w.stirred) > 0 || w.reconsider; {
		for i := 0; i < len(w.stirred); i++ { //nolint:intrange // the list grows meanwhile
			w.stirred[i].advance()
		}
		if w.stirred = w.stirred[:0]; w.reconsider {
			w.reconsider = false
			w.advanceEpochs()
		}
	}
	w.settling = false
	w.scheduleCopies()
	if w.closed {
		w.part()
	}
}

// pollEvery so many calls that needed no other rank, as a program that polls its own window makes, the NIC is driven.
const pollEvery = 16

func (w *Window) listen() {
	if w.unheard++; w.unheard%pollEvery == 0 {
		w.d.e.Poll()
	}
}

// Sync orders the caller's use of the memory after all that has reached it, and drives the NIC for a step.
func (w *Window) Sync() error {
	defer w.d.enter().leave()
	if w.closed {
		return errWindowClosed
	}
	w.d.endBurst()
	w.d.e.Poll()
	return nil
}

// Close ends the rank's use of the window without waiting. Other ranks can use its memory until they have closed too.
// An epoch that is still open is an error, but is closed all the same.
func (w *Window) Close() error {
	defer w.d.enter().leave()
	return w.close()
}

func (w *Window) close() error {
	if w.closed {
		return nil
	}
	err := w.closeEpochs()
	w.closed = true
	for _, l := range w.ordered {
		l.stir()
	}
	w.room.Signal()
	w.settle()
	return err
}

// Free is Close, and then waits until every rank has closed and nothing touches the memory.
func (w *Window) Free() error {
	defer w.d.enter().leave()
	err := w.close()
	return errors.Join(err, w.d.await(context.Background(), &w.over, func() bool { return w.released }), w.farewell.err)
}

// Discard is Close for a window that some rank has failed to make. It lingers for nobody.
func (w *Window) Discard() {
	defer w.d.enter().leave()
	w.farewell.abandon(w.absence())
	_ = w.close() // no epoch was opened
}

// absence is what another rank is told when it needs this one's window.
func (w *Window) absence() error { return &PeerError{w.d.config.Self, absenceCause(w.d.closing.begun)} }

func absenceCause(leaves bool) error {
	if leaves {
		return ErrLeft
	}
	return errNoWindow
}

var errNoWindow = errors.New("it has closed the window")

// part takes the next step in ending a window that the program has closed.
func (w *Window) part() {
	if w.fences.err == nil && w.meetings == 0 {
		w.fences.abandon(w.absence())
	}
	if !w.parted && w.pending.Len() == 0 && w.farewell.pass() {
		// After a failure other ranks may still be using the window, and waiting for its lock.
		if w.parted = true; w.farewell.err != nil {
			for _, l := range w.ordered {
				l.p.control(absent, w.config.ID)
			}
		}
	}
	if !w.parted || w.serving > 0 {
		return
	}
	w.released = true
	w.copyTimer.Stop()
	w.service.stop()
	w.d.removeWindow(w)
	if w.config.Release != nil {
		w.config.Release()
	}
	w.over.Signal()
}
