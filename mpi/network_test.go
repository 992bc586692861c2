package mpi_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/iwarp/dgram"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// A network is a simulated one for ranks on a wire. It counts what crosses it, by the wire whose form that has.
type network struct {
	*sim.Network
	wire  mpi.Wire
	bytes map[mpi.Wire]uint64
}

func newNetwork(wire mpi.Wire, config sim.Config) *network {
	n, tap := &network{wire: wire, bytes: map[mpi.Wire]uint64{}}, config.Tap
	config.Tap = func(p sim.Packet) bool {
		_, err := new(dgram.Header).Parse(p.Data)
		n.bytes[either(err == nil, mpi.RoCE, mpi.IWARPUDP)] += uint64(len(p.Data))
		return tap == nil || tap(p)
	}
	n.Network = sim.New(config)
	return n
}

// requireCarried requires every byte that the ranks' NICs counted to have crossed in the form of the wire, and no other.
func (n *network) requireCarried(t *testing.T, worlds []*mpi.Comm) {
	t.Helper()
	var sent uint64
	for _, world := range worlds {
		require.Equal(t, n.wire, world.Wire())
		sent += world.Counters().BytesSent
	}
	n.bytes[mpi.IWARPTCP] = uint64(n.Counters().StreamBytes)
	for _, wire := range mpi.Wires() {
		require.Equal(t, either(wire == n.wire, 0, sent), n.bytes[wire], "bytes of %s on %s", wire, n.wire)
	}
}
