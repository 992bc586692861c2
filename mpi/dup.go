package mpi

import (
	"cmp"
	"errors"
	"sync"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpidev"
)

// Dup returns a communicator with the same ranks, topology and priority, which chooses algorithms in the same way, and has
// the values that each [Attribute] copies. It is collective.
func (c *Comm) Dup() (*Comm, error) {
	d, err := c.beginDup()
	if err != nil {
		return nil, err
	}
	return d.finish(d.agree(c.joint()))
}

// A duplication is a Dup that has begun.
type duplication struct {
	*proposal
	original *Comm
	values   []attachment
	copyErr  error // it waits until the other ranks have their answer
}

func (c *Comm) beginDup() (*duplication, error) {
	if c == nil {
		return nil, mpidev.ErrNoContext
	}
	d := &duplication{original: c}
	d.values, d.copyErr = c.notes.duplicate()
	d.proposal = c.propose()
	return d, nil
}

func (d *duplication) finish(id uint64, err error) (*Comm, error) {
	defer d.settle()
	c := d.original
	var dup *Comm
	if err = cmp.Or(err, d.copyErr); err == nil {
		dup, err = d.accept(id, blueprint{members: c.context.Members(), split: c.group.Split(), group: c.group})
	}
	if err != nil {
		return nil, errors.Join(err, releaseAll(d.values))
	}
	dup.notes.values, dup.topology = d.values, c.topology
	return dup, nil
}

// A PendingComm is a communicator that is being made.
type PendingComm struct {
	// Request ends when the ranks have agreed. It need not be waited for.
	Request Request
	outcome func() (*Comm, error)
}

// Idup starts a [Comm.Dup], of the attributes as they are now. The program must ask for the result, even after a failure:
// until then it counts as an open communicator, and the rank keeps all messages that might be for it.
func (c *Comm) Idup() *PendingComm {
	d, err := c.beginDup()
	if err != nil {
		return &PendingComm{c.failed(err), func() (*Comm, error) { return nil, err }}
	}
	id := []uint64{d.id}
	k := set(new(call), coll.Allreduce, id, id, Max, 0)
	if err = c.joint().prepare(k); err != nil {
		_, err = d.finish(0, err)
		return &PendingComm{c.failed(err), func() (*Comm, error) { return nil, err }}
	}
	request, wait := c.lane.StartChecked(&k.ready, func() error { return cmp.Or(checkID(id[0]), d.copyErr) })
	var once sync.Once
	var dup *Comm
	return &PendingComm{Request{request}, func() (*Comm, error) {
		agreement := wait() // not within the Once, where a second goroutine would block without driving the NIC
		once.Do(func() { dup, err = d.finish(id[0], agreement) })
		return dup, err
	}}
}

// Comm waits for the communicator, whether or not the request has been released. Every call returns the same.
func (p *PendingComm) Comm() (*Comm, error) { return p.outcome() }
