package mpi

import (
	"fmt"

	"github.com/verbena-mpi/verbena/verbs"
)

// A Priority is a traffic class. The NIC serves the classes by weight, and marks the packets of each with a DSCP of its own.
type Priority = verbs.Priority

// The priorities. That of the world is Normal.
const (
	Low    = verbs.Low
	Normal = verbs.Normal
	High   = verbs.High
)

// Priority is that of the communicator's messages, collectives and windows. One that is made from it has the same.
func (c *Comm) Priority() Priority { return c.context.Priority() }

// DupWithPriority is [Comm.Dup] for a duplicate with another priority, which all ranks must give alike.
func (c *Comm) DupWithPriority(p Priority) (*Comm, error) {
	d, err := c.beginDup()
	if err != nil {
		return nil, err
	}
	var objection error
	if d.priority = p; !p.Valid() {
		objection = fmt.Errorf("%w: there is no priority %d", ErrInvalid, p)
	}
	var id uint64
	_, err = c.joint().ifUnanimous(fmt.Sprintf("DupWithPriority(%v)", p), objection, func(joint *Comm) (_ *Comm, err error) {
		id, err = d.agree(joint)
		return nil, err
	})
	return d.finish(id, err)
}
