package mpi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/verbena-mpi/verbena/mpidev"
)

// ErrCutOff says that a rank must not go on after [Comm.Shrink], since others may be doing so without it.
var ErrCutOff = errors.New("mpi: this rank is cut off from the others")

// Revoke ends the communicator's messages and collectives at every rank with [ErrRevoked], those to come too. It is not
// collective: a rank that has met a failure calls it, so that none goes on waiting for that rank. [Comm.Agree] and
// [Comm.Shrink] still work, and windows are not affected.
func (c *Comm) Revoke() error {
	if c == nil {
		return mpidev.ErrNoContext
	}
	return c.context.Revoke()
}

// Agree returns the bitwise AND of the flags of all ranks but the dead, and which ranks those are. Every rank that returns
// gets the same, whichever die meanwhile; the flag of one that dies during the call may count. A rank that has left, has
// closed the communicator or is cut off counts as dead, so each side of a partition agrees by itself.
//
// All ranks must call it, in the same order as [Comm.Shrink]. It ignores the context of a view.
func (c *Comm) Agree(flag uint64) (agreed uint64, dead []int, err error) {
	if err := c.refusesInter("Agree"); err != nil {
		return 0, nil, err
	}
	a, err := c.context.Agree(flag, 0)
	return a.And, a.Missing, err
}

// Shrink agrees on the dead as [Comm.Agree] does, and returns a communicator of the other ranks, in their order. One that
// dies during the call may be among them.
//
// A rank that is silent may only be cut off, so lest both sides of a partition go on, the survivors need a quorum: more than
// half of the ranks, or half with the lowest. Those that the launcher has seen die do not count. Without one, and at a rank
// that learns that the others take it for dead, Shrink fails with [ErrCutOff].
func (c *Comm) Shrink() (*Comm, error) {
	next, err := c.ShrinkAnyway()
	if err != nil || next.Size() == c.Size() {
		return next, err
	}
	// An agreement may count ranks that then followed another leader. Only one that answers in next has surely joined it.
	roll, err := next.context.Agree(0, 0)
	if err == nil {
		err = c.checkQuorum(next.membersBut(roll.Missing))
	}
	if err != nil {
		return nil, errors.Join(err, next.Close())
	}
	return next, nil
}

// ShrinkAnyway is [Comm.Shrink] without the quorum, so each side of a partition goes on by itself. It is for programs in which
// that does no harm, and all ranks must call it alike.
func (c *Comm) ShrinkAnyway() (*Comm, error) {
	if err := c.refusesInter("Shrink"); err != nil {
		return nil, err
	}
	p := c.propose()
	defer p.settle()
	a, err := c.context.Agree(0, p.id)
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(a.Missing, c.Rank()):
		return nil, fmt.Errorf("%w: they have lost touch with it, and go on without it", ErrCutOff)
	case len(a.Missing) > 0 && checkID(a.Max) == nil:
		// Leaders that have lost touch may each count the best bid, and make different communicators of it.
		a.Max = hashedID(fmt.Sprint(a.Max), fmt.Sprint(a.Missing))
	}
	return p.accept(a.Max, c.some(c.ranksBut(a.Missing), 0))
}

// ranksBut takes ranks in order.
func (c *Comm) ranksBut(missing []int) (ranks []int) {
	for rank := range c.Size() {
		if _, found := slices.BinarySearch(missing, rank); !found {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// membersBut is ranksBut, by their numbers in the job.
func (c *Comm) membersBut(missing []int) []int {
	members := c.ranksBut(missing)
	for i, rank := range members {
		members[i] = c.context.Member(rank)
	}
	return members
}

// checkQuorum takes the members that are in touch, in the order of their ranks.
func (c *Comm) checkQuorum(present []int) error {
	for dead := range c.process.certifiedDeaths {
		voters := slices.DeleteFunc(c.membersBut(nil), func(member int) bool { return dead[member] })
		votes := slices.DeleteFunc(slices.Clone(present), func(member int) bool { return dead[member] })
		if len(votes) > 0 && (2*len(votes) > len(voters) || 2*len(votes) == len(voters) && votes[0] == voters[0]) {
			return nil
		}
	}
	return fmt.Errorf("%w: only %d of %d ranks are in touch, and the rest may be going on without them", ErrCutOff, len(present), c.Size())
}
