package outsider

import (
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/host"
)

func eachWire(t *testing.T, f func(*testing.T, mpi.Wire)) {
	for _, wire := range mpi.Wires() {
		t.Run(wire.String(), func(t *testing.T) { f(t, wire) })
	}
}

// The impostor comes before rank 1 has connected, and knows all but the secret.
func TestImpostorCannotTakeARanksPlace(t *testing.T) {
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		tried := make(chan struct{})
		mpitest.Run(t, 2, func(world *mpi.Comm) error {
			if world.Rank() == 1 {
				<-tried
				return mpi.SendValue(world, "genuine", 0, 0)
			}
			for _, key := range [][]byte{nil, []byte("a guess")} {
				job := mpi.Job{Rank: 1, Size: 2, Key: key, Host: host.System{Crowded: true}}
				job.Resolve = func(int) (netip.AddrPort, error) { return world.Addr(), nil }
				impostor, err := mpi.Init(t.Context(), mpi.WithWire(wire), mpi.WithJob(job.OnSockets(world.Addr().Addr())))
				require.NoError(t, err)
				assert.ErrorContains(t, mpi.Ssend(impostor, []byte("forged"), 0, 0), "different keys")
				_ = impostor.Close() // which may repeat that
			}
			close(tried)
			got, _, err := mpi.RecvValue[string](world, mpi.AnySource, mpi.AnyTag)
			assert.Equal(t, "genuine", got)
			assert.GreaterOrEqual(t, world.Counters().Refused, uint64(2))
			return err
		}, mpi.WithWire(wire))
	})
}

// Past the handshake a rank is known by its address and port. To share those would open its peers' memory to any user of its host.
func TestNobodyCanShareARanksPort(t *testing.T) {
	sharing := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) {
			for _, option := range []int{unix.SO_REUSEADDR, unix.SO_REUSEPORT} {
				assert.NoError(t, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, option, 1))
			}
		})
	}}
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		mpitest.Run(t, 1, func(world *mpi.Comm) (err error) {
			if wire == mpi.IWARPTCP {
				_, err = sharing.Listen(t.Context(), "tcp", world.Addr().String())
			} else {
				_, err = sharing.ListenPacket(t.Context(), "udp", world.Addr().String())
			}
			assert.ErrorIs(t, err, syscall.EADDRINUSE)
			return nil
		}, mpi.WithWire(wire))
	})
}
