package sim_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp/sim"
)

var group = netip.MustParseAddrPort("239.255.0.1:4791")

func TestEachMemberDrawsItsOwnFaults(t *testing.T) {
	n, a, b := pair(sim.Config{Faults: sim.Faults{Loss: 0.2}})
	require.NoError(t, a.Join(group))
	require.NoError(t, b.Join(group))
	sendAt(t, a, group, 200, 8)
	near, far := numbers(settle(a)), numbers(settle(b))
	assert.NotEqual(t, near, far)
	delivered := len(near) + len(far)
	assert.InDelta(t, 320, delivered, 40)
	assert.Equal(t, sim.Counters{Sent: 200, Copied: 200, Delivered: delivered, Lost: 400 - delivered}, n.Counters())
}

func TestGroupDropsForMembersThatAreCutOffOrGone(t *testing.T) {
	n, a, b := pair(sim.Config{})
	c := newNode(n)
	require.NoError(t, b.Join(group))
	require.NoError(t, c.Join(group))
	n.Partition(a.Host, b.Host)
	sendAt(t, a, group, 1, 8)
	require.NoError(t, c.Leave(group)) // with the datagram in flight
	require.NoError(t, b.Close())
	sendAt(t, a, group, 1, 8)
	assert.Empty(t, settle(c))
	assert.Equal(t, sim.Counters{Sent: 2, Copied: 1, PartitionDrops: 1, AddressDrops: 2}, n.Counters())
}
