package mpi_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// withLosses runs a program on a window of bytes. It may cut the link between two ranks for good.
func withLosses(t *testing.T, size int, p func(w *mpi.Win[byte], rank int, h *sim.Host, cut func(a, b int))) {
	network, hosts := newNetwork(mpi.RoCE, sim.Config{}), make([]*sim.Host, size)
	outlive(t, network, size, func(world *mpi.Comm, h *sim.Host) {
		hosts[world.Rank()] = h
		connectAll(t, world)
		w := orNil(mpi.CreateWin(world, make([]byte, 1<<20)))
		p(w, world.Rank(), h, func(a, b int) { network.Partition(hosts[a], hosts[b]) })
		h.Sleep(time.Minute)
	})
}

// midPut is long enough for the call that follows a put of a megabyte to reach the target, and too short for the data.
const midPut = 200 * time.Microsecond

func TestWaitFailsIfAPutBreaksOffBehindItsComplete(t *testing.T) {
	withLosses(t, 2, func(w *mpi.Win[byte], rank int, h *sim.Host, cut func(a, b int)) {
		if rank == 1 {
			require.NoError(t, w.Post(0))
			requireRank0Error(t, w.Wait())
			return
		}
		require.NoError(t, w.Start(1))
		require.NoError(t, w.Put(payload(0, 1<<20), 1, 0))
		completed := w.Icomplete()
		h.Sleep(midPut)
		cut(0, 1)
		require.Error(t, wait(completed))
	})
}

func TestLockIsSpoiltIfAPutBreaksOffBehindItsUnlock(t *testing.T) {
	withLosses(t, 2, func(w *mpi.Win[byte], rank int, h *sim.Host, cut func(a, b int)) {
		if rank == 1 {
			h.Sleep(promptly)
			require.ErrorContains(t, w.Lock(1, mpi.Shared), "half changed")
			return
		}
		require.NoError(t, w.Lock(1, mpi.Exclusive))
		require.NoError(t, w.Put(payload(0, 1<<20), 1, 0))
		unlocked := w.Iunlock(1)
		h.Sleep(midPut)
		cut(0, 1)
		require.Error(t, wait(unlocked))
	})
}

// Ranks 0 and 3 of six are no partners in a fence.
func TestFenceFailsEverywhereIfAPutIsLost(t *testing.T) {
	withLosses(t, 6, func(w *mpi.Win[byte], rank int, _ *sim.Host, cut func(a, b int)) {
		if require.NoError(t, w.Fence()); rank == 0 {
			cut(0, 3)
			require.NoError(t, w.Put([]byte{1}, 3, 0))
		}
		require.ErrorAs(t, w.Fence(), new(*mpi.PeerError))
	})
}

func TestWaitFailsIfTheOriginClosesInPlaceOfCompleting(t *testing.T) {
	withLosses(t, 2, func(w *mpi.Win[byte], rank int, _ *sim.Host, _ func(a, b int)) {
		if rank == 1 {
			require.NoError(t, w.Post(0))
			requireRank0Error(t, w.Wait())
			return
		}
		require.NoError(t, w.Start(1))
		require.NoError(t, w.Put([]byte{1}, 1, 0))
		require.NoError(t, w.FlushAll())
		require.ErrorIs(t, w.Close(), mpi.ErrInvalid)
	})
}
