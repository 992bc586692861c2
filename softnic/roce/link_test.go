package roce_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func TestN4RefusedRunsGoSinglyWithTheICRCOfIDZero(t *testing.T) {
	simulate(t, func(net *network) {
		node, link := hookedNode(net)
		a, b := verbstest.Pair(node, net.Node(roce.Config{}))
		refusals := 0
		link.hook = func(run *udp.Run) error {
			if len(run.Data) > run.Segment {
				refusals++
				return udp.ErrNoSegmentation
			}
			return nil
		}
		net.Tap = func(p sim.Packet) bool {
			if p.From == a.Addr() {
				require.Equal(t, encode(decode(t, p.Data), p.From, p.To), p.Data)
			}
			return true
		}
		a.Transfer(b, 200_000)
		assert.Equal(t, 1, refusals)
		assert.Zero(t, a.Counters().SendErrors+b.Counters().OutOfOrder)
	})
}

func TestN8FailedSendIsOneLoss(t *testing.T) {
	for _, errno := range []error{syscall.ENOBUFS, syscall.EHOSTUNREACH} {
		for _, size := range []int{8, 200_000} {
			simulate(t, func(net *network) {
				node, link := hookedNode(net)
				a, b := verbstest.Pair(node, net.Node(roce.Config{}))
				link.hook = func(*udp.Run) error {
					link.hook = nil
					return errno
				}
				a.Transfer(b, size)
				assert.EqualValues(t, 1, a.Counters().SendErrors)
				assert.NotZero(t, a.Counters().Retransmissions)
			})
		}
	}
}

func TestSendsThatKeepFailingNameTheirCause(t *testing.T) {
	simulate(t, func(net *network) {
		node, link := hookedNode(net)
		link.hook = func(*udp.Run) error { return syscall.EHOSTUNREACH }
		_, err := node.NewEnd(verbs.QPConfig{}).Dial(net.Node(roce.Config{}), verbs.ConnParams{})
		assert.ErrorIs(t, err, verbs.RetryExceeded)
		assert.ErrorIs(t, err, syscall.EHOSTUNREACH)
	})
}

func TestFullSendBufferLosesNothing(t *testing.T) {
	simulate(t, func(net *network) {
		node, link := hookedNode(net)
		a, b := verbstest.Pair(node, net.Node(roce.Config{}))
		calls := 0
		link.hook = func(*udp.Run) error {
			if calls++; calls%3 != 0 {
				return udp.ErrBusy
			}
			return nil
		}
		a.Transfer(b, 1<<20)
		assert.Greater(t, calls, 30)
		assert.Zero(t, a.Counters().SendErrors)
		assert.Equal(t, a.Counters().Probes, a.Counters().Retransmissions)
		assert.Zero(t, b.Counters().OutOfOrder)
	})
}

func TestN5DifferentMTUsUseTheSmaller(t *testing.T) {
	eachExtension(t, func(t *testing.T, config roce.Config) {
		for _, mtus := range [][2]int{{9000, 1500}, {1500, 9000}, {9000, 352}} {
			simulate(t, func(net *network) {
				var nodes [2]*verbstest.Node
				for i, mtu := range mtus {
					h := net.NewHost()
					h.SetMTU(mtu)
					nodes[i] = net.NodeOn(h, h.Listen(), config)
				}
				a, b := verbstest.Pair(nodes[0], nodes[1])
				a.Transfer(b, 100_000)
				b.Transfer(a, 100_000)
				assert.Zero(t, net.Counters().MTUDrops)
			})
		}
	})
}

func TestOpenRefusesATinyMTU(t *testing.T) {
	h := sim.New(sim.Config{MTU: 351}).NewHost()
	link := h.Listen()
	_, err := softnic.Open(roce.New(link, roce.Config{}), h)
	assert.ErrorContains(t, err, "datagrams of 323 bytes")
	assert.Error(t, link.Close(), "the link is closed already")
}

func TestExtensionsNeedBothEnds(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := verbstest.Pair(net.Node(roce.Config{}), net.Node(roce.Config{Disable: roce.AllExtensions}))
		longest := 0
		net.Tap = func(p sim.Packet) bool {
			packet := decode(t, p.Data)
			assert.False(t, packet.HasTrailer)
			longest = max(longest, len(packet.Payload))
			return true
		}
		a.Transfer(b, 5000)
		b.Transfer(a, 5000)
		assert.Equal(t, standardPayload, longest)
	})
}

func TestConnectionOutlastsAPartition(t *testing.T) {
	eachPair(t, func(t *testing.T, net *network, a, b *end) {
		heal := net.Partition(a.Node, b.Node)
		net.Together(func() { a.Transfer(b, 200_000) }, func() {
			net.Sleep(roce.DefaultPatience - time.Second)
			heal()
		})
		assert.NotZero(t, net.Counters().PartitionDrops)
	})
}

func TestV3LastingPartitionFlushesInOrder(t *testing.T) {
	eachPair(t, func(t *testing.T, net *network, a, b *end) {
		net.Partition(a.Node, b.Node)
		a.PostRecv(0, nil)
		a.PostRecv(1, nil)
		a.Post(
			verbs.SendWR{ID: 0, Flags: verbs.Unsignalled},
			verbs.SendWR{ID: 1, Opcode: verbs.Read, Buf: make([]byte, 1<<20)},
			verbs.SendWR{ID: 2, Flags: verbs.Unsignalled},
		)
		err := a.Event(verbs.Failed).Err
		assert.ErrorIs(t, err, verbs.RetryExceeded)
		assert.ErrorContains(t, err, b.Addr().String())
		assert.InDelta(t, roce.DefaultPatience.Seconds()+0.25, net.Now().Seconds(), 0.25)

		a.Post(verbs.SendWR{ID: 3, Flags: verbs.Unsignalled})
		a.PostRecv(2, nil)
		a.Expect(a.SendCQ, verbs.RetryExceeded, verbs.Flushed, verbs.Flushed, verbs.Flushed)
		a.Expect(a.RecvCQ, verbs.Flushed, verbs.Flushed, verbs.Flushed)
	})
}

func TestBadPacketsChangeNothingButACounter(t *testing.T) {
	simulate(t, func(net *network) {
		node, peer := hookedNode(net)
		var drops []string
		a, b := verbstest.Pair(node, net.Node(roce.Config{OnDrop: func(d roce.Drop) { drops = append(drops, d.String()) }}))
		stranger := net.NewHost().Listen()
		memory := make([]byte, 4)
		key := b.Register(memory, verbs.RemoteAll)

		// Each bad packet is the WRITE that b expects next, but for one flaw.
		var write wire.Packet
		net.Tap = func(p sim.Packet) bool {
			write, net.Tap = decode(t, slices.Clone(p.Data)), nil
			return true
		}
		require.Equal(t, verbs.Success, a.Do(verbs.SendWR{Opcode: verbs.Write, RKey: key, Buf: make([]byte, 4)}))
		write.PSN, write.Payload = write.PSN+1, []byte("data")
		with := func(change func(*wire.Packet)) []byte {
			packet := write
			change(&packet)
			return encode(packet, a.Addr(), b.Addr())
		}
		net.Sleep(5 * time.Millisecond)
		want := b.Counters()
		expect := func(counter *uint64, from udp.Link, datagram []byte) {
			drops = nil
			inject(t, from, b.Addr(), datagram)
			net.Sleep(5 * time.Millisecond)
			*counter++
			want.PacketsReceived++
			want.BytesReceived += uint64(len(datagram))
			require.Equal(t, want, b.Counters())
			require.Len(t, drops, 1)
			require.Contains(t, drops[0], from.Addr().String())
		}

		good := encode(write, a.Addr(), b.Addr())
		for i := range good {
			if i > 0 {
				expect(&want.BadCRC, peer, good[:i])
			}
			if garbled := slices.Clone(good); i != 4 { // switches may change that byte
				garbled[i] ^= 0x10
				expect(&want.BadCRC, peer, garbled)
			}
		}
		expect(&want.BadCRC, stranger, good)
		expect(&want.Strays, stranger, encode(write, stranger.Addr(), b.Addr()))
		expect(&want.Strays, peer, with(func(p *wire.Packet) { p.DestQP ^= 1 << 20 }))
		expect(&want.Malformed, peer, patch(good, 0, 0x40)) // an unknown service
		expect(&want.Malformed, peer, patch(good, 1, 1))    // another version
		expect(&want.Malformed, peer, patch(good, 3, 1))    // another P_Key
		expect(&want.Strays, peer, with(func(p *wire.Packet) { p.Opcode |= wire.UC }))
		expect(&want.Malformed, peer, with(func(p *wire.Packet) { p.Opcode, p.DestQP, p.DETH.QKey = wire.UDSendOnly, mad.QP, mad.QKey }))
		expect(&want.Strays, peer, with(func(p *wire.Packet) {
			var raw mad.MAD
			(&mad.Message{Attribute: mad.REJ, RemoteID: p.DestQP}).Encode(&raw, a.Addr(), b.Addr())
			p.Opcode, p.DestQP, p.DETH.QKey, p.Payload, p.HasTrailer = wire.UDSendOnly, mad.QP, mad.QKey, raw[:], false
		}))

		assert.Equal(t, make([]byte, 4), memory)
		a.Transfer(b, 5000)
	})
}
