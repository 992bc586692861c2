package job

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// solve runs cg on a grid whose planes take many packets each.
func (n *testnet) solve() { requireSolved(n.t, n.run(built(n.t, "cg"), "-grid=32")) }

// reduce sums vectors that are large enough for a rendezvous.
func (n *testnet) reduce() {
	assert.Equal(n.t, "correct: true\n", n.run(scenario(n.t, "reduce", count(mebibyte))...))
}

func TestJobsAcrossHosts(t *testing.T) {
	n := newTestnet(t, 3)
	n.solve()
	n.reduce()
}

func TestJobsAcrossHostsWithoutOffloadN4(t *testing.T) {
	n := newTestnet(t, 2, "ethtool")
	n.turnOff("tx-udp-segmentation", "gso", "gro", "tx")
	n.solve()
	n.reduce()
}

func TestCGAcrossHostsUnderLoss(t *testing.T) {
	n := newTestnet(t, 2, "ethtool", "nft")
	n.lose(1)
	n.solve()
	n.requireLoss()
}

func TestRanksLeaveRightAfterAReduceAcrossHostsL8(t *testing.T) {
	n := newTestnet(t, 3, "ethtool", "nft")
	n.lose(10)
	n.reduce()
	n.requireLoss()
}
