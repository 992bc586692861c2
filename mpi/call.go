package mpi

import (
	"fmt"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/offload/kernel"
)

// A call is a collective's arguments, in bytes. Its three forms differ only in how they end: by run, start or persist.
type call struct {
	coll.Call
	dst, src   offload.Buffer
	nDst, nSrc int // in elements
	element    *element
	op         Op
	along      neighbourKind // or 0
	timed      bool          // its span has begun

	ready mpidev.Call
}

// set fills k in place, as copying it would have to wait for the stores.
func set[T any](k *call, kind coll.Kind, dst, src []T, op Op, root int) *call {
	k.Kind, k.dst, k.src, k.nDst, k.nSrc = kind, bytesOf(dst), bytesOf(src), len(dst), len(src)
	k.element, k.op, k.Root = elementOf((*T)(nil)), op, root
	return k
}

// cut gives the call blocks that vary.
func (k *call) cut(dst, src Blocks) *call {
	k.Out, k.In = dst, src
	return k
}

func (c *Comm) run(k *call) error {
	if c.isTimed() && !k.timed {
		return c.timedRun(k)
	}
	if err := c.prepare(k); err != nil {
		return err
	}
	if err := c.runReady(&k.ready); err != nil {
		return c.named(err)
	}
	return nil
}

func (c *Comm) start(k *call) Request {
	if c.isTimed() && !k.timed {
		return c.timedStart(k)
	}
	if err := c.prepare(k); err != nil {
		return c.failed(err)
	}
	return Request{c.lane.StartCollective(&k.ready)}
}

// prepare checks a call and finds its task list. A call that it refuses has not taken its turn.
func (c *Comm) prepare(k *call) error {
	if err := c.refuses(k.element); err != nil {
		return err
	}
	if c.lane == nil {
		return c.badKey
	}
	if k.along != 0 {
		return c.prepareAlong(k)
	}
	plan, err := c.plan(k)
	if err != nil {
		return c.named(fmt.Errorf("%w: %v: %w", ErrInvalid, k.Kind, err))
	}
	ready := &k.ready
	ready.List, ready.Args.Dst, ready.Args.Src = plan.List, k.dst, k.src
	s := &ready.Stamp
	s.Kind, s.Op, s.Root, s.Signature = uint8(k.Kind), uint8(k.op.code), int32(k.Root), k.element.Signature
	s.Algorithm, s.Digest, s.Bytes = packChoice(plan.Choice), plan.Digest, plan.Bytes
	return nil
}

func (c *Comm) plan(k *call) (plan *coll.Plan, err error) {
	if k.Group, k.Unit = c.group, 1; c.group.Split() != 0 {
		return c.planBetween(k)
	}
	rank, size := c.Rank(), c.Size()
	if k.Root < 0 || k.Root >= size {
		return nil, fmt.Errorf("root rank %d is not in a communicator of size %d", k.Root, size)
	}
	if k.Kind.Reduces() {
		found, err := k.op.kernelFor(k.element)
		if err != nil {
			return nil, err
		}
		k.reduceBy(found)
	}
	if !k.Kind.Varies() {
		if err := k.measure(rank, size); err != nil {
			return nil, err
		}
		return c.process.plan(&k.Call)
	}
	if err := k.measureBlocks(rank, size); err != nil {
		return nil, err
	}
	if plan, err = c.process.plan(&k.Call); err != nil {
		return nil, err
	}
	return plan, k.checkRoom(plan)
}

func (k *call) reduceBy(found *kernel.Kernel) {
	k.ready.Args.Kernel, k.Unit, k.Ordered = found, max(found.Size, 1), k.op.code == orderedCode
}
