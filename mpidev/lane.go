package mpidev

import (
	"fmt"
	"math"

	"github.com/verbena-mpi/verbena/mpidev/internal/match"
)

const (
	callMask = 1<<31 - 1
	// recentCalls is how many stamps a lane keeps, to tell a rank that lags how it disagrees.
	recentCalls = 8
	// MaxKey is the highest key of a lane.
	MaxKey = math.MaxInt32
	// privateLane marks the id of a lane that only some ranks use. No key has both of these bits.
	privateLane = 3 << 62
)

var (
	errConcurrent = fmt.Errorf("%w: another goroutine is in a blocking collective on this communicator", ErrInvalid)
	errActive     = fmt.Errorf("%w: the persistent collective has not ended since its last start", ErrInvalid)
	errLaneClosed = fmt.Errorf("%w: the persistent collective is closed", ErrInvalid)
)

// A Lane is a sequence of collectives in a context. Calls on a lane match in the order in which they are made, and are in
// no order with those on another. Ranks need no message to agree on a lane.
type Lane struct {
	d       *Device
	context *Context
	// id has the key plus one in its upper half, and the number of a fork in its lower, unless the lane is private.
	id uint64

	// The rest belongs to the engine.
	next     int32
	running  int32
	forks    uint32
	blocking bool
	closed   bool
	recent   [recentCalls]Stamp // by call number

	lastFailed int32
	failure    error
}

// Lane is the context's own.
func (c *Context) Lane() *Lane { return &c.main }

// Keyed returns the lane of a key, which lasts as long as the context.
func (c *Context) Keyed(key int) (*Lane, error) {
	if key < 0 || key > MaxKey {
		return nil, fmt.Errorf("%w: key %d is not between 0 and %d", ErrInvalid, key, MaxKey)
	}
	return c.lasting((uint64(key) + 1) << 32), nil
}

// Private returns a lane for collectives among some of the ranks, which the lower 62 bits of a hash tell from all others.
// It lasts as long as the context, and has no forks.
func (c *Context) Private(hash uint64) *Lane { return c.lasting(privateLane | hash) }

func (c *Context) lasting(id uint64) *Lane {
	defer c.d.enter().leave()
	if l := c.lanes[id]; l != nil {
		return l
	}
	return c.newLane(id)
}

func (c *Context) newLane(id uint64) *Lane {
	if c.lanes == nil {
		c.lanes = map[uint64]*Lane{}
	}
	c.lanes[id] = &Lane{d: c.d, context: c, id: id}
	return c.lanes[id]
}

func (c *Context) lane(id uint64) *Lane {
	if id == 0 {
		return &c.main
	}
	return c.lanes[id]
}

// Fork returns a new lane for a persistent collective, which runs one call at a time. The forks of a lane match in the
// order in which they are made.
func (l *Lane) Fork() (*Lane, error) {
	defer l.d.enter().leave()
	switch {
	case l.context.closed:
		return nil, l.context.whyClosed()
	case l.isFork() || l.id >= privateLane || l.forks == math.MaxUint32:
		return nil, fmt.Errorf("%w: the communicator can have no more persistent collectives", ErrInvalid)
	}
	l.forks++
	return l.context.newLane(l.id | uint64(l.forks)), nil
}

func isFork(id uint64) bool { return uint32(id) != 0 && id < privateLane }

func (l *Lane) isFork() bool { return isFork(l.id) }

// Close ends the use of a fork. A call that was started goes on.
func (l *Lane) Close() {
	defer l.d.enter().leave()
	if l.isFork() && !l.closed {
		l.closed = true
		delete(l.context.lanes, l.id)
		l.d.sweep()
	}
}

// hasClosed reports whether a lane was a fork that is no more.
func (c *Context) hasClosed(id uint64) bool {
	if !isFork(id) || c.lanes[id] != nil {
		return false
	}
	parent := c.lane(id >> 32 << 32)
	return parent != nil && uint32(id) <= parent.forks
}

// Last returns the stamp of the latest call, or the zero one.
func (l *Lane) Last() Stamp {
	defer l.d.enter().leave()
	return l.recent[(l.next-1)&callMask%recentCalls]
}

// refusal is why no call can start, or nil.
func (l *Lane) refusal() error {
	switch {
	case l.context.closed:
		return l.context.whyClosed()
	case l.blocking:
		return errConcurrent
	case l.closed:
		return errLaneClosed
	case l.running > 0 && l.isFork():
		return errActive
	}
	return nil
}

func (l *Lane) callsSince(call int32) int32 { return (l.next - call - 1) & callMask }

// callOf is the pattern of all the messages of the call that a message belongs to.
func callOf(key match.Key) match.Key {
	key.Source, key.Step = match.Any, 0
	return key
}

// pastCall returns the lane of a call that is not running, if that is because it has ended.
func (d *Device) pastCall(key match.Key) *Lane {
	if c := d.contexts[key.Context]; c != nil {
		if l := c.lane(key.Lane); l != nil && l.callsSince(key.Tag) < callMask/2 {
			return l
		}
	}
	return nil
}
