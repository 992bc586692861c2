package mpi

import (
	"fmt"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpidev"
)

// A view is the same communicator, with the same messages, whose collectives differ in one respect. Making one needs no
// message. It lasts as long as the communicator, and closing it does nothing.

// Keyed returns a view whose collectives match in an order of their own, that of the key, so that goroutines can run
// collectives at the same time. Any view of the communicator with that key has that order. A key is from 0 to 2³¹ - 1, and
// each that is used keeps about 400 bytes until the communicator is closed.
func (c *Comm) Keyed(key int) *Comm {
	if c == nil {
		return nil
	}
	view := c.keyed(key) // apart, so that this function is inlined and the view can stay on the caller's stack
	return &view
}

func (c *Comm) keyed(key int) Comm {
	view := c.view()
	view.lane, view.badKey = c.context.Keyed(key)
	return view
}

func (c *Comm) view() Comm {
	view := *c
	view.owner = nil
	return view
}

// Using returns a view whose collectives use the given algorithms, such as "allreduce=ring,bcast=knomial:4", whatever the
// rule would choose. All ranks must name the same. Keep the view: its task lists are cached apart from any other's.
func (c *Comm) Using(algorithms string) (*Comm, error) {
	if err := c.refusesInter("Using"); err != nil {
		return nil, err
	}
	return c.with(func(s *coll.Setting) error { return s.Forced.Set(algorithms) })
}

// Reproducible returns a view whose reductions are as with [WithReproducible]. Keep it, as one from [Comm.Using].
func (c *Comm) Reproducible() (*Comm, error) {
	return c.with(func(s *coll.Setting) error {
		s.Reproducible = true
		return nil
	})
}

func (c *Comm) with(change func(*coll.Setting) error) (*Comm, error) {
	if c == nil {
		return nil, mpidev.ErrNoContext
	}
	view, setting := c.view(), c.group.Whole().Setting()
	err := change(&setting)
	if err == nil {
		view.group, err = newCollGroup(c.context, c.group.Split(), setting)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return &view, nil
}

// Algorithm returns the one that was chosen for the latest collective that was started in this communicator's order, or the
// zero Choice.
func (c *Comm) Algorithm() coll.Choice {
	if c.lane == nil {
		return coll.Choice{}
	}
	return unpackChoice(c.lane.Last().Algorithm)
}

// CollGroup is what the choice of algorithms knows of the communicator: its topology, traits and table.
func (c *Comm) CollGroup() *coll.Group { return c.group }
