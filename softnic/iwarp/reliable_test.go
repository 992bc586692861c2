package iwarp_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/iwarp/dgram"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

// overUDP runs a test on a pair of each type.
func overUDP(t *testing.T, config sim.Config, kinds []verbs.QPType, test func(n network, a, b *end)) {
	for _, kind := range kinds {
		t.Run(kind.String(), func(t *testing.T) {
			simulate(t, config, func(n network) {
				a, b := n.udpPair(verbs.QPConfig{Type: kind})
				test(n, a, b)
			})
		})
	}
}

var reliableTypes = []verbs.QPType{verbs.RC, verbs.RD}

// onEachWire runs a test on an RC connection over UDP, and on one over TCP.
func onEachWire(t *testing.T, test func(n network, a, b *end)) {
	overUDP(t, sim.Config{}, []verbs.QPType{verbs.RC}, test)
	t.Run("TCP", func(t *testing.T) {
		simulate(t, sim.Config{}, func(n network) {
			a, b := verbstest.Pair(n.tcpNode(iwarp.TCPConfig{}), n.tcpNode(iwarp.TCPConfig{}))
			test(n, a, b)
		})
	})
}

func TestEveryOpcodeWhereAMessageGainsASegment(t *testing.T) {
	const tcpSegment = 16<<10 - 6
	sizes := verbstest.BoundarySizes(tcpSegment - 14)
	for _, payload := range []int{sendPayload, writePayload} {
		sizes = append(sizes, payload, payload+1, 2*payload, 2*payload+1)
	}
	onEachWire(t, func(n network, a, b *end) {
		stream := verbstest.NewStream(a, b, 3*tcpSegment)
		stream.AddEach(sizes, 0)
		verbstest.Exchange(n, nil, stream)
	})
}

func TestRegionMayCloseWhileOnlyTheAcknowledgementOfItsAnswerIsMissing(t *testing.T) {
	overUDP(t, sim.Config{}, reliableTypes, func(n network, a, b *end) {
		want, got := verbstest.Bytes(1, 3*writePayload), make([]byte, 3*writePayload)
		mr, reader, voids := b.NewMR(want, verbs.RemoteRead), a.Addr(), 0
		n.intercept(func(p packet) bool { return p.from != reader || p.Kind != dgram.Ack })
		a.Succeed(verbs.SendWR{Opcode: verbs.Read, RKey: mr.RKey(), Buf: got})
		n.Sleep(moment)
		require.NoError(n.t, mr.Close())
		n.intercept(func(p packet) bool {
			if p.Flags&dgram.Void != 0 {
				voids++
			}
			return true
		})
		n.Sleep(time.Minute)
		assert.Positive(n.t, voids)
		assert.True(n.t, bytes.Equal(want, got))
		a.Transfer(b, 8)
		b.Transfer(a, 8)
	})
}

func TestRegionThatClosesBeforeItsAnswerArrivesFailsTheRead(t *testing.T) {
	overUDP(t, sim.Config{}, reliableTypes, func(n network, a, b *end) {
		mr, got := b.NewMR([]byte("secret"), verbs.RemoteRead), make([]byte, 6)
		n.mute(b)
		a.Post(verbs.SendWR{Opcode: verbs.Read, RKey: mr.RKey(), Buf: got})
		n.Sleep(moment)
		require.NoError(n.t, mr.Close())
		n.Tap = nil
		a.Expect(a.SendCQ, verbs.RemoteAccessError)
		assert.Equal(n.t, make([]byte, 6), got)
	})
}

// Each side owes the other a long answer, which the other no longer takes.
func TestBothSidesRefuseAtOnce(t *testing.T) {
	const size = 4 << 20
	onEachWire(t, func(n network, a, b *end) {
		start := n.Now()
		for _, e := range [][2]*end{{a, b}, {b, a}} {
			e[0].Post(
				verbs.SendWR{Opcode: verbs.Read, RKey: e[1].Register(make([]byte, size), verbs.RemoteRead), Buf: make([]byte, size)},
				verbs.SendWR{Opcode: verbs.Read, Buf: make([]byte, 1)},
			)
		}
		for _, e := range []*end{a, b} {
			assert.ErrorIs(n.t, e.Event(verbs.Failed).Err, verbs.RemoteAccessError)
			e.Next(e.SendCQ)
			assert.NotEqual(n.t, verbs.Success, e.Next(e.SendCQ).Status)
		}
		assert.Less(n.t, n.Now()-start, 5*time.Second)
	})
}

func TestLostTerminateIsSentAgain(t *testing.T) {
	overUDP(t, sim.Config{}, reliableTypes, func(n network, a, b *end) {
		n.mute(b)
		a.Post(verbs.SendWR{Opcode: verbs.Write, Buf: make([]byte, 1)})
		n.Sleep(time.Second)
		n.Tap = nil
		a.Expect(a.SendCQ, verbs.RemoteAccessError)
	})
}

func TestCongestionMarksSlowTheSender(t *testing.T) {
	const size = 8 << 20
	overUDP(t, sim.Config{Delay: 50 * time.Microsecond}, []verbs.QPType{verbs.RC, verbs.RD, verbs.UD}, func(n network, a, b *end) {
		timed := func() time.Duration {
			start := n.Now()
			b.PostRecv(0, make([]byte, size))
			n.Together(func() { b.Expect(b.RecvCQ, verbs.Success) }, func() { a.Succeed(verbs.SendWR{Buf: make([]byte, size)}) })
			return n.Now() - start
		}
		unmarked := timed()
		assert.Zero(n.t, b.QP.Counters().CNPsSent)
		n.SetFaults(sim.Faults{Mark: 0.05})
		assert.Greater(n.t, timed(), unmarked*3/2)
		n.Sleep(moment)
		sender, receiver := a.QP.Counters(), b.QP.Counters()
		assert.Positive(n.t, sender.CNPsReceived)
		assert.Equal(n.t, receiver.CNPsSent, sender.CNPsReceived)
		assert.GreaterOrEqual(n.t, receiver.Marked, receiver.CNPsSent)
		assert.Equal(n.t, sender.Probes, sender.Retransmissions, "a mark is no loss")
	})
}

// cutAnswer posts a READ, and lets only the first packet of its answer through. That one acknowledges the request.
func (n network) cutAnswer(reader, owner *end) {
	const size = 3 * writePayload
	from, passed := owner.Addr(), 0
	n.intercept(func(p packet) bool {
		if p.from == from {
			passed++
		}
		return p.from != from || passed == 1
	})
	reader.Post(verbs.SendWR{Opcode: verbs.Read, RKey: owner.Register(make([]byte, size), verbs.RemoteRead), Buf: make([]byte, size)})
}

func TestReadFailsWhenItsPeerFallsSilentWithinTheAnswer(t *testing.T) {
	overUDP(t, sim.Config{}, reliableTypes, func(n network, a, b *end) {
		n.Sleep(moment)
		n.cutAnswer(a, b)
		n.Sleep(39 * time.Second)
		a.ExpectNone(a.SendCQ)
		n.Sleep(7 * time.Second)
		var got [1]verbs.Completion
		require.Equal(n.t, 1, a.SendCQ.Poll(got[:]))
		assert.Equal(n.t, verbs.RetryExceeded, got[0].Status)
	})
}

func TestReadOutlastsAShorterSilenceWithinTheAnswer(t *testing.T) {
	overUDP(t, sim.Config{}, reliableTypes, func(n network, a, b *end) {
		n.Sleep(moment)
		for range 2 {
			n.cutAnswer(a, b)
			n.Sleep(30 * time.Second)
			n.Tap = nil
			a.Expect(a.SendCQ, verbs.Success)
		}
		n.Sleep(time.Second)
		sent := n.Counters().Sent
		n.Sleep(time.Minute)
		assert.Equal(n.t, sent, n.Counters().Sent)
		a.Transfer(b, 8)
	})
}
