package mpi

import (
	"context"
	"fmt"

	"github.com/verbena-mpi/verbena/mpidev"
)

// WithContext returns a view whose blocking calls give up when ctx ends, with an error that is both [ErrCancelled] and the
// context's cause. A send or receive that gives up has had no effect; one that has matched by then ends as usual. A
// collective that gives up fails at every rank that still needs this one.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	if c == nil {
		return nil
	}
	view := c.view()
	view.ctx = ctx
	return &view
}

// waitContext is that of the blocking calls.
func (c *Comm) waitContext() context.Context {
	if c.ctx == nil {
		return context.Background()
	}
	return c.ctx
}

// expired is the error of a blocking call that must not even start, or nil.
func (c *Comm) expired() error {
	if c == nil || c.ctx == nil || c.ctx.Err() == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrCancelled, context.Cause(c.ctx))
}

// block waits for the request of a blocking call.
func (c *Comm) block(r Request) (Status, error) {
	if c == nil || c.ctx == nil {
		status, err := r.r.Wait() // untimed, as it is part of the call
		return Status(status), err
	}
	status, err := r.r.WaitOrCancel(c.ctx)
	return Status(status), err
}

func (c *Comm) runReady(call *mpidev.Call) error {
	if c.ctx != nil {
		// It starts even if the context has ended, so that the call takes its turn and the other ranks learn of its end.
		return c.lane.CollectiveContext(c.ctx, call)
	}
	return c.lane.Collective(call)
}
