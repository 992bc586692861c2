package mpidev

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/verbena-mpi/verbena/mpidev/internal/match"
	"github.com/verbena-mpi/verbena/verbs"
)

// The wildcards of a receive, a rank that stands for nobody, and the highest tag.
const (
	AnySource = match.Any
	AnyTag    = match.Any
	ProcNull  = -1 << 30 // far from any slip in arithmetic on ranks
	MaxTag    = math.MaxInt32
)

// A Context is a group of peers, numbered by rank, with a space of messages of its own.
type Context struct {
	d  *Device
	id uint64
	numbering
	class peerKey // without a number

	// The rest belongs to the engine.
	closed       bool // or revoked
	revoked      bool
	heeded       bool // by its heir
	sheltered    bool // from revocations
	doomed       bool // one has come meanwhile
	wantsHeaders bool // it has had a partitioned receive
	heirDistance int
	agreements   uint64     // that it has entered
	settled      *agreement // the latest to end
	partTags     int        // that partitioned sends have taken
	main         Lane
	lanes        map[uint64]*Lane // the others
}

// A numbering says which peer a rank is.
type numbering struct {
	members    []int32 // nil if ranks are peer numbers
	rank, size int
	// Messages go to and come from so many members, from the first on, which know this one as source.
	firstRemote, remotes int
	source               int32
}

// ContextConfig describes a context. All its members must give the same.
type ContextConfig struct {
	// ID is below 2⁶⁰, and no member ever uses it for another context.
	ID uint64
	// Members lists the peer numbers by rank, and includes the device itself. Nil means every peer of the job.
	Members []int32
	// Split, unless zero, makes two groups, of which the first has so many members. Messages then go between the groups, and
	// name a rank by its place in its own. All else numbers the members from end to end.
	Split int
	// Priority is the traffic class of the context's messages, collectives and windows.
	Priority verbs.Priority
}

// NewContext returns a context that its members have agreed on. It sends no message: see [Device.ExpectContext].
func (d *Device) NewContext(config ContextConfig) (*Context, error) {
	defer d.enter().leave()
	id, members, split := config.ID, config.Members, config.Split
	c := d.newContext(id, members)
	switch c.class = keyOf(0, config.Priority); {
	case !config.Priority.Valid():
		return nil, fmt.Errorf("%w: there is no priority %d", ErrInvalid, config.Priority)
	case id >= mailboxID || d.contexts[id] != nil:
		return nil, fmt.Errorf("%w: context %#x exists or is reserved", ErrInvalid, id)
	case c.rank < 0 || members != nil && (slices.Min(members) < 0 || int(slices.Max(members)) >= d.guests.next):
		return nil, fmt.Errorf("%w: the members must be peers below %d, and include %d", ErrInvalid, d.guests.next, d.config.Self)
	case split < 0 || split >= c.size:
		return nil, fmt.Errorf("%w: %d members cannot be split after %d", ErrInvalid, c.size, split)
	case c.rank < split:
		c.firstRemote, c.remotes = split, c.size-split
	case split > 0:
		c.remotes, c.source = split, int32(c.rank-split)
	}
	if d.contexts[id], c.closed = c, d.closing.begun; slices.Contains(d.foretold, id) {
		c.revoke()
	}
	return c, nil
}

func (d *Device) newContext(id uint64, members []int32) *Context {
	c := &Context{d: d, id: id, numbering: numbering{members: members, rank: d.config.Self, size: d.config.Size}}
	if members != nil {
		c.rank, c.size = slices.Index(members, int32(d.config.Self)), len(members)
	}
	c.remotes, c.source, c.main.d, c.main.context = c.size, int32(c.rank), d, c
	return c
}

// Rank is the device's own.
func (c *Context) Rank() int { return c.rank }

// Size is the number of members.
func (c *Context) Size() int { return c.size }

// Priority is the context's traffic class.
func (c *Context) Priority() verbs.Priority { return c.class.class() }

// Members is what NewContext was given.
func (c *Context) Members() []int32 { return c.members }

// Member is the peer number of a rank.
func (c *Context) Member(rank int) int {
	if c.members == nil {
		return rank
	}
	return int(c.members[rank])
}

func (c *Context) peer(rank int) *peer { return c.d.peerAt(peerKey(c.Member(rank)) | c.class) }

// rankOf returns -1 for a peer that is no member.
func (c *Context) rankOf(p *peer) int {
	if c.members == nil && p.number < c.size {
		return p.number
	}
	return slices.Index(c.members, int32(p.number))
}

func (c *Context) has(p *peer) bool {
	return c.members == nil && c.id != mailboxID && !p.isGuest() || slices.Contains(c.members, int32(p.number))
}

// Closed reports whether the context or its device is.
func (c *Context) Closed() bool {
	defer c.d.enter().leave()
	return !c.isOpen()
}

// Close refuses new operations and drops the messages that nobody asked for, now and when more come. Operations that were
// started go on.
func (c *Context) Close() {
	d := c.d
	defer d.enter().leave()
	if !c.isOpen() {
		return
	}
	c.closed = true
	delete(d.contexts, c.id)
	d.bury(c)
	d.news.Signal() // its probes can find nothing more
	d.broken = slices.DeleteFunc(d.broken, func(p *peer) bool { return p.isGuest() && !d.isMember(p) })
	maps.DeleteFunc(d.guests.remembered, func(_ int, p *peer) bool { return !d.isMember(p) })
	if c.wantsHeaders {
		d.pointToPoint.failPosted(ErrClosed, func(o *op) bool {
			h, ok := o.parent.(*headerWait)
			return ok && o.Key.Context == c.id|headerShadow && h.request == nil
		})
	}
	d.sweep()
}

func (c *Context) check(role string, rank, tag int) error {
	if uint(rank) < uint(c.remotes) && uint(tag) <= MaxTag && !c.closed {
		return nil
	}
	return c.complaint(role, rank, tag)
}

func (c *Context) complaint(role string, rank, tag int) error {
	switch {
	case c.closed:
		return c.whyClosed()
	case (rank < 0 || rank >= c.remotes) && rank != ProcNull && c.id == mailboxID:
		return fmt.Errorf("%w: the %s %d is not the number of a peer", ErrInvalid, role, rank)
	case (rank < 0 || rank >= c.remotes) && rank != ProcNull:
		return fmt.Errorf("%w: %s rank %d is not in a communicator of size %d", ErrInvalid, role, rank, c.remotes)
	case tag < 0 || tag > MaxTag:
		return fmt.Errorf("%w: tag %d is not between 0 and %d", ErrInvalid, tag, MaxTag)
	}
	return nil
}
