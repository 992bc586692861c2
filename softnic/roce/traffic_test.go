package roce_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

// boundarySizes are those of the packets that a configuration makes, and of a message longer than one run of them.
func boundarySizes(config roce.Config) []int {
	payload := fullPayload
	if config.Disable&roce.FullPackets != 0 {
		payload = standardPayload
	}
	return append(verbstest.BoundarySizes(payload), 46*payload-wire.RETHLen, 46*payload+1)
}

// exchange connects two nodes, runs a stream each way at once, and returns their counters.
func exchange(t *testing.T, net *network, config roce.Config, shared bool, fill func(*verbstest.Stream), pause func(uint64)) []verbs.Counters {
	var ends [2]*end
	for i := range ends {
		node := net.Node(config)
		var qp verbs.QPConfig
		if shared {
			qp.SRQ = node.NewSRQ(verbs.SRQConfig{})
		}
		ends[i] = node.NewEnd(qp)
	}
	ends[0].Connect(ends[1])

	var streams [2]*verbstest.Stream
	for i := range streams {
		streams[i] = verbstest.NewStream(ends[i], ends[1-i], 2*slices.Max(boundarySizes(config)))
		fill(streams[i])
	}
	verbstest.Exchange(net, pause, streams[:]...)

	net.Sleep(time.Second) // for late copies to do their harm
	for i, s := range streams {
		s.Check()
		require.Len(t, ends[i].Events(), 1)
	}
	return []verbs.Counters{ends[0].Counters(), ends[1].Counters()}
}

func everySize(config roce.Config) func(*verbstest.Stream) {
	return func(s *verbstest.Stream) { s.AddEach(boundarySizes(config), 0) }
}

func TestEveryOperationAtEveryPacketBoundary(t *testing.T) {
	eachExtension(t, func(t *testing.T, config roce.Config) {
		simulate(t, func(net *network) {
			exchange(t, net, config, false, everySize(config), nil)
			assert.Equal(t, net.Counters().Sent, net.Counters().Delivered)
		})
	})
}

func TestV1LossAcrossTheWrapOfThePSN(t *testing.T) {
	eachExtension(t, func(t *testing.T, config roce.Config) {
		config.FirstPSN = 0xfffff0
		simulate(t, func(net *network) {
			// The first packet and the first acknowledgement with each number near the wrap are lost.
			type key struct {
				psn uint32
				ack bool
			}
			seen := map[key]bool{}
			net.Tap = func(p sim.Packet) bool {
				packet := decode(t, p.Data)
				k := key{packet.PSN, packet.Opcode == wire.Acknowledge}
				pass := seen[k] || (k.psn+4)&0xffffff >= 8
				seen[k] = true
				return pass
			}
			exchange(t, net, config, false, everySize(config), nil)
			assert.True(t, seen[key{psn: 0xffffff}] && seen[key{psn: 0}])
			assert.Greater(t, net.Counters().TapDrops, 8)
		})
	})
}

// storm runs random traffic on a network whose faults and sizes follow from the seed.
func storm(t *testing.T, seed uint64) (net *network, counters []verbs.Counters) {
	random := rand.New(rand.NewPCG(seed, 1))
	config := roce.Config{Disable: roce.Extensions(seed) & roce.AllExtensions}
	fabric := sim.Config{
		Seed: seed,
		Faults: sim.Faults{
			Loss:      verbstest.Pick(random, 0, 0.01, 0.05, 0.2, 0.2),
			Duplicate: verbstest.Pick(random, 0, 0.1),
			Reorder:   verbstest.Pick(random, 0, 0.02, 0.2),
			Corrupt:   verbstest.Pick(random, 0, 0.03),
			Mark:      verbstest.Pick(random, 0, 0, 0.1),
			Jitter:    verbstest.Pick(random, 0, 20*time.Microsecond, time.Millisecond),
		},
		Queue:         verbstest.Pick(random, 0, 8<<10),
		ReceiveBuffer: verbstest.Pick(random, 0, 0, 5<<10),
		SendBuffer:    verbstest.Pick(random, 0, 4<<10),
		Segments:      verbstest.Pick(random, 0, 0, 1),
		Delay:         verbstest.Pick(random, 0, 0, 200*time.Microsecond),
	}
	fill := func(s *verbstest.Stream) { s.AddRandom(random, 50, boundarySizes(config)) }
	net = nictest.Simulate(t, fabric, func(net *network) {
		counters = exchange(t, net, config, seed&8 != 0, fill, func(uint64) {
			if random.IntN(6) == 0 {
				net.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
			}
		})
	})
	return net, counters
}

func TestEveryRequestCompletesOnceAndInOrderUnderFaults(t *testing.T) {
	happened := map[string]bool{}
	note := func(what string, did bool) { happened[what] = happened[what] || did }
	for seed := range testenv.Seeds(64, 1000) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			net, counters := storm(t, seed)
			fabric := net.Counters()
			note("loss", fabric.Lost > 0)
			note("duplication", fabric.Duplicated > 0)
			note("reordering", fabric.Reordered > 0)
			note("a full switch queue", fabric.QueueDrops > 0)
			note("a full receive buffer", fabric.BufferDrops > 0)
			for _, c := range counters {
				note("a bad CRC", c.BadCRC > 0)
				note("a retransmission", c.Retransmissions > c.Probes)
				note("a probe", c.Probes > 0)
				note("an RNR", c.RNRsSent > 0)
				note("a duplicate request", c.Duplicates > 0)
				note("a CNP", c.CNPsReceived > 0)
				note("a gap", c.OutOfOrder > 0)
				assert.Zero(t, c.Malformed+c.Refused+c.SendErrors)
			}
		})
	}
	for what, did := range happened {
		assert.True(t, did || testing.Short(), "no seed had %s", what)
	}
}

func TestOneSeedGivesOneTrace(t *testing.T) {
	var traces []uint64
	for _, seed := range []uint64{1, 1, 8, 8} {
		net, _ := storm(t, seed)
		traces = append(traces, net.Trace())
	}
	assert.Len(t, slices.Compact(traces), 2)
}
