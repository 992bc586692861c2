package mpi

import "github.com/verbena-mpi/verbena/coll"

// Scatter cuts the root's src into one block for each rank's dst. Other ranks' src is ignored. The root's part stays in place
// if its dst is src, or its own block of that.
func Scatter[T any](c *Comm, dst, src []T, root int) error {
	return c.run(set(new(call), coll.Scatter, dst, src, Op{}, root))
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	return c.start(set(new(call), coll.Scatter, dst, src, Op{}, root))
}

// ScatterInit makes a persistent [Scatter].
func ScatterInit[T any](c *Comm, dst, src []T, root int) (*Persistent, error) {
	return c.persist(set(new(call), coll.Scatter, dst, src, Op{}, root))
}

// Scatterv is [Scatter] of blocks that vary, which only the root need know.
func Scatterv[T any](c *Comm, dst, src []T, blocks Blocks, root int) error {
	return c.run(set(new(call), coll.Scatterv, dst, src, Op{}, root).cut(Blocks{}, blocks))
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, dst, src []T, blocks Blocks, root int) Request {
	return c.start(set(new(call), coll.Scatterv, dst, src, Op{}, root).cut(Blocks{}, blocks))
}

// ScattervInit makes a persistent [Scatterv].
func ScattervInit[T any](c *Comm, dst, src []T, blocks Blocks, root int) (*Persistent, error) {
	return c.persist(set(new(call), coll.Scatterv, dst, src, Op{}, root).cut(Blocks{}, blocks))
}
