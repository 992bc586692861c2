// Package nictest opens devices and connects queue pairs for tests, on a simulated network or on loopback.
package nictest

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

// A Node is a device with a protection domain.
type Node struct {
	verbs.Device
	PD verbs.PD
	t  *testing.T
}

// Open returns a node that the caller must close.
func Open(t *testing.T, link udp.Link, h host.Host, config roce.Config) *Node {
	device, err := softnic.Open(roce.New(link, config), h)
	require.NoError(t, err)
	pd, err := device.AllocPD()
	require.NoError(t, err)
	return &Node{Device: device, PD: pd, t: t}
}

// Socket returns a link on loopback.
func Socket(t *testing.T) *udp.Socket {
	socket, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	require.NoError(t, err)
	return socket
}

// Loopback returns a node on a real socket, which closes with the test.
func Loopback(t *testing.T, link udp.Link) *Node {
	n := Open(t, link, host.System{Crowded: true}, roce.Config{})
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	return n
}

// Register returns the key of a new region.
func (n *Node) Register(buf []byte, access verbs.Access) verbs.RKey {
	mr, err := n.PD.RegisterMR(buf, access)
	require.NoError(n.t, err)
	return mr.RKey
}

// Inside runs f in the node's engine.
func (n *Node) Inside(f func(verbs.Engine)) {
	e := n.Enter()
	defer e.Leave()
	f(e)
}

// Serve answers requests to service 0 until the result is called.
func (n *Node) Serve(accept verbs.AcceptFunc) (stop func()) {
	listener, err := n.Listen(0, accept)
	require.NoError(n.t, err)
	return func() { require.NoError(n.t, listener.Close()) }
}

// Bytes returns n random bytes that follow from the seed.
func Bytes(seed uint64, n int) []byte {
	buf := make([]byte, n+7)
	random := rand.NewPCG(seed, uint64(n))
	for i := 0; i < n; i += 8 {
		binary.LittleEndian.PutUint64(buf[i:], random.Uint64())
	}
	return buf[:n:n]
}
