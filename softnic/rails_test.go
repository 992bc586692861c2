package softnic_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/shm"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

// failover is how long a connection may take to leave a rail, and comeback to return to it.
const failover, comeback = 150 * time.Millisecond, 320 * time.Millisecond

// A railed network has two nodes with several rails each.
type railed struct {
	*nictest.Network
	t    *testing.T
	wire wire
	a, b *verbstest.Node
}

// onRails runs a test on each wire that has rails.
func onRails(t *testing.T, config sim.Config, rails int, test func(*testing.T, *railed)) {
	t.Parallel()
	for _, wire := range []wire{roceWire, udpWire} {
		t.Run(string(wire), func(t *testing.T) {
			nictest.Simulate(t, config, func(network *nictest.Network) {
				n := &railed{Network: network, t: t, wire: wire}
				n.a, n.b = n.node(rails), n.node(rails)
				test(t, n)
			})
		})
	}
}

func hostWithRails(n *nictest.Network, rails int) *sim.Host {
	h := n.NewHost()
	for range rails - 1 {
		h.AddInterface(0)
	}
	return h
}

func (n *railed) node(rails int) *verbstest.Node { return n.nodeOn(hostWithRails(n.Network, rails)) }

func (n *railed) nodeOn(h *sim.Host) *verbstest.Node {
	return n.Open(h, (&variant{wire: n.wire}).transport(h.ListenAll, nil))
}

func (n *railed) cable(node *verbstest.Node, rail int) sim.Interface {
	return n.HostOf(node).Interface(rail)
}

func (n *railed) ends() (a, b *verbstest.End) {
	return n.a.NewEnd(verbs.QPConfig{}), n.b.NewEnd(verbs.QPConfig{})
}

func (n *railed) pair(rail int) (a, b *verbstest.End) {
	a, b = n.ends()
	a.ConnectWith(b, verbs.ConnParams{Rails: n.b.Rails(), Rail: rail}, verbs.ConnParams{})
	return a, b
}

// took returns the virtual time that f takes.
func (n *railed) took(f func()) time.Duration {
	start := n.Now()
	f()
	return n.Now() - start
}

func (n *railed) expectRail(rail int, migrations uint64, ends ...*verbstest.End) {
	n.t.Helper()
	for _, end := range ends {
		assert.Equal(n.t, rail, end.QP.Query().Rail)
		assert.Equal(n.t, migrations, end.QP.Counters().Migrations)
	}
}

func writeTo(to *verbstest.End, size int) verbs.SendWR {
	buf := make([]byte, size)
	return verbs.SendWR{Opcode: verbs.Write, RKey: to.Register(buf, verbs.RemoteAll), Buf: buf}
}

func TestConnectionKeepsToTheRailThatWasDialled(t *testing.T) {
	onRails(t, sim.Config{}, 3, func(t *testing.T, n *railed) {
		require.Equal(t, 3, n.a.Limits().Rails)
		require.Equal(t, n.a.Addr(), n.a.Rails()[0])
		a, b := n.a.NewEnd(verbs.QPConfig{Priority: verbs.Low}), n.b.NewEnd(verbs.QPConfig{})
		b.Serve(func(engine verbs.Engine, request verbs.ConnRequest) {
			assert.Equal(t, []any{n.a.Addr(), 2, verbs.Low}, []any{request.From, request.Rail, request.Priority})
			b.Offer(verbs.ConnParams{})(engine, request)
		})
		_, err := a.Dial(n.b, verbs.ConnParams{Rails: n.b.Rails(), Rail: 2})
		require.NoError(t, err)
		a.Transfer(b, 100_000)
		b.Transfer(a, 100_000)
		n.expectRail(2, 0, a, b)
		assert.Equal(t, n.a.Addr(), b.QP.Query().Peer)
		for _, node := range []*verbstest.Node{n.a, n.b} {
			assert.Zero(t, n.cable(node, 0).BytesSent()+n.cable(node, 1).BytesSent())
			assert.Zero(t, node.Counters().BadCRC+node.Counters().Strays)
		}
	})
}

func TestTwoRailsCarryTwiceAsMuch(t *testing.T) {
	onRails(t, sim.Config{Rate: 1e9}, 2, func(t *testing.T, n *railed) {
		const size = 2 << 20
		a0, b0 := n.pair(0)
		a1, b1 := n.pair(1)
		one := n.took(func() { a0.Succeed(writeTo(b0, size)) })
		both := n.took(func() {
			n.Together(func() { a0.Succeed(writeTo(b0, size)) }, func() { a1.Succeed(writeTo(b1, size)) })
		})
		assert.Greater(t, 2*float64(one)/float64(both), 1.9)
	})
}

var outages = map[string]func(sim.Interface){
	"cut": sim.Interface.Cut, "mute": sim.Interface.CutOutgoing, "deaf": sim.Interface.CutIncoming,
	"down": sim.Interface.Disable, "jammed": sim.Interface.Jam,
}

func TestConnectionLeavesADeadRailAndComesBack(t *testing.T) {
	for name, strike := range outages {
		for rail := range 2 {
			for _, acceptorSends := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s,rail=%d,acceptor=%t", name, rail, acceptorSends), func(t *testing.T) {
					onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
						a, b := n.pair(rail)
						c, d := n.pair(1 - rail)
						if acceptorSends {
							a, b = b, a
						}
						a.Transfer(b, 8)
						strike(n.cable(n.a, rail))
						n.Together(
							func() { assert.Less(t, n.took(func() { a.Transfer(b, 100_000) }), failover) },
							func() { assert.Less(t, n.took(func() { c.Transfer(d, 100_000) }), time.Millisecond, "the other rail") })
						assert.Equal(t, 1-rail, a.Event(verbs.PathMigrated).Rail)
						assert.Equal(t, 1-rail, b.Event(verbs.PathMigrated).Rail)
						n.Sleep(2 * time.Second)
						n.expectRail(1-rail, 1, a, b)

						n.cable(n.a, rail).Restore()
						n.Sleep(comeback)
						n.expectRail(rail, 2, a, b)
						sent := n.Counters().Sent
						n.Sleep(time.Second)
						assert.Equal(t, sent, n.Counters().Sent, "the checks go on")
						n.cable(n.a, 1-rail).Cut()
						assert.Less(t, n.took(func() { b.Transfer(a, 100_000) }), time.Millisecond)
					})
				})
			}
		}
	}
}

func TestReadSurvivesTheLossOfItsResponses(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
		a, b := n.pair(1)
		want, got := verbstest.Bytes(1, 1<<20), make([]byte, 1<<20)
		a.Post(verbs.SendWR{Opcode: verbs.Read, RKey: b.Register(want, verbs.RemoteRead), Buf: got})
		n.Sleep(300 * time.Microsecond)
		n.cable(n.b, 1).CutOutgoing()
		assert.Less(t, n.took(func() { a.Expect(a.SendCQ, verbs.Success) }), failover)
		assert.True(t, slices.Equal(want, got))
	})
}

func TestDiallingAndDisconnectingGoRoundADeadRail(t *testing.T) {
	for name, strike := range outages {
		for _, c := range []struct{ asked, dead int }{{0, 0}, {1, 1}, {1, 0}} {
			t.Run(fmt.Sprintf("%s,%+v", name, c), func(t *testing.T) {
				onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
					strike(n.cable(n.b, c.dead))
					a, _ := n.ends()
					_, err := a.Dial(n.b, verbs.ConnParams{Rails: n.b.Rails(), Rail: c.asked})
					require.ErrorIs(t, err, verbs.ErrRejected, "nobody listens")

					a, b := n.pair(c.asked)
					n.Sleep(failover)
					assert.Equal(t, 1-c.dead, a.QP.Query().Rail)
					a.Transfer(b, 10_000)

					a, b = n.pair(c.asked)
					require.NoError(t, b.QP.Disconnect(b.Context()))
					a.Event(verbs.Disconnected)
					assert.Less(t, n.Now(), 2*failover)
				})
			})
		}
	}
}

func TestEndsThatDialEachOtherAgreeOnARail(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
		a, b := n.ends()
		a.Serve(a.Offer(verbs.ConnParams{}))
		b.Serve(b.Offer(verbs.ConnParams{}))
		require.NoError(t, a.StartDial(n.b, verbs.ConnParams{Rails: n.b.Rails(), Rail: 1}))
		require.NoError(t, b.StartDial(n.a, verbs.ConnParams{Rails: n.a.Rails()}))
		a.Event(verbs.Established)
		a.Transfer(b, 8)
		n.expectRail(a.QP.Query().Rail, 0, a, b)
	})
}

func TestStoppedPeerCausesNoMove(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(_ *testing.T, n *railed) {
		a, b := n.pair(1)
		for _, pause := range []time.Duration{20 * time.Millisecond, 70 * time.Millisecond, time.Second, 20 * time.Second} {
			n.HostOf(n.b).Pause(pause)
			a.Succeed(writeTo(b, 1<<20))
		}
		n.expectRail(1, 0, a, b)
	})
}

func TestSlowRailIsNotADeadOne(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(_ *testing.T, n *railed) {
		n.cable(n.b, 1).SetRate(10e6)
		a, b := n.pair(1)
		a.Succeed(writeTo(b, 2<<20))
		n.expectRail(1, 0, a, b)
	})
}

func TestConnectionLeavesADeadRailOnALongPath(t *testing.T) {
	for _, roundTrip := range []time.Duration{40 * time.Millisecond, 600 * time.Millisecond} {
		t.Run(roundTrip.String(), func(t *testing.T) {
			onRails(t, sim.Config{Delay: roundTrip / 2}, 2, func(t *testing.T, n *railed) {
				a, b := n.pair(1)
				a.Transfer(b, 100_000)
				n.expectRail(1, 0, a, b)
				n.cable(n.b, 1).Cut()
				assert.Less(t, n.took(func() { a.Transfer(b, 8) }), 16*roundTrip)
				n.expectRail(0, 1, a, b)
				n.cable(n.b, 1).Restore()
				n.Sleep(20 * roundTrip)
				n.expectRail(1, 2, a, b)
			})
		})
	}
}

func TestLinkThatHidesItsRailsHasOnlyTheFirst(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
		h := hostWithRails(n.Network, 2)
		bond := h.ListenAll()
		n.b = n.Open(h, (&variant{wire: n.wire}).transport(func() udp.Link { return struct{ udp.Link }{bond} }, nil))
		a, b := n.ends()
		a.ConnectWith(b, verbs.ConnParams{Rails: []netip.AddrPort{bond.Addr(), udp.Rails(bond)[1].Addr()}, Rail: 1}, verbs.ConnParams{})
		a.Transfer(b, 8)
		assert.NotZero(t, n.b.Counters().Strays)
	})
}

func TestPatienceEndsAConnectionThatIsDeadOnEveryRail(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
		a, b := n.pair(1)
		n.Partition(n.a, n.b)
		waited := n.took(func() { assert.Equal(t, verbs.RetryExceeded, a.Do(writeTo(b, 8))) })
		assert.InDelta(t, roce.DefaultPatience, waited, float64(time.Second))
		n.Sleep(time.Second)
		sent := n.Counters().Sent
		n.Sleep(time.Minute)
		assert.Equal(t, sent, n.Counters().Sent)
	})
}

func TestRefusalReachesAPeerWhoseRailHasDied(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
		a, _ := n.pair(1)
		n.cable(n.b, 1).CutOutgoing()
		assert.Equal(t, verbs.RemoteAccessError, a.Do(verbs.SendWR{Opcode: verbs.Write, RKey: 1, Buf: make([]byte, 8)}))
	})
}

func TestSteeringMovesBothEnds(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
		a, b := n.pair(0)
		idle, _ := n.ends()
		a.Inside(func(engine verbs.Engine) { assert.ErrorIs(t, engine.Steer(idle.QP, 0), verbs.ErrInvalid) })
		b.Inside(func(engine verbs.Engine) {
			assert.ErrorIs(t, engine.Steer(b.QP, 2), verbs.ErrInvalid)
			assert.ErrorIs(t, engine.Steer(b.QP, -256), verbs.ErrInvalid)
			assert.NoError(t, engine.Steer(b.QP, 1))
		})
		n.Sleep(comeback)
		n.expectRail(1, 1, a, b)
		a.Transfer(b, 8)
	})
}

func TestRailsMayDifferInNumberAndMTU(t *testing.T) {
	onRails(t, sim.Config{MTU: 9000}, 3, func(t *testing.T, n *railed) {
		h := hostWithRails(n.Network, 2)
		h.Interface(1).SetMTU(1500)
		n.b = n.nodeOn(h)
		a, b := n.pair(0)
		n.cable(n.b, 0).Cut()
		a.Transfer(b, 100_000)
		n.expectRail(1, 1, a, b)

		// The dialler is wrong about a rail that the listener lacks, and asks for it.
		single := n.node(1)
		a, b = n.a.NewEnd(verbs.QPConfig{}), single.NewEnd(verbs.QPConfig{})
		a.ConnectWith(b, verbs.ConnParams{Rails: []netip.AddrPort{single.Addr(), netip.AddrPortFrom(n.b.Rails()[1].Addr(), 1)}, Rail: 1}, verbs.ConnParams{})
		a.Transfer(b, 100_000)
		assert.Zero(t, a.QP.Query().Rail+b.QP.Query().Rail)
	})
}

func TestBadRailsAreRefused(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
		a, _ := n.ends()
		first, second := n.b.Rails()[0], n.b.Rails()[1]
		for want, params := range map[string]verbs.ConnParams{
			"no rail 2":             {Rails: n.b.Rails(), Rail: 2},
			"no rail -1":            {Rails: n.b.Rails(), Rail: -1},
			"no address for rail 1": {Rail: 1},
			"the first rail is":     {Rails: []netip.AddrPort{second, first}},
			"another IP version":    {Rails: []netip.AddrPort{first, netip.MustParseAddrPort("[::1]:1")}},
		} {
			err := a.StartDial(n.b, params)
			assert.ErrorIs(t, err, verbs.ErrInvalid)
			assert.ErrorContains(t, err, want)
		}
		_, err := a.QP.Connect(a.Context(), second, verbs.ConnParams{})
		assert.ErrorContains(t, err, "must be dialled at its first")
	})
}

func TestOnlyTheKeyAddsAnAddress(t *testing.T) {
	t.Parallel()
	nictest.Simulate(t, sim.Config{}, func(network *nictest.Network) {
		// iWARP's CRC does not cover the addresses, so a packet can be sent again from elsewhere.
		n := &railed{Network: network, t: t, wire: udpWire}
		n.a, n.b = n.node(2), n.node(2)
		var recorded [][]byte
		n.Tap = func(p sim.Packet) bool {
			if p.From == n.a.Rails()[1] {
				recorded = append(recorded, slices.Clone(p.Data))
			}
			return true
		}
		a, b := n.pair(1)
		a.Transfer(b, 8)
		n.Sleep(time.Second)
		duplicates := n.b.Counters().Duplicates
		stranger := netip.AddrPortFrom(n.a.Rails()[1].Addr(), 1)
		for _, packet := range recorded {
			n.Inject(stranger, n.b.Rails()[1], packet)
		}
		n.Sleep(time.Second)
		counters := n.b.Counters()
		assert.EqualValues(t, len(recorded), counters.Strays+counters.Refused)
		assert.Equal(t, duplicates, counters.Duplicates)
		b.Transfer(a, 8)
	})
	nictest.Simulate(t, sim.Config{}, func(n *nictest.Network) {
		here, there := hostWithRails(n, 2), hostWithRails(n, 2)
		a, b := n.NodeOn(here, here.ListenAll(), roce.Config{Key: []byte("another")}), n.NodeOn(there, there.ListenAll(), roce.Config{})
		b.Serve(func(verbs.Engine, verbs.ConnRequest) { t.Error("the request was admitted") })
		_, err := a.NewEnd(verbs.QPConfig{}).Dial(b, verbs.ConnParams{Rails: b.Rails(), Rail: 1})
		assert.ErrorContains(t, err, "different keys")
	})
}

func TestEachRequestTakesEffectOnceWhileRailsComeAndGo(t *testing.T) {
	const rails = 3
	strikes := []func(sim.Interface){sim.Interface.Cut, sim.Interface.CutOutgoing, sim.Interface.CutIncoming, sim.Interface.Disable, sim.Interface.Jam}
	for seed := range testenv.Seeds(4, 150) {
		config := sim.Config{Seed: seed, IPv6: seed%2 == 1, Faults: sim.Faults{Loss: 0.02, Duplicate: 0.02, Reorder: 0.02, Corrupt: 0.01}}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			onRails(t, config, rails, func(t *testing.T, n *railed) {
				random := rand.New(rand.NewPCG(seed, 0))
				upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
				var streams []*verbstest.Stream
				var ends []*verbstest.End
				for rail := range rails {
					a, b := n.pair(rail)
					ends = append(ends, a, b)
					streams = append(streams, verbstest.NewStream(a, b, 40_000), verbstest.NewStream(b, a, 40_000))
				}
				for _, s := range streams {
					s.AddRandom(random, 60, []int{0, 8, 1500, 30_000})
				}
				done := false
				work := []func(){func() {
					verbstest.Exchange(n, func(uint64) { n.Sleep(upTo(50 * time.Millisecond)) }, streams...)
					done = true
				}}
				for rail := range rails {
					work = append(work, func() {
						for n.Sleep(upTo(400 * time.Millisecond)); !done; n.Sleep(upTo(800 * time.Millisecond)) {
							cable := n.cable(verbstest.Pick(random, n.a, n.b), rail)
							verbstest.Pick(random, strikes...)(cable)
							n.Sleep(upTo(600 * time.Millisecond))
							cable.Restore()
						}
					})
				}
				n.Together(work...)
				n.Sleep(3 * time.Second)
				for _, s := range streams {
					s.Check()
				}
				for i, end := range ends {
					assert.Equal(t, i/2, end.QP.Query().Rail)
				}
				assert.NotZero(t, n.a.Counters().Migrations)
			})
		})
	}
}

func TestBondOfSockets(t *testing.T) {
	t.Parallel()
	open := func() *verbstest.Node {
		bond, err := udp.Bond(nictest.Socket(t, nictest.IPv4), nictest.Socket(t, nictest.IPv4))
		require.NoError(t, err)
		return nictest.Open(t, shm.Wrap(roce.New(bond, roce.Config{}), shm.Config{}))
	}
	from, to := open(), open()
	require.Len(t, to.Rails(), 2)
	for _, kind := range []verbs.QPType{verbs.RC, verbs.UC} { // only RC takes shared memory
		a, b := from.NewEnd(verbs.QPConfig{Type: kind, Priority: verbs.High}), to.NewEnd(verbs.QPConfig{Type: kind})
		stop := b.Serve(func(engine verbs.Engine, request verbs.ConnRequest) {
			assert.Equal(t, []any{from.Addr(), 1, verbs.High}, []any{request.From, request.Rail, request.Priority})
			b.Offer(verbs.ConnParams{})(engine, request)
		})
		_, err := a.Dial(to, verbs.ConnParams{Rails: to.Rails(), Rail: 1})
		require.NoError(t, err)
		a.Transfer(b, 1000)
		stop()
	}
}

func TestSiblingSharesWindows(t *testing.T) {
	onRails(t, sim.Config{}, 2, func(t *testing.T, n *railed) {
		_, main := n.pair(0)
		write := verbs.SendWR{Opcode: verbs.Write, RKey: main.Bind(make([]byte, 8), verbs.RemoteWrite, main.QP), Buf: make([]byte, 8)}
		a := n.a.NewEnd(verbs.QPConfig{})
		a.Connect(n.b.NewEnd(verbs.QPConfig{Sibling: main.QP}))
		a.Succeed(write)
		other, _ := n.pair(1)
		assert.Equal(t, verbs.RemoteAccessError, other.Do(write))
		require.NoError(t, main.QP.Close())
		assert.Equal(t, verbs.RemoteAccessError, a.Do(write))

		pd, err := n.a.AllocPD()
		require.NoError(t, err)
		_, err = pd.CreateQP(verbs.QPConfig{SendCQ: a.SendCQ, RecvCQ: a.RecvCQ, Sibling: a.QP})
		assert.ErrorIs(t, err, verbs.ErrInvalid)
	})
}
