package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

const (
	manyRanks = 512
	// manyLog2 gives each of them eight limits of updates.
	manyLog2 = 20
)

// packetsPerUpdate counts all that crosses the simulated wire, acknowledgements too, from the fourth limit of updates to the
// seventh. That leaves out making connections and saying goodbye, which would favour routing.
func packetsPerUpdate(t testing.TB, senders int, update algorithm) float64 {
	type moment struct{ packets, updates int }
	var now, first, last moment
	network := sim.New(sim.Config{Seed: 1})
	mpitest.RunSimulated(t, network, manyRanks, func(world *mpi.Comm, _ *sim.Host) error {
		counted := 0
		_, err := update(world, newTable(manyLog2, world.Rank(), manyRanks), func(generated int) {
			now, counted = moment{network.Counters().Sent, now.updates + generated - counted}, generated
			if now.updates <= 4*limit*senders {
				first = now
			}
			if now.updates <= 7*limit*senders {
				last = now
			}
		})
		return err
	})
	return float64(last.packets-first.packets) / float64(last.updates-first.updates)
}

// directFrom is direct at a few ranks, while the others only receive. A sender fills its buckets as it would in the whole job,
// which needs 130,816 connections and a minute.
func directFrom(senders int) algorithm {
	const first = manyRanks / 3 // the stream starts with few bits set, so the first ranks' updates are not spread
	return func(world *mpi.Comm, t *table, progress func(int)) (int, error) {
		if first <= world.Rank() && world.Rank() < first+senders {
			return direct(world, t, progress)
		}
		for rank := first; rank < first+senders; rank++ {
			if err := mpi.Send(world, []update(nil), rank, tagFinished); err != nil {
				return 0, err
			}
		}
		in := receiver{world: world, table: t, buffer: make([]update, limit), senders: senders}
		in.post()
		return 0, in.finish()
	}
}

func TestRoutingSendsUnderATenthOfThePackets(t *testing.T) {
	testenv.Slow(t)
	const sample = 8
	with, without := packetsPerUpdate(t, manyRanks, routed(0)), packetsPerUpdate(t, sample, directFrom(sample))
	t.Logf("%.4f packets an update with routing, and %.4f without", with, without)
	assert.Positive(t, with)
	assert.Less(t, with, without/10)
}

// BenchmarkPackets is that test with all ranks sending.
func BenchmarkPackets(b *testing.B) {
	var with, without float64
	for b.Loop() {
		with, without = packetsPerUpdate(b, manyRanks, routed(0)), packetsPerUpdate(b, manyRanks, direct)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(with, "routed-packets/update")
	b.ReportMetric(without, "direct-packets/update")
	b.ReportMetric(100*with/without, "%-of-direct")
}
