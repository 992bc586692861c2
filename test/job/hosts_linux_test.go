package job

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

// across returns a job with two ranks on each host.
func across(t *testing.T, n *testnet.Network, wire mpi.Wire, args ...string) *proc.Command {
	flags := append(n.HostFlags(t), wireFlag(wire))
	return newJob(t, 2*len(n.Hosts), append(flags, args...)...)
}

// solve runs cg on a grid whose planes take many packets each.
func solve(t *testing.T, n *testnet.Network, wires ...mpi.Wire) {
	for _, wire := range wires {
		requireSolved(t, across(t, n, wire, programs.Path(t, "cg"), "-grid=32").Output())
	}
}

// reduce sums vectors that are large enough for a rendezvous.
func reduce(t *testing.T, n *testnet.Network, wires ...mpi.Wire) {
	for _, wire := range wires {
		assert.Equal(t, reducedOn(wire), across(t, n, wire, scenario(t, "wire", count(mebibyte))...).Output())
	}
}

var datagramWires = []mpi.Wire{mpi.RoCE, mpi.IWARPUDP}

func TestJobsAcrossHosts(t *testing.T) {
	n := testnet.New(t, 3)
	solve(t, n, mpi.Wires()...)
	reduce(t, n, mpi.Wires()...)
}

func TestJobsAcrossHostsWithoutOffloadN4(t *testing.T) {
	n := testnet.New(t, 2, "ethtool")
	n.TurnOff(t, "tx-udp-segmentation", "gso", "gro", "tx")
	solve(t, n, mpi.Wires()...)
	reduce(t, n, mpi.Wires()...)
}

func TestCGAcrossHostsUnderLoss(t *testing.T) {
	n := testnet.New(t, 2, "ethtool", "nft")
	n.Lose(t, 1)
	solve(t, n, datagramWires...)
}

func TestRanksLeaveRightAfterAReduceAcrossHostsL8(t *testing.T) {
	n := testnet.New(t, 3, "ethtool", "nft")
	n.Lose(t, 10)
	reduce(t, n, datagramWires...)
}

func TestOnlyTCPRunsWhereUDPIsBlocked(t *testing.T) {
	n := testnet.New(t, 2, "ethtool", "nft")
	n.Drop(t, "meta l4proto udp")
	solve(t, n, mpi.IWARPTCP)
	reduce(t, n, mpi.IWARPTCP)
	for _, wire := range datagramWires {
		o := across(t, n, wire, scenario(t, "barriers", "-patience=1s")...).Run()
		assert.Equal(t, 1, o.Status, wire)
		assert.Contains(t, o.Stderr, "no answer", wire)
	}
}
