package mpi

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/watch"
	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/regcache"
)

// A Comm is a communicator: a group of ranks with a space of messages of its own.
//
// Collectives on one communicator match in the order of the calls, so it is an error to enter one while another goroutine
// is inside a blocking one. Goroutines that need collectives at the same time each take a key: see [Comm.Keyed].
type Comm struct {
	process  *process
	world    *Comm
	notes    *notes
	context  *mpidev.Context
	calls    *watch.Recorder // the process's, where a call has it in cache
	group    *coll.Group
	topology *topology       // or nil
	lane     *mpidev.Lane    // nil in a view whose key is bad
	ctx      context.Context // of the blocking calls, or nil
	badKey   error
	owner    *ownership // nil in a view
}

// ownership is what closing a communicator gives up.
type ownership struct {
	closed    atomic.Bool
	leavesJob bool
}

// MaxCommunicators is how many a rank can have open, the world included.
const MaxCommunicators = 1 << 16

// newComm returns a communicator that is its own world.
func (p *process) newComm(context *mpidev.Context, group *coll.Group) *Comm {
	c := &Comm{process: p, notes: new(notes), context: context, calls: p.calls, group: group, lane: context.Lane(), owner: new(ownership)}
	c.world = c
	return c
}

// refuses returns why c cannot carry the elements, or nil.
func (c *Comm) refuses(e *element) error {
	if c == nil {
		return mpidev.ErrNoContext
	}
	return e.err
}

// Rank is the caller's number in the communicator, from 0. In an inter-communicator it counts within its own group.
func (c *Comm) Rank() int { return c.group.Rank() }

// Size is the number of ranks in the communicator, or in the caller's group of an inter-communicator.
func (c *Comm) Size() int { return c.group.Size() }

// Counters returns the totals of the rank's NIC, over all its communicators.
func (c *Comm) Counters() verbs.Counters { return c.process.nic.Counters() }

// CacheCounters returns the totals of the rank's registration cache, which serves every receive of a large message.
func (c *Comm) CacheCounters() regcache.Counters { return c.process.device.CacheCounters() }

// Activity says what the rank is waiting for, over all its communicators, with at most limit descriptions of each kind.
// Package mpitest explains deadlocks with it.
func (c *Comm) Activity(limit int) mpidev.Activity { return c.process.device.Activity(limit) }

// Close ends the use of the communicator; operations that were started go on. It never waits for other ranks to call it,
// so it is safe to defer, and it does nothing to a view, or to a nil or closed communicator. First it releases the
// value of each [Attribute], the newest first.
//
// Closing the world from [Init] delivers what was sent, ends every other communicator and leaves the job. That does wait
// while other ranks need this one to serve them: for a window, or as rank 0 of a job without a launcher.
func (c *Comm) Close() error {
	if c == nil || c.owner == nil {
		return nil
	}
	err := c.notes.close()
	if c.context.Close(); !c.owner.closed.Swap(true) {
		c.process.communicators.Add(-1)
	}
	if c.owner.leavesJob {
		return errors.Join(err, c.process.leave())
	}
	return err
}

// Abort ends every rank of the job, with code as the launcher's exit status, or 1 if that would read as success. It
// does not return.
func (c *Comm) Abort(code int) {
	if code&0xff == 0 {
		code = 1
	}
	c.process.abortWatch()
	c.process.abort(code)
}

// Now reads the rank's monotonic clock, which in the simulator is virtual. Its origin is not that of other ranks.
func (c *Comm) Now() time.Duration { return c.process.device.Now() }
