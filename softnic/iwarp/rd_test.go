package iwarp_test

import (
	"encoding/binary"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/iwarp/dgram"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

var rd = verbs.QPConfig{Type: verbs.RD}

// A counter is a word that a client adds to, over RD.
type counter struct {
	network
	client, server *end
	word           []byte
	add            verbs.SendWR
}

func withCounter(t *testing.T, test func(*counter)) {
	simulate(t, sim.Config{}, func(n network) {
		c := &counter{network: n, word: make([]byte, 8)}
		c.client, c.server = n.udpPair(rd)
		c.add = verbs.SendWR{Opcode: verbs.FetchAdd, RKey: c.server.Register(c.word, verbs.RemoteAtomic), Operand: 1}
		test(c)
	})
}

func (c *counter) value() int { return int(binary.NativeEndian.Uint64(c.word)) }

// increment adds one, and returns the first packet of that.
func (c *counter) increment() packet {
	var packets []packet
	c.intercept(func(p packet) bool {
		packets = append(packets, p)
		return true
	})
	c.client.Succeed(c.add)
	c.Sleep(10 * moment)
	c.Tap = nil
	return packets[0]
}

func TestIdleAssociationGoesOnOrIsOpenedAnew(t *testing.T) {
	withCounter(t, func(c *counter) {
		last := c.increment()
		for i, step := range []struct {
			idle time.Duration
			anew bool
		}{{0, false}, {time.Second, false}, {29 * time.Second, false}, {31 * time.Second, true}, {time.Second, false}, {10 * time.Minute, true}} {
			sent := c.Counters().Sent
			c.Sleep(step.idle)
			assert.Equal(t, sent, c.Counters().Sent, "an idle association sends nothing")
			next := c.increment()
			assert.Equal(t, step.anew, next.Flags&dgram.Opening != 0, "after %v", step.idle)
			assert.Equal(t, step.anew, next.ID != last.ID, "after %v", step.idle)
			assert.Equal(t, i+2, c.value())
			last = next
		}
		assert.Zero(t, c.client.QP.Counters().Retransmissions)
	})
}

func TestRestingPeerRemembersTheWriteBeforeItsImmediateData(t *testing.T) {
	simulate(t, sim.Config{}, func(n network) {
		a, b := n.udpPair(rd)
		wr := verbs.SendWR{Opcode: verbs.WriteWithImm, RKey: b.Register(make([]byte, 5), verbs.RemoteWrite), Buf: []byte("hello")}
		n.intercept(func(p packet) bool { return p.Kind != dgram.Reliable || p.Seq == 0 })
		a.Post(wr)
		n.Sleep(time.Second)
		n.Tap = nil
		b.PostRecv(0, nil)
		assert.Equal(t, b.Receipt(wr, 5), b.Next(b.RecvCQ))
	})
}

func TestDelayedCopyOfAnOpeningPacketIsNotCarriedOutAgain(t *testing.T) {
	for _, delay := range []time.Duration{0, time.Second, time.Minute, 170 * time.Second} {
		withCounter(t, func(c *counter) {
			opening := c.increment()
			require.NotZero(t, opening.Flags&dgram.Opening)
			c.Sleep(delay)
			c.deliver(opening)
			c.increment()
			c.deliver(opening)
			assert.Equal(t, 2, c.value(), "after %v", delay)
		})
	}
}

func TestCopyThatWaitedForAStoppedServerIsNotCarriedOutAgain(t *testing.T) {
	withCounter(t, func(c *counter) {
		opening := c.increment()
		c.Sleep(time.Second)
		c.deliverToStopped(c.server, opening)
		assert.EqualValues(t, 1, c.server.QP.Counters().Duplicates)
		assert.Equal(t, 1, c.value())
	})
}

func TestClientThatWasStoppedPastTheHorizonDoesNotRepeatItsRequest(t *testing.T) {
	withCounter(t, func(c *counter) {
		c.mute(c.server)
		c.client.Post(c.add)
		c.Sleep(moment)
		c.HostOf(c.client.Node).Pause(10 * time.Minute)
		c.Sleep(9 * time.Minute)
		c.Tap = nil
		c.Sleep(2 * time.Minute)
		c.client.Expect(c.client.SendCQ, verbs.RetryExceeded)
		assert.Equal(t, 1, c.value())
		c.increment()
		assert.Equal(t, 2, c.value())
	})
}

// restart closes an end's device, and returns a like end on a new one, at the same address.
func (n network) restart(e *end) *end {
	addr, num := e.Addr(), e.QP.Num()
	require.NoError(n.t, e.Close())
	next := n.udpNodeAt(n.HostOf(e.Node), addr.Port()).NewEnd(verbs.QPConfig{Type: verbs.RD, Num: num})
	next.To = e.To
	next.Ready()
	return next
}

func TestRestartedServerFailsOneRequestAndServesTheNext(t *testing.T) {
	simulate(t, sim.Config{}, func(n network) {
		client, server := n.udpPair(rd)
		client.Transfer(server, 8)
		server = n.restart(server)
		start := n.Now()
		assert.Equal(t, verbs.RemoteOperationError, client.Do(verbs.SendWR{}))
		assert.Less(t, n.Now()-start, moment)
		client.Transfer(server, 8)
	})
}

func TestRestartedClientIsServedAtOnce(t *testing.T) {
	withCounter(t, func(c *counter) {
		c.increment()
		c.client = c.restart(c.client)
		c.increment()
		assert.Equal(t, 2, c.value())
	})
}

func TestPeerThatDiesWithinAMessageGivesItsReceiveBack(t *testing.T) {
	simulate(t, sim.Config{}, func(n network) {
		dying, server := n.udpPair(rd)
		server.PostRecv(0, make([]byte, 2*sendPayload))
		packets := n.hold(dying, verbs.SendWR{Buf: make([]byte, 2*sendPayload)})
		require.NoError(t, dying.Close())
		n.deliver(packets[0])

		other := n.udpNode().NewEnd(rd)
		other.Ready()
		other.Succeed(verbs.SendWR{To: dying.To})
		server.Expect(server.RecvCQ, verbs.Success)
	})
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestIdlePeersCostLittleAndThenNothing(t *testing.T) {
	const peers = 4000
	simulate(t, sim.Config{}, func(n network) {
		hub, far := n.udpNode().NewEnd(rd), n.udpNode()
		hub.Ready()
		config := verbs.QPConfig{Type: verbs.RD, SendCQ: far.NewCQ(verbs.CQConfig{})}
		config.RecvCQ = config.SendCQ
		var addrs []*verbs.AH
		for range peers {
			addrs = append(addrs, far.NewEnd(config).Ready())
		}
		before := heap()
		for _, hub.To = range addrs {
			hub.Ping()
		}
		n.Sleep(time.Second)
		resting := (heap() - before) / peers
		n.Sleep(5 * time.Minute)
		purged := (heap() - before) / peers
		runtime.KeepAlive(addrs)
		t.Logf("both ends together hold %d bytes for a resting peer, and %d for a forgotten one", resting, purged)
		assert.Less(t, resting, 2000)
		assert.Less(t, purged, resting/8)
	})
}
