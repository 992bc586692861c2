package mpi

import "fmt"

// CartCreate returns a communicator whose ranks are the points of a grid, or nil at the ranks that it has no need of. With
// reorder they may be renumbered, so that neighbours share hosts and switches. It is collective, and all ranks must give the
// same arguments.
func (c *Comm) CartCreate(g Grid, reorder bool) (*Comm, error) {
	if err := c.refusesInter("CartCreate"); err != nil {
		return nil, err
	}
	g = g.clone()
	words := fmt.Sprintf("CartCreate with dims %v, periodic %v and reorder %t", g.Dims, g.Periodic, reorder)
	return c.ifUnanimous(words, invalid("CartCreate", g.check(c.Size())), func(c *Comm) (*Comm, error) {
		cart, err := c.arrange(g.size(), reorder, func() ([]Edge, error) {
			if c.Rank() != 0 {
				return nil, nil
			}
			return g.edges(), nil
		})
		if cart != nil {
			cart.topology = g.topology(cart.Rank())
		}
		return cart, err
	})
}

// CartMap returns the rank that [Comm.CartCreate] with reordering would give the caller, or [ProcNull]. It needs no message.
func (c *Comm) CartMap(g Grid) (int, error) {
	if err := c.refusesInter("CartMap"); err != nil {
		return ProcNull, err
	}
	g = g.clone()
	if err := g.check(c.Size()); err != nil {
		return ProcNull, invalid("CartMap", err)
	}
	return c.mapped(g.size(), g.edges())
}

// Cart returns the communicator's grid.
func (c *Comm) Cart() (Grid, error) {
	if err := c.needs(CartTopology); err != nil {
		return Grid{}, err
	}
	return c.topology.grid.clone(), nil
}

// CartCoords returns a rank's coordinates.
func (c *Comm) CartCoords(rank int) ([]int, error) {
	if err := c.needs(CartTopology); err != nil {
		return nil, err
	}
	if rank < 0 || rank >= c.Size() {
		return nil, fmt.Errorf("%w: CartCoords: rank %d is not in a grid of size %d", ErrInvalid, rank, c.Size())
	}
	return c.topology.grid.coords(rank), nil
}

// CartRank returns the rank at some coordinates, which wrap round in periodic dimensions.
func (c *Comm) CartRank(coords ...int) (int, error) {
	if err := c.needs(CartTopology); err != nil {
		return ProcNull, err
	}
	g, rank := c.topology.grid, 0
	if len(coords) != len(g.Dims) {
		return ProcNull, fmt.Errorf("%w: CartRank: %d coordinates for %d dimensions", ErrInvalid, len(coords), len(g.Dims))
	}
	for dim, coord := range coords {
		if rank = g.shift(rank, dim, coord); rank == ProcNull {
			return ProcNull, fmt.Errorf("%w: CartRank: %d is outside dimension %d, which has size %d and is not periodic",
				ErrInvalid, coord, dim, g.Dims[dim])
		}
	}
	return rank, nil
}

// CartShift returns the ranks that this one receives from and sends to when data moves some steps up a dimension. Beyond the
// edge of the grid they are [ProcNull].
func (c *Comm) CartShift(dim, steps int) (source, dest int, err error) {
	if err := c.needs(CartTopology); err != nil {
		return ProcNull, ProcNull, err
	}
	g := c.topology.grid
	if dim < 0 || dim >= len(g.Dims) {
		return ProcNull, ProcNull, fmt.Errorf("%w: CartShift: a grid of %d dimensions has no dimension %d", ErrInvalid, len(g.Dims), dim)
	}
	if g.Periodic[dim] {
		steps %= g.Dims[dim] // the lowest int has no negative
	}
	return g.shift(c.Rank(), dim, -steps), g.shift(c.Rank(), dim, steps), nil
}

// CartSub cuts the grid into smaller ones, which have the dimensions that are kept, and returns this rank's. It is
// collective, and all ranks must keep the same.
func (c *Comm) CartSub(keep ...bool) (*Comm, error) {
	if err := c.needs(CartTopology); err != nil {
		return nil, err
	}
	g := c.topology.grid
	var objection error
	if len(keep) != len(g.Dims) {
		objection = fmt.Errorf("%w: CartSub: %d choices for %d dimensions", ErrInvalid, len(keep), len(g.Dims))
	}
	return c.ifUnanimous(fmt.Sprintf("CartSub to keep %v", keep), objection, func(c *Comm) (*Comm, error) { return c.cutGrid(g, keep) })
}

func (c *Comm) cutGrid(g Grid, keep []bool) (*Comm, error) {
	var kept Grid
	color := 0
	for dim, coord := range g.coords(c.Rank()) {
		if keep[dim] {
			kept.Dims, kept.Periodic = append(kept.Dims, g.Dims[dim]), append(kept.Periodic, g.Periodic[dim])
		} else {
			color = color*g.Dims[dim] + coord
		}
	}
	sub, err := c.Split(color, c.Rank())
	if sub != nil {
		sub.topology = kept.topology(sub.Rank())
	}
	return sub, err
}
