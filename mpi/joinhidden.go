package mpi

import (
	"context"
	"errors"
	"slices"
)

// dialOut connects the ranks that a NAT hides to all others, which could not dial them later. Each priority has connections
// of its own. It is collective.
func (c *Comm) dialOut(ctx context.Context, hidden []int) error {
	c = c.WithContext(ctx)
	if err := c.dialOutInClass(hidden); err != nil {
		return err
	}
	for _, priority := range [...]Priority{Low, High} {
		dup, err := c.DupWithPriority(priority)
		if err != nil {
			return err
		}
		if err := errors.Join(dup.WithContext(ctx).dialOutInClass(hidden), dup.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (c *Comm) dialOutInClass(hidden []int) error {
	if !slices.Contains(hidden, c.Rank()) {
		for range hidden {
			if _, err := Recv(c, []byte{}, AnySource, 0); err != nil { // to name the source would be to dial it
				return err
			}
		}
		return c.Barrier()
	}
	var sends []Request
	for rank := range c.Size() {
		if _, alsoHidden := slices.BinarySearch(hidden, rank); !alsoHidden {
			sends = append(sends, Isend(c, []byte{}, rank, 0))
		}
	}
	for _, send := range sends {
		if _, err := c.block(send); err != nil {
			return err
		}
	}
	return c.Barrier() // which keeps the program's messages from those receives
}
