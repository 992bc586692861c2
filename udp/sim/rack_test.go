package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/udp/sim"
)

// twoRacks has two hosts in each.
func twoRacks(config sim.Config) (n *sim.Network, nodes [4]node) {
	config.Racks.Hosts = 2
	n = sim.New(config)
	for i := range nodes {
		nodes[i] = newNode(n)
	}
	return n, nodes
}

func TestHostsFillRacksInOrder(t *testing.T) {
	_, nodes := twoRacks(sim.Config{})
	for i, h := range nodes {
		assert.Equal(t, i/2, h.Rack())
	}
	_, _, b := pair(sim.Config{})
	assert.Zero(t, b.Rack())
}

func TestOnlyTrafficBetweenRacksCrossesTheUplinks(t *testing.T) {
	const (
		frame  = 10 * time.Microsecond // 1,250 bytes with all headers
		within = time.Millisecond + 2*frame
	)
	for to, want := range map[int]time.Duration{1: within, 2: within + 2*(3*time.Millisecond+10*frame)} {
		n, nodes := twoRacks(sim.Config{Delay: time.Millisecond, Rate: 1e9, Racks: sim.Racks{Rate: 1e8, Delay: 3 * time.Millisecond}})
		send(t, nodes[0], nodes[to], 1, 1184)
		nodes[to].Sleep(want - 1)
		assert.Zero(t, n.Counters().Delivered)
		nodes[to].Sleep(1)
		assert.Equal(t, 1, n.Counters().Delivered)
	}
}

func TestARackSharesItsUplinkEachWay(t *testing.T) {
	n, nodes := twoRacks(sim.Config{Racks: sim.Racks{Queue: 10_000}})
	send(t, nodes[0], nodes[2], 50, 1400)
	send(t, nodes[3], nodes[1], 50, 1400)
	assert.Len(t, append(settle(nodes[2]), settle(nodes[1])...), 100, "the directions are apart")

	send(t, nodes[0], nodes[2], 50, 1400)
	send(t, nodes[1], nodes[3], 50, 1400)
	got := len(settle(nodes[2])) + len(settle(nodes[3]))
	assert.InDelta(t, 50+10_000/1466, got, 2)
	assert.Equal(t, 100-got, n.Counters().QueueDrops)
}

func TestAStreamBetweenRacksTakesTheUplinksRate(t *testing.T) {
	n, a, b := connectedPair(t, sim.Config{Racks: sim.Racks{Hosts: 1, Rate: 1e9}})
	start := n.Now()
	transfer(t, n, a, b, 2e6)
	assert.InEpsilon(t, 17*time.Millisecond, n.Now()-start, 0.05, "16 ms, and the headers")
}

func TestRacksMustNotBeNegative(t *testing.T) {
	err := sim.New(sim.Config{Racks: sim.Racks{Hosts: -1, Rate: -1, Delay: -1, Queue: -1}}).Run()
	for _, field := range []string{"Hosts", "Rate", "Delay", "Queue"} {
		assert.ErrorContains(t, err, "Racks."+field)
	}
}
