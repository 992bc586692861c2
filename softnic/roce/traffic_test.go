package roce_test

import (
	"bytes"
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
)

// boundarySizes are the lengths at which a message gains a packet, or nearly does.
func boundarySizes(config roce.Config) []int {
	payload := fullPayload
	if config.Disable&roce.FullPackets != 0 {
		payload = standardPayload
	}
	sizes := []int{0, 1, 2, 3, 4}
	for _, packets := range []int{1, 2, 3, 46} {
		for _, off := range []int{-wire.RETHLen - 1, -wire.RETHLen, -wire.RETHLen + 1, -1, 0, 1} {
			sizes = append(sizes, packets*payload+off)
		}
	}
	return sizes
}

// A stream is a mix of requests in one direction, and what must come of them.
type stream struct {
	t        *testing.T
	from, to *end
	recvs    verbs.RecvQueue
	requests []request
}

type request struct {
	verbs.SendWR
	remote []byte // the receive buffer or the region
	want   []byte // in both buffers, at the end
}

func (s *stream) add(opcode verbs.Opcode, flags verbs.SendFlags, size int) {
	const margin = 3
	id := uint64(len(s.requests))
	r := request{SendWR: verbs.SendWR{ID: id, Opcode: opcode, Flags: flags, Buf: make([]byte, size)}, want: nictest.Bytes(id, size)}
	memory := make([]byte, margin+size)
	r.remote = memory[margin:]
	if opcode != verbs.Send {
		r.RKey, r.RemoteAddr = s.to.Register(memory, readWrite), margin
	}
	if opcode == verbs.Read {
		copy(r.remote, r.want)
	} else {
		copy(r.Buf, r.want)
	}
	s.requests = append(s.requests, r)
}

func (s *stream) check(c verbs.Completion, r request, opcode verbs.Opcode, qp verbs.QP) {
	require.Equal(s.t, verbs.Completion{ID: r.ID, Len: len(r.want), QP: qp.Num(), Opcode: opcode}, c)
	require.True(s.t, bytes.Equal(r.want, r.Buf) && bytes.Equal(r.want, r.remote), "the bytes of %v %d", r.Opcode, r.ID)
}

func (s *stream) send(pause func()) {
	for _, r := range s.requests {
		pause()
		s.from.Post(r.SendWR)
	}
	for _, r := range s.requests {
		if r.Flags&verbs.Unsignalled == 0 {
			s.check(s.from.Next(s.from.SendCQ), r, r.Opcode, s.from.QP)
		}
	}
}

func (s *stream) receive(pause func()) {
	for _, r := range s.requests {
		if r.Opcode == verbs.Send {
			pause()
			require.NoError(s.t, s.recvs.PostRecv(verbs.RecvWR{ID: r.ID, Buf: r.remote}))
		}
	}
	placed := 0
	for i, r := range s.requests {
		if r.Opcode != verbs.Send {
			continue
		}
		s.check(s.to.Next(s.to.RecvCQ), r, verbs.Recv, s.to.QP)
		for _, earlier := range s.requests[placed:i] {
			require.True(s.t, bytes.Equal(earlier.want, earlier.remote), "SEND %d overtook %v %d", r.ID, earlier.Opcode, earlier.ID)
		}
		placed = i
	}
}

// exchange connects two nodes, runs a stream each way at once, and returns their counters.
func exchange(t *testing.T, net *network, config roce.Config, shared bool, fill func(*stream), pause func()) []verbs.Counters {
	streams := [2]*stream{{t: t}, {t: t}}
	for i, s := range streams {
		node := net.Node(config)
		var qp verbs.QPConfig
		if shared {
			var err error
			qp.SRQ, err = node.PD.CreateSRQ(verbs.SRQConfig{})
			require.NoError(t, err)
		}
		s.to = node.NewEnd(qp)
		if s.recvs, streams[1-i].from = s.to.QP, s.to; shared {
			s.recvs = qp.SRQ
		}
	}
	streams[0].from.Connect(streams[0].to)

	var work []func()
	for _, s := range streams {
		fill(s)
		s.add(verbs.Send, 0, 0) // its completions vouch for the unsignalled requests
		work = append(work, func() { s.send(pause) }, func() { s.receive(pause) })
	}
	net.Together(work...)

	net.Sleep(time.Second) // for late copies to do their harm
	var counters []verbs.Counters
	for _, s := range streams {
		var extra [1]verbs.Completion
		require.Zero(t, s.to.SendCQ.Poll(extra[:])+s.to.RecvCQ.Poll(extra[:]), "%+v", extra)
		require.Len(t, s.to.Events(), 1)
		for _, r := range s.requests {
			require.True(t, bytes.Equal(r.want, r.Buf), "the bytes of %v %d", r.Opcode, r.ID)
		}
		counters = append(counters, s.to.Counters())
	}
	return counters
}

func everySize(config roce.Config) func(*stream) {
	return func(s *stream) {
		for _, size := range boundarySizes(config) {
			for _, opcode := range []verbs.Opcode{verbs.Write, verbs.Read, verbs.Send} {
				s.add(opcode, 0, size)
			}
		}
	}
}

func TestEveryOperationAtEveryPacketBoundary(t *testing.T) {
	eachExtension(t, func(t *testing.T, config roce.Config) {
		simulate(t, func(net *network) {
			exchange(t, net, config, false, everySize(config), func() {})
			assert.Equal(t, net.Stats().Sent, net.Stats().Delivered)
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
			exchange(t, net, config, false, everySize(config), func() {})
			assert.True(t, seen[key{psn: 0xffffff}] && seen[key{psn: 0}])
			assert.Greater(t, net.Stats().TapDrops, 8)
		})
	})
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// storm runs random traffic on a network whose faults and sizes follow from the seed.
func storm(t *testing.T, seed uint64) (net *network, counters []verbs.Counters) {
	random := rand.New(rand.NewPCG(seed, 1))
	config := roce.Config{Disable: roce.Extensions(seed) & roce.AllExtensions}
	fabric := sim.Config{
		Seed: seed,
		Faults: sim.Faults{
			Loss: pick(random, 0, 0.01, 0.05, 0.2, 0.2), Duplicate: pick(random, 0, 0.1), Reorder: pick(random, 0, 0.02, 0.2),
			Corrupt: pick(random, 0, 0.03), Jitter: pick(random, 0, 20*time.Microsecond, time.Millisecond),
		},
		Queue: pick(random, 0, 8<<10), ReceiveBuffer: pick(random, 0, 0, 5<<10), SendBuffer: pick(random, 0, 4<<10),
		Segments: pick(random, 0, 0, 1), Delay: pick(random, 0, 0, 200*time.Microsecond),
	}
	sizes := boundarySizes(config)
	fill := func(s *stream) {
		for range 30 {
			s.add(pick(random, verbs.Send, verbs.Write, verbs.Read), pick(random, 0, verbs.Unsignalled, verbs.Unhurried), pick(random, sizes...))
		}
	}
	net = nictest.Simulate(t, fabric, func(net *network) {
		counters = exchange(t, net, config, seed&8 != 0, fill, func() {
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
			stats := net.Stats()
			note("loss", stats.Lost > 0)
			note("duplication", stats.Duplicated > 0)
			note("reordering", stats.Reordered > 0)
			note("a full switch queue", stats.QueueDrops > 0)
			note("a full receive buffer", stats.BufferDrops > 0)
			for _, c := range counters {
				note("a bad CRC", c.BadCRC > 0)
				note("a retransmission", c.Retransmissions > c.Probes)
				note("a probe", c.Probes > 0)
				note("an RNR", c.RNRsSent > 0)
				note("a duplicate request", c.Duplicates > 0)
				note("a gap", c.OutOfOrder > 0)
				assert.Zero(t, c.Malformed+c.Refused+c.SendErrors)
			}
		})
	}
	for what, did := range happened {
		assert.True(t, did, "no seed had %s", what)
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
