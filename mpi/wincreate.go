package mpi

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/verbena-mpi/verbena/mpi/internal/segment"
	"github.com/verbena-mpi/verbena/mpidev"
)

// CreateWin returns a window over the rank's memory, which may have any length. It is collective, and all ranks must have
// the same type of element.
func CreateWin[T any](c *Comm, memory []T) (*Win[T], error) {
	return newWin(c, CreatedWin, memory, len(memory))
}

// AllocateWin is [CreateWin] over n zero elements of the window's own, which last until it is closed. Ranks of one host map
// each other's, so that their puts and gets are plain copies. If any rank cannot have the memory, all get an error.
func AllocateWin[T any](c *Comm, n int) (*Win[T], error) {
	return newWin[T](c, AllocatedWin, nil, n)
}

// AllocateSharedWin is [AllocateWin] for ranks of one host, which can also use each other's memory through [Win.Shared].
func AllocateSharedWin[T any](c *Comm, n int) (*Win[T], error) {
	return newWin[T](c, SharedWin, nil, n)
}

// CreateDynamicWin is [CreateWin] without memory, which each rank adds and removes by itself with [Win.Attach].
func CreateDynamicWin[T any](c *Comm) (*Win[T], error) {
	return newWin[T](c, DynamicWin, nil, 0)
}

// A windowOffer is what a rank tells the others of its part.
type windowOffer struct {
	ID        uint64
	Len       int64 // in elements
	Element   int64
	Signature mpidev.Signature
	Flavor    Flavor
	Sharing   bool
	Full      bool // it has MaxWindows
}

func newWin[T any](c *Comm, flavor Flavor, memory []T, n int) (*Win[T], error) {
	e := elementOf((*T)(nil))
	if err := cmp.Or(c.refuses(e), e.suitsWindow()); err != nil {
		return nil, err
	}
	if err := c.refusesInter(flavor.String()); err != nil {
		return nil, err
	}
	w := &window{comm: c, flavor: flavor, local: bytesOf(memory)}
	config := mpidev.WindowConfig{Shared: flavor == SharedWin, Handler: w.dispatch}
	proposal := c.propose()
	defer proposal.settle()
	offers := make([]windowOffer, c.Size())
	own := windowOffer{
		ID: proposal.id, Len: int64(n), Element: int64(e.Size), Signature: e.Signature, Flavor: flavor,
		Sharing: c.process.sharing || flavor == SharedWin, Full: c.process.windows.Load() >= MaxWindows,
	}
	err := Allgather(c, offers, []windowOffer{own})
	if err == nil {
		config.ID, err = w.agree(offers)
	}
	w.device, err = goOn(c, err, func(c *Comm) (*mpidev.Window, error) {
		return w.open(c, config, offers, func() []byte { return bytesOf(make([]T, n)) })
	})
	if err != nil {
		return nil, fmt.Errorf("%v: %w", flavor, err)
	}
	return &Win[T]{w, e}, nil
}

// open finds the memory, and returns when every rank is serving the window.
func (w *window) open(c *Comm, config mpidev.WindowConfig, offers []windowOffer, allocate func() []byte) (*mpidev.Window, error) {
	var shared hostMemory
	if w.flavor == AllocatedWin || w.flavor == SharedWin {
		if err := shared.open(c, w, offers); err != nil {
			return nil, err
		}
		var failure error
		if w.mapped = shared.parts; w.mapped != nil {
			w.local = slices.Clip(w.mapped[c.Rank()])
		} else {
			failure = segment.Fits(w.sizes[c.Rank()])
		}
		if err := firstFailure(c, failure); err != nil {
			segment.Unmap(shared.memory)
			return nil, err
		}
		if w.mapped == nil {
			w.local = allocate()
		}
	}
	config.Memory, config.Sizes, config.Mapped = w.local, w.sizes, w.mapped
	c.process.windows.Add(1)
	config.Release = func() {
		c.process.windows.Add(-1)
		w.unmapped.Store(shared.memory != nil)
		segment.Unmap(shared.memory)
	}
	device, err := c.context.NewWindow(config)
	if err != nil {
		config.Release()
		return nil, err
	}
	if err = c.Barrier(); err != nil {
		device.Discard()
	}
	return device, err
}

// agree returns the window's id, or an error that every rank finds.
func (w *window) agree(offers []windowOffer) (id uint64, err error) {
	first, total := offers[0], int64(0)
	for rank, o := range offers {
		switch {
		case o.Flavor != first.Flavor:
			return 0, fmt.Errorf("%w: rank 0 called %v, and rank %d %v", ErrMismatch, first.Flavor, rank, o.Flavor)
		case o.Signature != first.Signature || o.Element != first.Element:
			return 0, fmt.Errorf("%w: rank 0 has elements of %v, %d bytes each, and rank %d of %v, %d bytes each",
				ErrMismatch, first.Signature, first.Element, rank, o.Signature, o.Element)
		case o.Len < 0 || o.Len > min(maxWindow, math.MaxInt/2-total)/o.Element:
			return 0, fmt.Errorf("%w: rank %d cannot have %d elements", ErrInvalid, rank, o.Len)
		case o.Full:
			return 0, fmt.Errorf("%w: rank %d has %d windows that not all ranks have closed", ErrLimit, rank, MaxWindows)
		case w.flavor != DynamicWin:
			w.sizes, total = append(w.sizes, int(o.Len*o.Element)), total+o.Len*o.Element
		}
		id = max(id, o.ID)
	}
	return id, checkID(id)
}

// maxWindow is the bytes that one rank can have in a window.
const maxWindow = 1 << 44

// MaxWindows is how many a rank can have, until all their ranks have closed them. Each may be a mapping, and Go ends a
// process that has used up the 65,530 that Linux allows.
const MaxWindows = 1 << 15
