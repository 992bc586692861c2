package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func newNodes(config sim.Config, count int) (*sim.Network, []node) {
	config.ReceiveBuffer = 16 << 20
	n, nodes := sim.New(config), make([]node, count)
	for i := range nodes {
		nodes[i] = newNode(n)
	}
	return n, nodes
}

func TestAFatTreeHasPathsOfTwoFourAndSixCables(t *testing.T) {
	const frame = 10 * time.Microsecond // 1,250 bytes with all headers
	for _, pauseAbove := range []int{0, 1 << 20} {
		for to, cables := range map[int]time.Duration{1: 2, 2: 4, 15: 6} {
			n, nodes := newNodes(sim.Config{Delay: time.Millisecond, Rate: 1e9, Racks: sim.FatTree(4), PauseAbove: pauseAbove}, 16)
			delay, rate := n.Path(nodes[0].Host, nodes[to].Host)
			assert.Equal(t, (cables-1)*time.Millisecond, delay)
			assert.EqualValues(t, 1e9, rate)
			send(t, nodes[0], nodes[to], 1, 1184)
			nodes[to].Sleep(delay + cables*frame - 1)
			assert.Zero(t, n.Counters().Delivered)
			nodes[to].Sleep(1)
			assert.Equal(t, 1, n.Counters().Delivered)
		}
	}
}

func TestECMPKeepsAFlowOnOnePathAndSprayingDoesNot(t *testing.T) {
	// Two flows share two uplinks, and a queue builds only if they take the same.
	peak := func(seed uint64, spray bool) int {
		n, nodes := newNodes(sim.Config{Seed: seed, Racks: sim.Racks{Hosts: 2, Spines: 2, Spray: spray}}, 4)
		send(t, nodes[0], nodes[2], 100, 1400)
		send(t, nodes[1], nodes[3], 100, 1400)
		settle(nodes[2])
		return n.PeakQueue() / 1466
	}
	collisions := 0
	for seed := range uint64(40) {
		if hashed := peak(seed, false); hashed > 1 {
			assert.InDelta(t, 100, hashed, 1)
			collisions++
		}
		assert.Less(t, peak(seed, true), 50)
	}
	assert.InDelta(t, 20, collisions, 10)
}

func TestMarkingRisesBetweenItsThresholds(t *testing.T) {
	// The queue grows evenly to 200 frames, so a quarter of them pass below the ramp, half on it, and a quarter above.
	n, nodes := newNodes(sim.Config{MarkAbove: 50 * 1466, MarkAll: 150 * 1466, MarkChance: 0.5, SendBuffer: 1 << 20}, 3)
	send(t, nodes[0], nodes[2], 200, 1400)
	send(t, nodes[1], nodes[2], 200, 1400)
	settle(nodes[2])
	assert.InDelta(t, 200*0.25+100, n.Counters().Marked, 20)
}

func TestPausesLoseNothingAndKeepTheLinkBusy(t *testing.T) {
	const senders, each, threshold = 7, 100, 30_000
	n, nodes := newNodes(sim.Config{Queue: 10_000, PauseAbove: threshold, Racks: sim.FatTree(4)}, senders+1)
	for _, from := range nodes[1:] {
		send(t, from, nodes[0], each, 1184)
	}
	nodes[0].Sleep((senders*each + 50) * time.Microsecond) // a frame takes one
	assert.Equal(t, senders*each, n.Counters().Delivered)
	assert.NotZero(t, n.Counters().Pauses)
	assert.Less(t, n.PeakQueue(), 3*(threshold+10_000), "three cables lead to the port, and 5 µs of each is on its way")
}

func TestAPauseHoldsUpOtherFlowsOfItsClassAlone(t *testing.T) {
	for dscp, passes := range map[uint8]bool{0: false, 36: true} {
		n, nodes := newNodes(sim.Config{PauseAbove: 5000}, 3)
		from, slow, idle := nodes[0], nodes[1], nodes[2]
		slow.Interface(0).SetRate(1e7)
		send(t, from, slow, 50, 1400)
		_, err := from.Send([]udp.Run{{Addr: idle.Addr(), Data: make([]byte, 100), Segment: 100, DSCP: dscp}})
		require.NoError(t, err)
		idle.Sleep(time.Millisecond)
		assert.Equal(t, passes, len(idle.Receive()) == 1)
		idle.Sleep(time.Second)
		assert.Equal(t, 51, n.Counters().Delivered)
	}
}

func TestAPausedHostFindsItsSendBufferFull(t *testing.T) {
	_, nodes := newNodes(sim.Config{PauseAbove: 5000, SendBuffer: 20_000}, 2)
	nodes[1].Interface(0).SetRate(1e6)
	run := udp.Run{Addr: nodes[1].Addr(), Data: make([]byte, 40*1400), Segment: 1400}
	_, err := nodes[0].Send([]udp.Run{run})
	require.NoError(t, err)
	nodes[0].Sleep(time.Millisecond)
	_, err = nodes[0].Send([]udp.Run{run})
	assert.ErrorIs(t, err, udp.ErrBusy)
}
