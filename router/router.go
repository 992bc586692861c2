// Package router delivers many small items to the ranks that own them, in few packets.
//
// A rank that may hold only so many items, and has a bucket for every other rank, sends nearly empty packets in a large job.
// A [Router] sees the ranks as a grid, and moves items along one dimension at a time. A rank then has few neighbours, and each
// message carries items of many sources and destinations. The price is that an item travels once for each dimension.
//
// Every rank makes a router with [New], gives it items with [Router.Send], and calls [Router.Flush] when it has no more. A
// function says which rank owns an item, so no address travels with it. A handler gets the items at their owner, and may send
// further ones, as the search of a graph does. Flush returns when those too have been handled.
//
// Ranks work in rounds, in each of which a rank sends off at most [Config.Limit] new items. A round needs all ranks, each in
// Send or Flush. So from a Send to the next Flush, a rank must not wait for another by other means.
package router

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/mpi"
)

const (
	// DefaultLimit is that of the HPC Challenge's RandomAccess.
	DefaultLimit = 1024
	// MaxLimit is the greatest limit.
	MaxLimit = 1 << 24
	// MaxBacklog is the most items from its handler that a rank keeps for later rounds. More is an error.
	MaxBacklog = 1 << 31
)

// A Config describes a router for items of type T, which has no pointers. All ranks must give the same.
type Config[T any] struct {
	// Owner returns the rank that an item is for. Each rank on the item's way calls it, and all must get the same answer.
	Owner func(item T) int
	// Handle is given from 1 to Limit items of this rank's, inside a call of Send or Flush. It may change the slice, but not
	// keep it. It may call Send, and is never called again before it has returned.
	Handle func(r *Router[T], items []T) error
	// Limit is the most items that a rank's router holds, besides those that its handler has sent and that wait for a round.
	// Zero means [DefaultLimit].
	Limit int
	// Dimensions is the most hops of an item, so 1 sends it straight to its owner. Zero means the fewest for which no side of
	// the grid is longer than 8.
	Dimensions int
}

// Counters are the totals of one rank's router.
type Counters struct {
	Rounds   uint64
	Messages uint64 // that it sent, empty ones too
	// PeakHeld is the most items that it had at once, in buckets and in the message that it had received.
	PeakHeld int
	// PeakBacklog is the most items from the handler that waited for a round.
	PeakBacklog int
}

// A Router is one rank's part in routing items. It is for one goroutine at a time.
//
// An error of Send or Flush ends the router at all ranks: later calls return it again, and the others get [mpi.ErrRevoked].
type Router[T any] struct {
	config Config[T]
	comm   *mpi.Comm
	grid

	buckets [][]T // by link
	inbox   []T
	backlog fifo.Queue[T]
	sends   []mpi.Request

	held     int  // in the buckets
	added    bool // to the coming round, by this rank
	refills  int  // since the last round
	handling bool // so a Send is the handler's
	flushed  bool // and nothing was sent since
	counters Counters
	err      error
}

// New returns a router among the ranks of a communicator. It is collective. Its messages are apart from all others.
func New[T any](comm *mpi.Comm, config Config[T]) (*Router[T], error) {
	if comm == nil || comm.IsInter() {
		return nil, fmt.Errorf("%w: a router needs a communicator of one group", mpi.ErrInvalid)
	}
	config.Limit = cmp.Or(config.Limit, DefaultLimit)
	config.Dimensions = cmp.Or(config.Dimensions, defaultDimensions(comm.Size()))
	if err := config.agree(comm); err != nil {
		return nil, err
	}
	own, err := comm.Dup()
	if err != nil {
		return nil, err
	}
	g := newGrid(comm.Rank(), comm.Size(), config.Dimensions)
	return &Router[T]{
		config: config, comm: own, grid: g, flushed: true,
		buckets: make([][]T, len(g.links)), inbox: make([]T, config.Limit),
	}, nil
}

// agree fails at all ranks or at none, so that none is left waiting.
func (c Config[T]) agree(comm *mpi.Comm) error {
	mistake, mistaken := c.check(comm), 0
	if mistake != nil {
		mistaken = 1
	}
	most := []int{mistaken, c.Limit, -c.Limit, c.Dimensions, -c.Dimensions}
	err := mpi.Allreduce(comm, most, most, mpi.Max)
	switch {
	case mistake != nil || err != nil:
		return cmp.Or(mistake, err)
	case most[0] != 0:
		return fmt.Errorf("%w: another rank's router has a bad configuration", mpi.ErrInvalid)
	case most[1] != -most[2]:
		return fmt.Errorf("%w: the routers have limits from %d to %d", mpi.ErrMismatch, -most[2], most[1])
	case most[3] != -most[4]:
		return fmt.Errorf("%w: the routers have from %d to %d dimensions", mpi.ErrMismatch, -most[4], most[3])
	}
	return nil
}

func (c Config[T]) check(comm *mpi.Comm) error {
	switch {
	case c.Owner == nil || c.Handle == nil:
		return fmt.Errorf("%w: a router needs both Owner and Handle", mpi.ErrInvalid)
	case c.Limit < 0 || c.Limit > MaxLimit:
		return fmt.Errorf("%w: a router's limit is from 1 to %d items, not %d", mpi.ErrInvalid, MaxLimit, c.Limit)
	case c.Dimensions < 0:
		return fmt.Errorf("%w: a router cannot have %d dimensions", mpi.ErrInvalid, c.Dimensions)
	case reflect.TypeFor[T]().Size() == 0: // a message's length would not tell how many it has
		return fmt.Errorf("%w: a router's items need bytes, and %v has none", mpi.ErrInvalid, reflect.TypeFor[T]())
	}
	return mpi.Send(comm, []T(nil), mpi.ProcNull, 0) // which checks the type
}

// Send copies items, to be handled at their owners by the end of the next Flush. Whenever the router is full, Send gives
// the handler this rank's own items or runs a round, which waits for other ranks.
//
// A Send by the handler never waits. Its items join a backlog, which goes before any more of the program's.
func (r *Router[T]) Send(items ...T) error {
	if r.err != nil {
		return r.err
	}
	if r.handling {
		r.postpone(items)
		return r.err
	}
	r.flushed = false
	for len(items) > 0 && r.err == nil {
		n := min(len(items), r.Room())
		r.admit(items[:n])
		for items = items[n:]; r.Room() == 0 && r.err == nil; {
			r.relieve()
		}
	}
	return r.err
}

// Flush returns when all ranks have called it, and every item has been handled, with all that handlers have sent meanwhile. It
// hands the handler none that was sent after another rank's Flush returned. The router can then be used again.
func (r *Router[T]) Flush() error {
	if r.handling {
		r.fail(fmt.Errorf("%w: a handler called Flush", mpi.ErrInvalid))
	}
	// A rank that is still in Send adds to every round. So after a round to which none added, all are here with nothing left.
	for busy := true; busy && r.err == nil; {
		busy = r.round()
	}
	r.flushed = true
	return r.err
}

// Room returns how many more items fill the router. Between calls, and until an error, that is at least one. A program that
// makes only so many for its next Send never has more than [Config.Limit] on its hands.
func (r *Router[T]) Room() int { return r.config.Limit - r.held }

// Counters returns the totals so far.
func (r *Router[T]) Counters() Counters { return r.counters }

// Neighbours returns the ranks that this one sends to.
func (r *Router[T]) Neighbours() []int { return slices.Clone(r.links[home+1:]) }

// Close frees the router. It never waits for other ranks, so it is safe to defer, and does nothing a second time. To close
// after a Send without a Flush is an error, which ends the router at all ranks.
func (r *Router[T]) Close() error {
	var err error
	if r.err == nil && (!r.flushed || r.handling) {
		err = fmt.Errorf("%w: the router was closed before a Flush had delivered its items", mpi.ErrInvalid)
		r.fail(err)
	}
	r.err = cmp.Or(r.err, errClosed)
	return errors.Join(err, r.comm.Close())
}

var errClosed = fmt.Errorf("router: %w", mpi.ErrClosed)

// fail keeps the first error, if there is one, and releases the ranks that wait for this one.
func (r *Router[T]) fail(err error) {
	if err != nil && r.err == nil {
		r.err = err
		_ = r.comm.Revoke() // it fails only if the rank has left, which tells them too
	}
}
