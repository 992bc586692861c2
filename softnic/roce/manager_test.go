package roce_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

func newEnd(net *network) *end { return net.Node(roce.Config{}).NewEnd(verbs.QPConfig{}) }

func kinds(e *end) (kinds []verbs.EventKind) {
	for _, event := range e.Events() {
		kinds = append(kinds, event.Kind)
	}
	return kinds
}

func TestConnectionSurvivesTheLossOfEachMessage(t *testing.T) {
	for _, lost := range []wire.Attribute{wire.REQ, wire.REP, wire.RTU, wire.DREQ, wire.DREP} {
		simulate(t, func(net *network) {
			a, b := newEnd(net), newEnd(net)
			question, answer := nictest.Bytes(1, verbs.MaxPrivateData), nictest.Bytes(2, verbs.MaxPrivateData)
			requests := 0
			b.Serve(func(_ verbs.Engine, request verbs.ConnRequest) (verbs.QP, []byte, error) {
				requests++
				assert.Equal(t, verbs.ConnRequest{From: a.Addr(), PrivateData: question}, request)
				return b.QP, answer, nil
			})
			drop(t, net, 3, withAttribute(lost))

			got, err := a.Dial(b.Node, question)
			require.NoError(t, err)
			assert.Equal(t, answer, got)
			assert.Equal(t, question, b.Event(0).PrivateData)
			b.Transfer(a, 8)
			require.NoError(t, a.QP.Disconnect(t.Context()))
			assert.Equal(t, 1, requests)
			for _, e := range []*end{a, b} {
				assert.Equal(t, []verbs.EventKind{verbs.Established, verbs.Disconnected}, kinds(e))
			}
		})
	}
}

func TestRequestPostedBeforeConnectingStandsInForTheRTU(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := newEnd(net), newEnd(net)
		net.Tap = func(p sim.Packet) bool { return attribute(decode(t, p.Data)) != wire.RTU }
		a.Post(verbs.SendWR{Opcode: verbs.Write})
		a.Connect(b)
		a.Expect(a.SendCQ, verbs.Success)
		assert.NotZero(t, net.Stats().TapDrops)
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
				for i, e := range ends {
					_, err := e.Listen(uint16(i), e.Offer([]byte{byte(i)}))
					require.NoError(t, err)
				}
				for turn := range uint64(2) {
					i := (seed + turn) % 2
					ends[i].Inside(func(e verbs.Engine) {
						err := e.Connect(ends[i].QP, ends[1-i].Addr(), verbs.ConnParams{Service: uint16(1 - i), PrivateData: []byte{byte(i)}})
						if err != nil {
							assert.ErrorContains(t, err, "connected before", "the other's request came first")
						}
					})
					net.Sleep(time.Duration(seed%7*(seed%11)) * 50 * time.Microsecond)
				}
				for i, e := range ends {
					require.Equal(t, verbs.Event{Kind: verbs.Established, PrivateData: []byte{byte(1 - i)}}, e.Event(0))
				}
				net.Sleep(time.Second)
				for i, e := range ends {
					e.Transfer(ends[1-i], 8)
					assert.Len(t, e.Events(), 1)
				}
			})
		})
	}
}

func TestRejectionSaysWhy(t *testing.T) {
	version := func(v uint8) func(*hookedLink) {
		return func(link *hookedLink) {
			link.rewrite(t, func(packet *wire.Packet, to netip.AddrPort) {
				var m wire.Message
				var mad wire.MAD
				m.Decode((*wire.MAD)(packet.Payload))
				m.Version = v
				m.Encode(&mad, link.Addr(), to)
				packet.Payload = mad[:]
			})
		}
	}
	for why, c := range map[string]struct {
		key     []byte
		tamper  func(*hookedLink)
		service uint16
		answer  []byte
		err     error
		refused uint64
	}{
		"different keys": {key: []byte("another"), refused: 1},
		fmt.Sprintf("version %d, and the dialler 99", roce.Version): {tamper: version(99), refused: 1},
		"only Verbena devices":         {tamper: version(0), refused: 1},
		"nothing listens on service 7": {service: 7},
		"not today":                    {err: errors.New("not today")},
		"29 bytes of private data":     {answer: make([]byte, verbs.MaxPrivateData+1)},
	} {
		t.Run(why, func(t *testing.T) {
			simulate(t, func(net *network) {
				node, link := hookedNode(net)
				if c.tamper != nil {
					c.tamper(link)
				}
				a, b := node.NewEnd(verbs.QPConfig{}), net.Node(roce.Config{Key: c.key}).NewEnd(verbs.QPConfig{})
				b.Serve(func(verbs.Engine, verbs.ConnRequest) (verbs.QP, []byte, error) { return b.QP, c.answer, c.err })
				a.Post(verbs.SendWR{})
				_, err := a.QP.Connect(t.Context(), b.Addr(), verbs.ConnParams{Service: c.service})
				assert.ErrorIs(t, err, verbs.ErrRejected)
				assert.ErrorContains(t, err, why)
				a.Expect(a.SendCQ, verbs.Flushed)
				assert.Equal(t, c.refused, b.Counters().Refused)
				assert.Empty(t, b.Events())
			})
		})
	}
}

func TestConnectedQueuePairTurnsOthersAway(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := net.Pair(roce.Config{})
		b.Serve(b.Offer(nil))
		_, err := newEnd(net).Dial(b.Node, nil)
		assert.ErrorContains(t, err, "in use")
		a.Transfer(b, 8)
	})
}

func TestListenerLearnsThatTheDiallerHasGone(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := newEnd(net), newEnd(net)
		b.Serve(b.Offer(nil))
		a.Inside(func(e verbs.Engine) { require.NoError(t, e.Connect(a.QP, b.Addr(), verbs.ConnParams{})) })
		require.NoError(t, a.QP.Close())
		assert.ErrorContains(t, b.Event(0).Err, "the dialler has gone")
	})
}

func TestListeningBeyondLoopbackNeedsAKey(t *testing.T) {
	simulate(t, func(net *network) {
		b := net.Node(roce.Config{Key: []byte{}}).NewEnd(verbs.QPConfig{})
		_, err := b.Listen(0, b.Offer(nil))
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
		require.Equal(t, wire.REQ, attribute(req))

		b.Serve(func(verbs.Engine, verbs.ConnRequest) (verbs.QP, []byte, error) {
			t.Error("the listener saw a replayed request")
			return nil, nil, verbs.ErrRejected
		})
		stranger := net.NewHost().Listen()
		inject(t, stranger, b.Addr(), encode(req, stranger.Addr(), b.Addr()))
		net.Sleep(10 * time.Millisecond)
		assert.EqualValues(t, 1, b.Counters().Refused)
		rej := decode(t, recorded[len(recorded)-1])
		require.Equal(t, wire.REJ, attribute(rej))
		assert.Equal(t, make([]byte, wire.ProofLen), rej.Payload[len(rej.Payload)-wire.ProofLen:], "a stranger gets no proof")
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
		assert.Equal(t, verbs.Disconnected, a.Event(1).Kind)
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
		b.Serve(b.Offer(nil))
		drop(t, net, 4, func(p wire.Packet) bool { return attribute(p) == wire.RTU || attribute(p) == wire.DREQ })
		_, err := a.Dial(b.Node, nil)
		require.NoError(t, err)
		require.NoError(t, a.QP.Disconnect(t.Context()))
		assert.Equal(t, []verbs.EventKind{verbs.Disconnected}, kinds(b))
	})
}
