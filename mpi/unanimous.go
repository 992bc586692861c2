package mpi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// A stance is what a rank says of its own arguments.
type stance struct {
	objects bool
	length  int // of its words
	digest  [8]byte
}

// ifUnanimous goes on with the rest of a call if no rank objects to its own arguments, and all describe the call in the same
// words. Otherwise all get an error, so that none is left waiting in a later step.
func (c *Comm) ifUnanimous(words string, objection error, rest func(*Comm) (*Comm, error)) (*Comm, error) {
	digest, stances := sha256.Sum256([]byte(words)), make([]stance, c.Size())
	stances[c.Rank()] = stance{objection != nil, len(words), [8]byte(digest[:])}
	return goOn(c, Allgather(c, stances, stances), func(c *Comm) (*Comm, error) {
		if err := c.dispute(stances, words, objection); err != nil {
			return nil, err
		}
		return rest(c)
	})
}

func (c *Comm) dispute(stances []stance, words string, objection error) error {
	if rank := slices.IndexFunc(stances, func(s stance) bool { return s.objects }); rank >= 0 {
		return c.spread(objection, rank)
	}
	rank := slices.IndexFunc(stances, func(s stance) bool { return s != stances[0] })
	if rank < 0 {
		return nil
	}
	first, err := c.bcastBytes([]byte(words), stances[0].length, 0)
	if err != nil {
		return err
	}
	other, err := c.bcastBytes([]byte(words), stances[rank].length, rank)
	if err != nil {
		return err
	}
	return fmt.Errorf("%w: rank 0 called %s, and rank %d called %s", ErrMismatch, first, rank, other)
}

// spread gives the root's objection to the ranks that have none.
func (c *Comm) spread(objection error, root int) error {
	packed := []packedError{packError(objection)}
	if err := cmp.Or(objection, Bcast(c, packed, root)); err != nil {
		return err
	}
	return fmt.Errorf("at rank %d: %w", root, packed[0].unpack())
}
