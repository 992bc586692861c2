package roce_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func TestConnectionSurvivesTheLossOfEachMessage(t *testing.T) {
	for _, lost := range []mad.Attribute{mad.REQ, mad.REP, mad.RTU, mad.DREQ, mad.DREP} {
		simulate(t, func(net *network) {
			a, b := newEnd(net), newEnd(net)
			drop(t, net, 3, withAttribute(lost))
			a.Connect(b)
			b.Transfer(a, 8)
			require.NoError(t, a.QP.Disconnect(t.Context()))
			for _, e := range []*end{a, b} {
				assert.Equal(t, []verbs.EventKind{verbs.Established, verbs.Disconnected}, e.Events())
			}
		})
	}
}

func TestLookupSurvivesTheLossOfEachMessage(t *testing.T) {
	for _, lost := range []mad.Attribute{mad.SIDRREQ, mad.SIDRREP} {
		simulate(t, func(net *network) {
			b := net.Node(roce.Config{}).NewEnd(verbs.QPConfig{Type: verbs.UD})
			want := b.Ready()
			b.Serve(b.Offer(verbs.ConnParams{}))
			drop(t, net, 3, withAttribute(lost))
			got, _, err := net.Node(roce.Config{}).Lookup(t.Context(), b.Addr(), 0, nil)
			require.NoError(t, err)
			assert.Equal(t, *want, got)
		})
	}
}

func TestFirstRequestStandsInForTheRTU(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := newEnd(net), newEnd(net)
		net.Tap = func(p sim.Packet) bool { return attribute(decode(t, p.Data)) != mad.RTU }
		b.Serve(b.Offer(verbs.ConnParams{}))
		require.NoError(t, verbstest.ErrorOf(a.Dial(b.Node, verbs.ConnParams{})))
		a.Ping()
		b.Event(verbs.Established)
		assert.NotZero(t, net.Counters().TapDrops)
	})
}

func TestDiallingAtOnceMakesOneConnection(t *testing.T) {
	for seed := range testenv.Seeds(100, 1000) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			faults := sim.Faults{Loss: 0.3, Duplicate: 0.2, Reorder: 0.2, Jitter: time.Duration(seed%3) * time.Millisecond}
			nictest.Simulate(t, sim.Config{Seed: seed, Faults: faults}, func(net *network) {
				ends := []*end{newEnd(net), newEnd(net)}
				if seed%5 == 0 {
					ends[1] = ends[0].NewEnd(verbs.QPConfig{}) // two queue pairs of one device
				}
				verbstest.DialEachOther(net, ends[seed%2], ends[1-seed%2], time.Duration(seed%7*(seed%11))*50*time.Microsecond)
				net.Sleep(time.Second)
				for i, e := range ends {
					e.Transfer(ends[1-i], 8)
					assert.Len(t, e.Events(), 1)
				}
			})
		})
	}
}

func TestDiallerThatIsNotAdmittedLearnsWhy(t *testing.T) {
	for why, c := range map[string]struct {
		key     []byte
		version uint8
	}{
		"different keys": {[]byte("another"), roce.Version},
		fmt.Sprintf("version %d, and the other 99", roce.Version): {nil, 99},
		"only peers that prove the key":                           {nil, 0},
	} {
		t.Run(why, func(t *testing.T) {
			simulate(t, func(net *network) {
				node, link := hookedNode(net)
				if c.version != roce.Version {
					link.rewrite(t, func(packet *wire.Packet, to netip.AddrPort) {
						var m mad.Message
						var raw mad.MAD
						m.Decode((*mad.MAD)(packet.Payload))
						m.Version = c.version
						m.Encode(&raw, link.Addr(), to)
						packet.Payload = raw[:]
					})
				}
				b := net.Node(roce.Config{Key: c.key})
				expectNoRequest(t, b)
				_, err := node.NewEnd(verbs.QPConfig{}).Dial(b, verbs.ConnParams{})
				assert.ErrorIs(t, err, verbs.ErrRejected)
				assert.ErrorContains(t, err, why)
				assert.EqualValues(t, 1, b.Counters().Refused)
			})
		})
	}
}

func expectNoRequest(t *testing.T, n *verbstest.Node) {
	n.Serve(func(_ verbs.Engine, request verbs.ConnRequest) { t.Errorf("the listener saw %+v", request) })
}

func TestListenerLearnsThatTheDiallerHasGone(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := newEnd(net), newEnd(net)
		b.Serve(b.Offer(verbs.ConnParams{}))
		require.NoError(t, a.StartDial(b.Node, verbs.ConnParams{}))
		require.NoError(t, a.QP.Close())
		assert.ErrorContains(t, b.Event(verbs.Failed).Err, "the dialler has gone")
	})
}

func TestListeningBeyondLoopbackNeedsAKey(t *testing.T) {
	simulate(t, func(net *network) {
		b := net.Node(roce.Config{Key: []byte{}}).NewEnd(verbs.QPConfig{})
		_, err := b.Listen(0, b.Offer(verbs.ConnParams{}))
		assert.ErrorIs(t, err, verbs.ErrInvalid)
		assert.ErrorContains(t, err, "needs a key")
	})
}

func TestRecordedMessagesHoldNoKeyAndWorkFromNowhereElse(t *testing.T) {
	simulate(t, func(net *network) {
		var recorded [][]byte
		net.Tap = func(p sim.Packet) bool {
			assert.False(t, bytes.Contains(p.Data, []byte(nictest.Key[:6])))
			recorded = append(recorded, slices.Clone(p.Data))
			return true
		}
		a, b := net.Pair(roce.Config{})
		require.NoError(t, a.QP.Disconnect(t.Context()))
		req := decode(t, recorded[0])
		require.Equal(t, mad.REQ, attribute(req))

		expectNoRequest(t, b.Node)
		stranger := net.NewHost().Listen()
		inject(t, stranger, b.Addr(), encode(req, stranger.Addr(), b.Addr()))
		net.Sleep(10 * time.Millisecond)
		assert.EqualValues(t, 1, b.Counters().Refused)
		rej := decode(t, recorded[len(recorded)-1])
		require.Equal(t, mad.REJ, attribute(rej))
		assert.Equal(t, make([]byte, mad.ProofLen), rej.Payload[len(rej.Payload)-mad.ProofLen:], "a stranger gets no proof")
	})
}

func TestDisconnectionCarriesTheLastAcknowledgement(t *testing.T) {
	eachPair(t, func(t *testing.T, net *network, a, b *end) {
		net.Tap = func(p sim.Packet) bool { return decode(t, p.Data).Opcode != wire.Acknowledge }
		a.PostRecv(0, nil)
		b.PostRecv(0, nil)
		a.Post(verbs.SendWR{ID: 0}, verbs.SendWR{ID: 1})
		b.Expect(b.RecvCQ, verbs.Success)
		require.NoError(t, b.QP.Disconnect(t.Context()))
		a.Expect(a.SendCQ, verbs.Success, verbs.Flushed)
		a.Expect(a.RecvCQ, verbs.Flushed)
		a.Event(verbs.Disconnected)
	})
}

func TestDisconnectingDoesNotWaitLongForASilentPeer(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := net.Pair(roce.Config{})
		require.NoError(t, b.Close())
		require.NoError(t, a.QP.Disconnect(t.Context()))
		assert.Less(t, net.Now(), 200*time.Millisecond)
	})
}

// A repeated REP must not turn an orderly end into a failure.
func TestDisconnectingBeforeTheListenerIsEstablished(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := newEnd(net), newEnd(net)
		b.Serve(b.Offer(verbs.ConnParams{}))
		drop(t, net, 4, func(p wire.Packet) bool { return attribute(p) == mad.RTU || attribute(p) == mad.DREQ })
		_, err := a.Dial(b.Node, verbs.ConnParams{})
		require.NoError(t, err)
		require.NoError(t, a.QP.Disconnect(t.Context()))
		assert.Equal(t, []verbs.EventKind{verbs.Disconnected}, b.Events())
	})
}

func TestRequestThatIsNeverAnsweredExpires(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := newEnd(net), newEnd(net)
		var request verbs.ConnRequest
		b.Serve(func(_ verbs.Engine, r verbs.ConnRequest) { request = r })
		assert.Error(t, verbstest.ErrorOf(a.Dial(b.Node, verbs.ConnParams{})))
		assert.InDelta(t, roce.DefaultPatience.Seconds(), net.Now().Seconds(), 1)
		net.Sleep(time.Second)
		assert.ErrorIs(t, b.QP.Accept(t.Context(), request, verbs.ConnParams{}), verbs.ErrDisconnected)
	})
}

func TestLateRequestOfAnEarlierConnectionEndsNothing(t *testing.T) {
	for _, closed := range []bool{false, true} {
		simulate(t, func(net *network) {
			var late []byte
			net.Tap = func(p sim.Packet) bool {
				if late == nil {
					late = slices.Clone(p.Data)
				}
				return true
			}
			a, first := net.Pair(roce.Config{})
			require.NoError(t, a.QP.Disconnect(t.Context()))
			if closed {
				require.NoError(t, first.QP.Close())
			}
			a.Modify(verbs.QPAttr{}, verbs.Reset, verbs.Init)
			second := first.NewEnd(verbs.QPConfig{})
			a.Connect(second)

			net.Inject(a.Addr(), second.Addr(), late)
			net.Sleep(10 * time.Millisecond)
			a.Transfer(second, 100)
		})
	}
}

func TestResetClosesTheWindowsOfTheLastPeer(t *testing.T) {
	simulate(t, func(net *network) {
		a, _ := net.Pair(roce.Config{})
		key := a.Bind(make([]byte, 8), verbs.RemoteRead, a.QP)
		a.Modify(verbs.QPAttr{}, verbs.Reset)
		assert.ErrorIs(t, a.PD.Invalidate(key), verbs.ErrInvalid)
	})
}
