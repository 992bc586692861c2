package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpidev"
)

// noRoom, above a rank's number in the job, is its proposal if it can have no more communicators. It beats any other.
const noRoom = 1 << 63

// betweenJobs marks an id that is a hash, and so is unlike any that a rank of another job proposes. It beats the others.
const betweenJobs = 1 << 59

func hashedID(parts ...string) uint64 { return betweenJobs | hashOf(parts...)%betweenJobs }

// A proposal is a rank's part in agreeing on a communicator, and its place among the open ones until that is settled.
type proposal struct {
	world *Comm
	// id is one that no rank has used or will use, whatever other goroutines are creating meanwhile.
	id       uint64
	priority Priority
	expected func()
	kept     bool
}

func (c *Comm) propose() *proposal {
	p, self := c.process, uint64(c.world.Rank())
	serial := p.contexts.Add(1)
	id := self<<32 | serial
	if p.strangers.met.Load() {
		id = hashedID(p.device.Address().String(), fmt.Sprint(serial))
	}
	if p.communicators.Add(1) > MaxCommunicators || serial > math.MaxUint32 {
		id = noRoom | self
	}
	return &proposal{world: c.world, id: id, priority: c.Priority(), expected: p.device.ExpectContext()}
}

func (p *proposal) settle() {
	if p.expected(); !p.kept {
		p.world.process.communicators.Add(-1)
	}
}

// agree returns the best id that the ranks of c propose.
func (p *proposal) agree(c *Comm) (uint64, error) {
	// A broadcast would let its root use the id before others had begun to expect it.
	id := []uint64{p.id}
	err := Allreduce(c, id, id, Max)
	return id[0], err
}

// checkID returns the error of an id that says that a rank is full.
func checkID(id uint64) error {
	if id&noRoom == 0 {
		return nil
	}
	return fmt.Errorf("%w: rank %d of the world has %d communicators open, or has made 2³² in all",
		ErrLimit, id&^noRoom, MaxCommunicators)
}

// A blueprint is all of a new communicator but its id.
type blueprint struct {
	members []int32
	split   int // the size of the first of two groups, or 0
	setting coll.Setting
	group   *coll.Group // if there is one to share, in place of the setting
}

// some is the blueprint of some ranks, which count through both groups of an inter-communicator.
func (c *Comm) some(ranks []int, split int) blueprint {
	b := blueprint{members: make([]int32, len(ranks)), split: split, setting: c.group.Whole().Setting()}
	places := make([]int32, len(ranks))
	for i, rank := range ranks {
		b.members[i], places[i] = int32(c.context.Member(rank)), int32(rank)
	}
	b.setting.Topology = b.setting.Of(places)
	return b
}

// accept makes the communicator with the id that was agreed on.
func (p *proposal) accept(id uint64, b blueprint) (*Comm, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	context, err := p.world.process.device.NewContext(mpidev.ContextConfig{ID: id, Members: b.members, Split: b.split, Priority: p.priority})
	if err != nil {
		return nil, err
	}
	if b.group == nil {
		if b.group, err = newCollGroup(context, b.split, b.setting); err != nil {
			context.Close()
			return nil, err
		}
	}
	c := p.world.process.newComm(context, b.group)
	c.world, p.kept = p.world, true
	return c, nil
}

func newCollGroup(context *mpidev.Context, split int, s coll.Setting) (*coll.Group, error) {
	if split == 0 {
		return coll.NewGroup(context.Rank(), context.Size(), s)
	}
	return coll.NewInterGroup(context.Rank(), context.Size(), split, s)
}

// goOn runs the rest of a call that is made of several collectives, given the outcome of the first. Ranks that give up
// or fail do so at different steps, so the rest has a lane of its own, and c's collectives stay in step whatever happens.
func goOn[T any](c *Comm, first error, rest func(*Comm) (T, error)) (result T, err error) {
	if errors.Is(first, ErrMismatch) {
		return result, first // all ranks have found it, and some may be in no such call
	}
	return goOnRooted(c, first, rest)
}

// goOnRooted is goOn after a collective with a root, which some ranks may finish although others find a mismatch.
func goOnRooted[T any](c *Comm, first error, rest func(*Comm) (T, error)) (result T, err error) {
	if errors.Is(first, ErrInvalid) {
		return result, first // it has not taken its turn
	}
	view := c.view()
	if view.lane, err = c.lane.Fork(); err != nil {
		return result, cmp.Or(first, err)
	}
	defer view.lane.Close()
	if first != nil {
		return result, first
	}
	return rest(&view)
}
