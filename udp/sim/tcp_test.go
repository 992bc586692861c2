package sim_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/udp/tcp"
)

// A tcpNode is a host with a TCP link and one connection. Package tcp tests what it shares with a real one.
type tcpNode struct {
	*sim.Host
	tcp.Conn
	link tcp.Link
}

func tcpPair(config sim.Config) (n *sim.Network, a, b *tcpNode) {
	n = sim.New(config)
	open := func() *tcpNode {
		h := n.NewHost()
		return &tcpNode{Host: h, link: h.ListenTCP(0)}
	}
	return n, open(), open()
}

func connectedPair(t *testing.T, config sim.Config) (n *sim.Network, a, b *tcpNode) {
	n, a, b = tcpPair(config)
	a.dial(t, b.link.Addr())
	a.Sleep(time.Second)
	var err error
	b.Conn, err = b.link.Accept(1)
	require.NoError(t, err)
	return n, a, b
}

func (e *tcpNode) dial(t *testing.T, to netip.AddrPort) {
	var err error
	e.Conn, err = e.link.Dial(to, 1)
	require.NoError(t, err)
}

func (e *tcpNode) await(t *testing.T) {
	alarm := newAlarm(t, e.Host)
	defer alarm.Close()
	alarm.Sleep(e.link.FDs())
}

func (e *tcpNode) write(t *testing.T, data []byte) {
	for {
		n, err := e.Write(data)
		if data = data[n:]; !errors.Is(err, tcp.ErrBusy) {
			require.NoError(t, err)
			return
		}
		e.await(t)
	}
}

// read waits until the connection is ready, and reads once.
func (e *tcpNode) read(t *testing.T) ([]byte, error) {
	e.await(t)
	data := make([]byte, 1<<16)
	n, err := e.Read(data)
	return data[:n], err
}

// transfer sends size bytes from a to b, and returns the size of each read.
func transfer(t *testing.T, n *sim.Network, a, b *tcpNode, size int) (reads []int) {
	sent, got := make([]byte, size), []byte{}
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	a.Go(func() { a.write(t, sent) })
	b.Go(func() {
		for len(got) < size {
			data, err := b.read(t)
			require.NoError(t, err)
			got, reads = append(got, data...), append(reads, len(data))
		}
	})
	require.NoError(t, n.Run())
	require.True(t, bytes.Equal(sent, got))
	return reads
}

func TestAStreamTakesTheDelayAndTheRate(t *testing.T) {
	n, a, b := connectedPair(t, sim.Config{Delay: 100 * time.Microsecond, Rate: 1e9})
	start := n.Now()
	transfer(t, n, a, b, 1)
	assert.InEpsilon(t, 100*time.Microsecond, n.Now()-start, 0.1)
	start = n.Now()
	transfer(t, n, a, b, 2e6)
	assert.InEpsilon(t, 17*time.Millisecond, n.Now()-start, 0.05, "16 ms, and the headers")
}

func TestAStreamPassesSmallBuffersAndIgnoresFaults(t *testing.T) {
	n, a, b := connectedPair(t, sim.Config{SendBuffer: 100, ReceiveBuffer: 7, Faults: sim.Faults{Loss: 1, Corrupt: 1}})
	for _, size := range transfer(t, n, a, b, 1000) {
		require.LessOrEqual(t, size, 7)
	}
	assert.Equal(t, sim.Counters{StreamBytes: 1000}, n.Counters())
}

func TestTheSeedDecidesWhereAStreamIsCut(t *testing.T) {
	run := func(seed uint64) (reads []int, trace uint64) {
		n, a, b := connectedPair(t, sim.Config{Seed: seed})
		for range 50 {
			reads = append(reads, transfer(t, n, a, b, 20)...)
		}
		return reads, n.Trace()
	}
	reads, trace := run(1)
	assert.Greater(t, len(reads), 55, "a sleeper sees even short messages cut")
	sameReads, sameTrace := run(1)
	assert.Equal(t, reads, sameReads)
	assert.Equal(t, trace, sameTrace)
	otherReads, otherTrace := run(2)
	assert.NotEqual(t, reads, otherReads)
	assert.NotEqual(t, trace, otherTrace)
}

func TestAPartitionStallsAStreamUntilItHeals(t *testing.T) {
	n, a, b := connectedPair(t, sim.Config{})
	require.NoError(t, a.SetPatience(2*time.Second))
	n.Partition(a.Host, b.Host)
	a.write(t, []byte("late"))
	require.NoError(t, a.CloseWrite())
	a.Sleep(time.Second)
	assert.Empty(t, b.link.Poll())

	n.Heal(a.Host, b.Host)
	a.Sleep(time.Minute)
	assert.Empty(t, a.link.Poll())
	data, err := io.ReadAll(b)
	assert.NoError(t, err)
	assert.Equal(t, "late", string(data))
}

func TestAPartitionOutlastsPatience(t *testing.T) {
	n, a, b := connectedPair(t, sim.Config{})
	require.NoError(t, a.SetPatience(time.Second))
	n.Partition(a.Host, b.Host)
	a.Sleep(time.Minute) // silence alone does no harm
	start := n.Now()
	a.write(t, []byte("lost"))
	_, err := a.read(t)
	assert.ErrorIs(t, err, syscall.ETIMEDOUT)
	assert.InEpsilon(t, time.Second, n.Now()-start, 0.001)

	n.Heal(a.Host, b.Host)
	a.Sleep(time.Second)
	assert.Empty(t, b.link.Poll(), "the peer learns only when it sends")
	b.write(t, []byte("anyone?"))
	_, err = b.read(t)
	assert.ErrorIs(t, err, syscall.ECONNRESET)
}

func TestDiallingNobodyOutlastsPatience(t *testing.T) {
	n, a, b := tcpPair(sim.Config{})
	n.Partition(a.Host, b.Host)
	for _, to := range []netip.AddrPort{b.link.Addr(), netip.AddrPortFrom(b.link.Addr().Addr().Next(), 1)} {
		a.dial(t, to)
		require.NoError(t, a.SetPatience(time.Second))
		_, err := a.Write([]byte("x"))
		assert.Equal(t, tcp.ErrBusy, err)
		assert.Equal(t, tcp.ErrBusy, a.CloseWrite())
		_, err = a.read(t)
		assert.ErrorIs(t, err, syscall.ETIMEDOUT)
		require.NoError(t, a.Close())
	}
}

func TestAPausedHostStillAnswersAndAcknowledges(t *testing.T) {
	_, a, b := tcpPair(sim.Config{})
	b.Pause(time.Minute)
	a.dial(t, b.link.Addr())
	require.NoError(t, a.SetPatience(time.Second))
	a.write(t, []byte("x"))
	a.Sleep(10 * time.Second)
	assert.Empty(t, a.link.Poll())
}

func TestTCPHasItsOwnPorts(t *testing.T) {
	n := sim.New(sim.Config{})
	h := n.NewHost()
	assert.Equal(t, h.ListenAt(7).Addr(), h.ListenTCP(7).Addr())
	require.NoError(t, n.Run())
	h.ListenTCP(7)
	assert.ErrorContains(t, n.Run(), "already in use")
}
