package wire

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	service    = 7174
	memorySize = 64 << 10
	// The first PSNs that the two ends expect. The server's is so late that a few packets wrap around.
	clientPSN = 0x123456
	serverPSN = 0xfffffe
)

var key = []byte("the secret of the testbed")

// toServer returns the PSN of the client's i'th request packet.
func toServer(i int) uint32 { return uint32(serverPSN+i) & psnMask }

// A node is a NIC with one queue pair and one memory region.
type node struct {
	verbs.Device
	host        *sim.Host
	qp          verbs.QP
	memory      []byte
	rkey        verbs.RKey
	completions []verbs.Completion
}

func newNode(t *testing.T, h *sim.Host, config roce.Config) *node {
	config.Key = key
	device, err := softnic.Open(roce.New(h.Listen(), config), h)
	require.NoError(t, err)
	n := &node{Device: device, host: h, memory: make([]byte, memorySize)}
	pd, err := n.AllocPD()
	require.NoError(t, err)
	cq, err := n.CreateCQ(verbs.CQConfig{Handler: func(_ verbs.Engine, c *verbs.Completion) {
		n.completions = append(n.completions, *c)
	}})
	require.NoError(t, err)
	n.qp, err = pd.CreateQP(verbs.QPConfig{SendCQ: cq, RecvCQ: cq})
	require.NoError(t, err)
	mr, err := pd.RegisterMR(n.memory, verbs.RemoteRead|verbs.RemoteWrite)
	require.NoError(t, err)
	n.rkey = mr.RKey
	return n
}

func (n *node) qpn() uint32 { return uint32(n.qp.Num()) }

// A setup describes a testbed. The zero value has every extension, and an MTU of 1500.
type setup struct {
	mtu                  int
	clientOff, serverOff roce.Extensions
}

var standard = setup{clientOff: roce.AllExtensions, serverOff: roce.AllExtensions}

// A testbed is a client and a listening server on a tapped network.
type testbed struct {
	capture
	client, server *node
}

// run calls test on the client's host.
func (s setup) run(t *testing.T, test func(*testbed)) {
	b := &testbed{capture: capture{t: t}}
	network := sim.New(sim.Config{MTU: s.mtu, Tap: b.tap})
	b.client = newNode(t, network.NewHost(), roce.Config{Disable: s.clientOff, FirstPSN: clientPSN})
	b.server = newNode(t, network.NewHost(), roce.Config{Disable: s.serverOff, FirstPSN: serverPSN})
	_, err := b.server.Listen(service, func(verbs.Engine, verbs.ConnRequest) (verbs.QP, []byte, error) {
		return b.server.qp, []byte("welcome"), nil
	})
	require.NoError(t, err)
	b.client.host.Go(func() {
		test(b)
		for _, n := range []*node{b.client, b.server} {
			n.host.Go(func() { assert.NoError(t, n.Close()) })
		}
	})
	require.NoError(t, network.Run())
}

// connected is run, after the handshake.
func (s setup) connected(t *testing.T, test func(*testbed)) {
	s.run(t, func(b *testbed) {
		b.connect()
		test(b)
	})
}

// settle lets the NICs finish, and returns what they have sent since the last call.
func (b *testbed) settle() trace {
	b.client.host.Sleep(50 * time.Millisecond)
	return b.take()
}

func (b *testbed) dial(service uint16) error {
	_, err := b.client.qp.Connect(b.t.Context(), b.server.Addr(), verbs.ConnParams{Service: service, PrivateData: []byte("hello")})
	return err
}

func (b *testbed) connect() trace {
	require.NoError(b.t, b.dial(service))
	return b.settle()
}

// post gives the client a request, which names the server's region, and returns what each side then sends.
func (b *testbed) post(wr verbs.SendWR) (requests, responses trace) {
	wr.RKey = b.server.rkey
	require.NoError(b.t, b.client.qp.PostSend(wr))
	packets := b.settle()
	return packets.from(b.client.Addr()), packets.from(b.server.Addr())
}

// offer posts a receive for the whole of a node's memory.
func (b *testbed) offer(n *node) {
	require.NoError(b.t, n.qp.PostRecv(verbs.RecvWR{Buf: n.memory}))
}

// noise returns bytes in which any misplacement shows.
func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}
