package mpidev_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpidev"
)

// The collective that makes a window may fail at one rank, and succeed at another which has yet to hear of the window.
func TestFenceNoticesARankThatDiscardedTheWindowEarlier(t *testing.T) {
	job{wire: overRoCE}.run(t, func(r *rank) {
		r.Sleep(time.Duration(r.self) * time.Second)
		w, err := r.World().NewWindow(mpidev.WindowConfig{ID: 1})
		require.NoError(t, err)
		if r.self == 0 {
			w.Discard()
		} else {
			require.ErrorContains(t, w.Synchronize(mpidev.Synchronization{Kind: mpidev.Fence}), "rank 0: it has closed the window")
			require.Error(t, w.Free())
		}
		_, err = r.World().Agree(0, 0)
		require.NoError(t, err)
	})
}
