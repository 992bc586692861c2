package outsider

import (
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

// wave is how many requests, and how many datagrams of noise, the outsider sends between two looks at the heap. The first wave
// fills the bounded stores, such as the manager's 1,024 answers, and turns them over.
const wave = 3000

func openOutsider(t *testing.T, h *sim.Host, wire mpi.Wire) verbs.Device {
	var transport softnic.Transport
	switch key := []byte("a guess"); wire {
	case mpi.RoCE:
		transport = roce.New(h.Listen(), roce.Config{Key: key})
	case mpi.IWARPUDP:
		transport = iwarp.NewUDP(h.Listen(), iwarp.UDPConfig{Key: key})
	default:
		transport = iwarp.NewTCP(h.ListenTCP(0), iwarp.TCPConfig{Key: key})
	}
	device, err := softnic.Open(transport, h)
	require.NoError(t, err)
	return device
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what the pools held
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestFloodNeitherStallsAJobNorStaysInItsMemory(t *testing.T) {
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		network, random := sim.New(sim.Config{Seed: 1}), rand.NewChaCha8([32]byte{})
		outside, rounds := network.NewHost(), 0
		flood := func(to netip.AddrPort) {
			device, noise := openOutsider(t, outside, wire), make([]byte, 1400)
			for i := range wave {
				_, err := cm.Dial(t.Context(), device, to, mpidev.DefaultService, cm.Config{})
				require.ErrorIs(t, err, verbs.ErrRejected)
				_, _ = random.Read(noise)
				network.Inject(netip.AddrPortFrom(device.Addr().Addr(), uint16(random.Uint64())), to, noise[:i%len(noise)])
			}
			require.NoError(t, device.Close())
		}
		mpitest.RunSimulated(t, network, 2, func(world *mpi.Comm, h *sim.Host) error {
			memory := slices.Repeat([]byte{7}, 4096)
			win, err := mpi.CreateWin(world, memory)
			require.NoError(t, err)
			done := []bool{false}
			if to := world.Addr(); world.Rank() == 0 {
				outside.Go(func() {
					defer func() { done[0] = true }()
					flood(to)
					before, roundsBefore := liveHeap(), rounds
					flood(to)
					// Tables grow and shrink by up to 130 KB. To keep anything of each request would cost far more.
					assert.Less(t, liveHeap()-before, 100*wave, "bytes that a wave has left behind")
					assert.Greater(t, rounds, roundsBefore+5)
				})
			}
			for stop := []bool{false}; !stop[0]; rounds++ {
				h.Sleep(2 * time.Millisecond)
				require.NoError(t, mpi.Allreduce(world, stop, slices.Clone(done), mpi.LogicalOr))
			}
			assert.Equal(t, slices.Repeat([]byte{7}, len(memory)), memory)
			if world.Rank() == 0 {
				assert.GreaterOrEqual(t, world.Counters().Refused, uint64(2*wave))
			}
			return win.Free()
		}, mpi.WithWire(wire))
	})
}
