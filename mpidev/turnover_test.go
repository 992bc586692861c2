package mpidev_test

import (
	"context"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/udp/sim"
)

const crowd = 100

// visit has a crowd of devices join the hub from a new NIC, each with a message that the hub takes and one that it does
// not. Every tenth leaves in good order, and the others die with a message waiting for them.
func (w *town) visit(hub *embedded, h *sim.Host) {
	nic := w.openNIC(h, 0)
	guests := make([]*embedded, crowd)
	for i := range guests {
		guests[i] = w.openOn(h, nic, uint16(1+i))
		there := guests[i].add(hub.Address())
		guests[i].post(there, note, 0)
		guests[i].post(there, note, 1)
	}
	var peers []int
	for range guests {
		event := hub.event()
		require.NoError(w.t, event.Err)
		_, err := hub.Mailbox().Recv(make([]byte, note), mpidev.ByteType, event.Peer, 1)
		require.NoError(w.t, err)
		peers = append(peers, event.Peer)
	}
	for i := 0; i < crowd; i += 10 {
		require.NoError(w.t, guests[i].Close())
	}
	require.NoError(w.t, nic.Close())
	var sends []mpidev.Request
	for _, peer := range peers {
		sends = append(sends, hub.Mailbox().StartSend(mpidev.Data{Type: mpidev.ByteType}, peer, 0, mpidev.Synchronous))
	}
	for _, send := range sends {
		require.Error(w.t, outcome(send))
		require.NoError(w.t, hub.RemovePeer(context.Background(), hub.event().Peer))
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only ages what pools hold
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func requireFlatMemory(t *testing.T, peers, slack int) {
	testenv.Heavy(t)
	eachGuestWire(t, func(t *testing.T, wire guestWire) {
		runTown(t, wire, sim.Config{Limit: 24 * time.Hour}, func(w *town) {
			hub := w.open()
			heapAfter := func(n int) int {
				var h *sim.Host
				for i := range n / crowd {
					if i%100 == 0 {
						h = w.NewHost() // a simulated host never uses a port twice
					}
					w.visit(hub, h)
				}
				w.director.Sleep(5 * time.Second)
				return liveHeap()
			}
			// A leak shows in every stretch, but a map or a pool that happens to double shows in only one.
			const stretches = 4
			first := heapAfter(5 * crowd)
			last, least := first, math.MaxInt
			for range stretches {
				now := heapAfter(peers / stretches)
				last, least = now, min(least, now-last)
			}
			t.Logf("the heap grew by %d bytes over %d peers, and by %d in the flattest quarter", last-first, peers, least)
			require.Less(t, least, slack)
			require.Less(t, last-first, 1<<20)
			require.NoError(t, hub.Close())
		})
	})
}

func TestPeersThatJoinAndDieLeaveMemoryFlat(t *testing.T) { requireFlatMemory(t, 4000, 32<<10) }

func TestHundredThousandPeersLeaveMemoryFlat(t *testing.T) {
	testenv.Slow(t)
	requireFlatMemory(t, 100_000, 100<<10)
}
