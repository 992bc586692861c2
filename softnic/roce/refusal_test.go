package roce_test

import (
	"bytes"
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/verbs"
)

func TestV9WritePastTheRegionChangesNothing(t *testing.T) {
	for _, size := range []int{1, 5000} {
		eachPair(t, func(t *testing.T, _ *network, a, b *end) {
			memory := make([]byte, size+2)
			key := b.Register(memory[1:size+1], verbs.RemoteWrite)
			a.PostRecv(0, nil)
			a.Post(
				verbs.SendWR{ID: 0, Opcode: verbs.Write},
				verbs.SendWR{ID: 1, Opcode: verbs.Write, RKey: key, RemoteAddr: 1, Buf: bytes.Repeat([]byte{1}, size), Flags: verbs.Unsignalled},
				verbs.SendWR{ID: 2, Opcode: verbs.Write, RKey: key, Buf: []byte{1}, Flags: verbs.Unsignalled},
			)
			a.Expect(a.SendCQ, verbs.Success, verbs.RemoteAccessError, verbs.Flushed)
			a.Expect(a.RecvCQ, verbs.Flushed)
			assert.ErrorIs(t, a.Event(1).Err, verbs.RemoteAccessError)
			assert.ErrorIs(t, b.Event(1).Err, verbs.RemoteAccessError)
			assert.Equal(t, make([]byte, size+2), memory)
		})
	}
}

func TestAccessNeedsTheKeyTheRightAndTheDomain(t *testing.T) {
	spoilers := map[string]func(t *testing.T, b *end, memory []byte, wr *verbs.SendWR){
		"wrong key":       func(_ *testing.T, _ *end, _ []byte, wr *verbs.SendWR) { wr.RKey ^= 1 << 31 },
		"zero key":        func(_ *testing.T, _ *end, _ []byte, wr *verbs.SendWR) { wr.RKey = 0 },
		"wrapped address": func(_ *testing.T, _ *end, _ []byte, wr *verbs.SendWR) { wr.RemoteAddr = math.MaxUint64 },
		"revoked key": func(t *testing.T, b *end, _ []byte, wr *verbs.SendWR) {
			require.NoError(t, b.PD.DeregisterMR(verbs.MR{RKey: wr.RKey}))
		},
		"other right": func(_ *testing.T, b *end, memory []byte, wr *verbs.SendWR) {
			wr.RKey = b.Register(memory, map[verbs.Opcode]verbs.Access{verbs.Write: verbs.RemoteRead, verbs.Read: verbs.RemoteWrite}[wr.Opcode])
		},
		"other domain": func(t *testing.T, b *end, memory []byte, wr *verbs.SendWR) {
			pd, err := b.AllocPD()
			require.NoError(t, err)
			mr, err := pd.RegisterMR(memory, readWrite)
			require.NoError(t, err)
			wr.RKey = mr.RKey
		},
	}
	for name, spoil := range spoilers {
		for _, opcode := range []verbs.Opcode{verbs.Write, verbs.Read} {
			t.Run(name+" "+opcode.String(), func(t *testing.T) {
				simulate(t, func(net *network) {
					a, b := net.Pair(roce.Config{})
					local, remote := []byte("near"), []byte("away")
					wr := verbs.SendWR{Opcode: opcode, Buf: local, RKey: b.Register(remote, readWrite)}
					spoil(t, b, remote, &wr)
					assert.Equal(t, verbs.RemoteAccessError, a.Do(wr))
					assert.Equal(t, "near away", string(local)+" "+string(remote))
				})
			})
		}
	}
}

func TestV6EmptyAccessNeedsNoKey(t *testing.T) {
	eachPair(t, func(t *testing.T, _ *network, a, _ *end) {
		assert.Equal(t, verbs.Success, a.Do(verbs.SendWR{Opcode: verbs.Read, RKey: 7, RemoteAddr: 9}))
		assert.Equal(t, verbs.Success, a.Do(verbs.SendWR{Opcode: verbs.Write, RKey: 7, RemoteAddr: 9}))
	})
}

func TestRevokedKeyStopsAWriteUnderWay(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := net.Pair(roce.Config{})
		memory := make([]byte, 1<<20)
		key := b.Register(memory, verbs.RemoteWrite)
		a.Post(verbs.SendWR{Opcode: verbs.Write, RKey: key, Buf: bytes.Repeat([]byte{1}, len(memory))})
		for memory[0] == 0 {
			net.Sleep(time.Microsecond)
		}
		require.NoError(t, b.PD.DeregisterMR(verbs.MR{RKey: key}))
		written := bytes.IndexByte(memory, 0)
		a.Expect(a.SendCQ, verbs.RemoteAccessError)
		assert.Equal(t, written, bytes.Count(memory, []byte{1}))
	})
}

func TestLateCopyOfAReadIsHarmlessAfterItsRegionHasGone(t *testing.T) {
	simulate(t, func(net *network) {
		node, link := hookedNode(net)
		a, b := nictest.Pair(node, net.Node(roce.Config{}))
		var request []byte
		link.hook = func(run *udp.Run) error {
			request = bytes.Clone(run.Data)
			return nil
		}
		key := b.Register(make([]byte, 8), verbs.RemoteRead)
		require.Equal(t, verbs.Success, a.Do(verbs.SendWR{Opcode: verbs.Read, RKey: key, Buf: make([]byte, 8)}))
		require.NoError(t, b.PD.DeregisterMR(verbs.MR{RKey: key}))
		inject(t, link, b.Addr(), request)
		a.Transfer(b, 8)
		assert.NotZero(t, b.Counters().Duplicates)
	})
}

func TestRequestThatBreaksTheRulesIsRefused(t *testing.T) {
	for name, change := range map[string]func(*wire.Packet){
		"the end of no message":    func(p *wire.Packet) { p.Opcode = wire.WriteLast },
		"a short first packet":     func(p *wire.Packet) { p.Opcode = wire.SendFirst },
		"more than it announces":   func(p *wire.Packet) { p.RETH.Len-- },
		"less than it announces":   func(p *wire.Packet) { p.RETH.Len++ },
		"a READ that carries data": func(p *wire.Packet) { p.Opcode = wire.ReadRequest },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(net *network) {
				node, link := hookedNode(net)
				a, b := nictest.Pair(node, net.Node(roce.Config{}))
				link.rewrite(t, func(p *wire.Packet, _ netip.AddrPort) { change(p) })
				memory := make([]byte, 8)
				wr := verbs.SendWR{Opcode: verbs.Write, RKey: b.Register(memory, readWrite), Buf: []byte("data")}
				assert.Equal(t, verbs.RemoteInvalidRequest, a.Do(wr))
				assert.Equal(t, make([]byte, 8), memory)
			})
		})
	}
}

func TestResponseOfTheWrongLengthFailsTheRead(t *testing.T) {
	simulate(t, func(net *network) {
		node, link := hookedNode(net)
		a, b := nictest.Pair(net.Node(roce.Config{}), node)
		link.rewrite(t, func(p *wire.Packet, _ netip.AddrPort) { p.Payload = []byte("too long") })
		got := make([]byte, 4)
		assert.Equal(t, verbs.BadResponse, a.Do(verbs.SendWR{Opcode: verbs.Read, RKey: b.Register(make([]byte, 4), readWrite), Buf: got}))
		assert.Equal(t, make([]byte, 4), got)
	})
}

func TestLostRefusalIsRepeated(t *testing.T) {
	eachPair(t, func(t *testing.T, net *network, a, _ *end) {
		drop(t, net, 2, withOpcode(wire.Acknowledge))
		assert.Equal(t, verbs.RemoteAccessError, a.Do(verbs.SendWR{Opcode: verbs.Write, Buf: []byte{1}}))
	})
}

func TestRefusalOutlivesTheQueuePair(t *testing.T) {
	simulate(t, func(net *network) {
		a := net.Node(roce.Config{}).NewEnd(verbs.QPConfig{})
		var b *end
		b = net.Node(roce.Config{}).NewEnd(verbs.QPConfig{OnEvent: func(e verbs.Engine, event verbs.Event) {
			if event.Kind == verbs.Failed {
				e.DestroyQP(b.QP)
			}
		}})
		a.Connect(b)
		assert.Equal(t, verbs.RemoteAccessError, a.Do(verbs.SendWR{Opcode: verbs.Write, Buf: []byte{1}}))
	})
}

func TestShortReceiveFailsBothEnds(t *testing.T) {
	for _, size := range []int{1, 5000} {
		eachPair(t, func(t *testing.T, _ *network, a, b *end) {
			memory := make([]byte, size)
			b.PostRecv(0, memory[:size-1])
			b.PostRecv(1, make([]byte, size))
			assert.Equal(t, verbs.RemoteInvalidRequest, a.Do(verbs.SendWR{Buf: bytes.Repeat([]byte{1}, size)}))
			b.Expect(b.RecvCQ, verbs.LocalLengthError, verbs.Flushed)
			assert.Zero(t, memory[size-1])
		})
	}
}

func TestV2SenderWaitsForAReceive(t *testing.T) {
	eachExtension(t, func(t *testing.T, config roce.Config) {
		config.Patience = 20 * time.Millisecond
		simulate(t, func(net *network) {
			const messages, wait = 512, 100 * time.Millisecond
			a, b := net.Pair(config)
			got := make([]byte, messages)
			sent := nictest.Bytes(1, messages)
			var resumed time.Duration
			for i := range uint64(messages) {
				a.Post(verbs.SendWR{ID: i, Buf: sent[i : i+1]})
			}
			for i := range uint64(messages) {
				if i == messages/2 {
					net.Sleep(wait)
					resumed = net.Now()
				}
				b.PostRecv(i, got[i:i+1])
			}
			a.Expect(a.SendCQ, make([]verbs.Status, messages)...)
			assert.Equal(t, sent, got)
			assert.Less(t, net.Now()-resumed, 2*time.Millisecond)
			assert.InDelta(t, float64(wait/wire.RNR.Pause()), b.Counters().RNRsSent, 100, "retries are paced")
		})
	})
}

func TestSharedQueueSuppliesReceivesToSeveralPeers(t *testing.T) {
	simulate(t, func(net *network) {
		hub := net.Node(roce.Config{})
		var bufs [][]byte
		srq, err := hub.PD.CreateSRQ(verbs.SRQConfig{Supply: func() verbs.RecvWR {
			bufs = append(bufs, make([]byte, 50_000))
			return verbs.RecvWR{ID: uint64(len(bufs) - 1), Buf: bufs[len(bufs)-1]}
		}})
		require.NoError(t, err)
		cq, err := hub.CreateCQ(verbs.CQConfig{})
		require.NoError(t, err)
		peers := make([]*end, 3)
		for i := range peers {
			peers[i] = net.Node(roce.Config{}).NewEnd(verbs.QPConfig{})
			peers[i].Connect(hub.NewEnd(verbs.QPConfig{SRQ: srq, RecvCQ: cq, Context: uint64(i)}))
		}
		for i, peer := range peers {
			peer.Post(verbs.SendWR{Buf: nictest.Bytes(uint64(i), 50_000)})
		}
		for range peers {
			c := hub.Next(cq)
			assert.Equal(t, nictest.Bytes(c.Context, 50_000), bufs[c.ID])
		}
		assert.Zero(t, hub.Counters().RNRsSent)
	})
}
