package mpi

import "github.com/verbena-mpi/verbena/coll"

// Alltoall cuts src and dst into one block for each rank, and copies block j of rank i's src to block i of rank j's dst.
// The same slice twice means in place.
func Alltoall[T any](c *Comm, dst, src []T) error {
	return c.run(set(new(call), coll.Alltoall, dst, src, Op{}, 0))
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	return c.start(set(new(call), coll.Alltoall, dst, src, Op{}, 0))
}

// AlltoallInit makes a persistent [Alltoall].
func AlltoallInit[T any](c *Comm, dst, src []T) (*Persistent, error) {
	return c.persist(set(new(call), coll.Alltoall, dst, src, Op{}, 0))
}

// Alltoallv is [Alltoall] of blocks that vary. In place, they must be the same for dst and src.
func Alltoallv[T any](c *Comm, dst []T, dstBlocks Blocks, src []T, srcBlocks Blocks) error {
	return c.run(set(new(call), coll.Alltoallv, dst, src, Op{}, 0).cut(dstBlocks, srcBlocks))
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, dst []T, dstBlocks Blocks, src []T, srcBlocks Blocks) Request {
	return c.start(set(new(call), coll.Alltoallv, dst, src, Op{}, 0).cut(dstBlocks, srcBlocks))
}

// AlltoallvInit makes a persistent [Alltoallv].
func AlltoallvInit[T any](c *Comm, dst []T, dstBlocks Blocks, src []T, srcBlocks Blocks) (*Persistent, error) {
	return c.persist(set(new(call), coll.Alltoallv, dst, src, Op{}, 0).cut(dstBlocks, srcBlocks))
}

// Alltoallw is [Alltoallv] of blocks that need not be contiguous, such as those of a transpose. Two ranks must agree on the
// length of a block, but not on its runs. In place, the two layouts may differ.
func Alltoallw[T any](c *Comm, dst []T, dstLayout *Layout, src []T, srcLayout *Layout) error {
	return c.run(along(new(call), alltoallw, dst, src).lay(dstLayout, srcLayout))
}

// Ialltoallw starts an [Alltoallw].
func Ialltoallw[T any](c *Comm, dst []T, dstLayout *Layout, src []T, srcLayout *Layout) Request {
	return c.start(along(new(call), alltoallw, dst, src).lay(dstLayout, srcLayout))
}

// AlltoallwInit makes a persistent [Alltoallw].
func AlltoallwInit[T any](c *Comm, dst []T, dstLayout *Layout, src []T, srcLayout *Layout) (*Persistent, error) {
	return c.persist(along(new(call), alltoallw, dst, src).lay(dstLayout, srcLayout))
}
