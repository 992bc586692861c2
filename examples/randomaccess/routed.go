package main

import (
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/router"
)

// routed sends the updates through a grid of so many dimensions. A batch is only as long as the router has room for, so the
// two together never hold more than the limit.
func routed(dimensions int) algorithm {
	return func(world *mpi.Comm, t *table, progress func(int)) (held int, err error) {
		r, err := router.New(world, router.Config[update]{
			Limit:      limit,
			Dimensions: dimensions,
			Owner:      t.owner,
			Handle: func(_ *router.Router[update], updates []update) error {
				t.apply(updates...)
				return nil
			},
		})
		if err != nil {
			return 0, err
		}
		defer r.Close()

		batch := make([]update, limit)
		for u, generated := t.seed(), 0; generated < t.updates(); {
			batch = batch[:min(r.Room(), t.updates()-generated)]
			u, generated = u.fill(batch), generated+len(batch)
			progress(generated)
			if err := r.Send(batch...); err != nil {
				return 0, err
			}
		}
		err = r.Flush()
		return r.Counters().PeakHeld, err
	}
}
