package roce_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

// A fixedWindow is a controller that only counts its reports.
type fixedWindow struct {
	window, delivered, lost, marks int
}

func (c *fixedWindow) Window() int               { return c.window }
func (c *fixedWindow) OnDelivered(packets int)   { c.delivered += packets }
func (c *fixedWindow) OnLoss(loss recovery.Loss) { c.lost += loss.Packets }
func (c *fixedWindow) OnMark()                   { c.marks++ }

// warmPair returns a connection whose first end uses the controller, and has measured the round trip.
func warmPair(net *network, disable roce.Extensions, controller recovery.Controller) (a, b *end) {
	config := roce.Config{Disable: disable, NewController: func() recovery.Controller { return controller }}
	a, b = verbstest.Pair(net.Node(config), net.Node(roce.Config{}))
	net.Sleep(10 * time.Millisecond) // until b's background watches its link
	for range 8 {
		a.Ping()
	}
	return a, b
}

func TestOnlyGoBackNResendsWhatArrived(t *testing.T) {
	for disable, resent := range map[roce.Extensions]int{0: 3, roce.SelectiveRepeat: 19} {
		simulate(t, func(net *network) {
			a, b := warmPair(net, disable, recovery.NewController())
			drop(t, net, 3, withOpcode(wire.SendMiddle))
			a.Transfer(b, 20*fullPayload)
			assert.EqualValues(t, resent, a.Counters().Retransmissions)
			assert.Zero(t, b.Counters().Duplicates)
		})
	}
}

func TestOnlyMissingResponsesAreReadAgain(t *testing.T) {
	simulate(t, func(net *network) {
		a, b := warmPair(net, 0, recovery.NewController())
		want, got := verbstest.Bytes(1, 10*fullPayload), make([]byte, 10*fullPayload)
		before := b.Counters().PacketsSent
		drop(t, net, 2, withOpcode(wire.ReadResponseMiddle))
		assert.Equal(t, verbs.Success, a.Do(verbs.SendWR{Opcode: verbs.Read, Buf: got, RKey: b.Register(want, verbs.RemoteAll)}))
		assert.Equal(t, want, got)
		assert.EqualValues(t, 10+2, b.Counters().PacketsSent-before)
	})
}

func TestReadsBehindAGapRevealIt(t *testing.T) {
	for opcode, lost := range map[verbs.Opcode]wire.Opcode{verbs.Write: wire.WriteOnly, verbs.Read: wire.ReadRequest} {
		simulate(t, func(net *network) {
			controller := &fixedWindow{window: 64}
			a, b := warmPair(net, 0, controller)
			read := verbs.SendWR{Opcode: verbs.Read, Buf: make([]byte, 8*fullPayload)}
			read.RKey = b.Register(make([]byte, len(read.Buf)), verbs.RemoteAll)
			drop(t, net, 1, withOpcode(lost))
			a.Post(verbs.SendWR{Opcode: opcode})
			for read.ID = 1; read.ID < 3; read.ID++ {
				a.Post(read)
			}
			a.Expect(a.SendCQ, verbs.Success, verbs.Success, verbs.Success)
			assert.EqualValues(t, 1, a.Counters().Retransmissions)
			assert.Zero(t, a.Counters().Probes)
			assert.Equal(t, 1, controller.lost)
		})
	}
}

func TestProbeRepairsALostTailAndKeepsTheWindow(t *testing.T) {
	// Go-back-N probes with the oldest packet, so only a lone one is repaired without counting as a loss.
	for disable, size := range map[roce.Extensions]int{0: 3 * fullPayload, roce.SelectiveRepeat: 8} {
		for _, ack := range []bool{false, true} {
			simulate(t, func(net *network) {
				controller := &fixedWindow{window: 64}
				a, b := warmPair(net, disable, controller)
				drop(t, net, 1, func(p wire.Packet) bool { return ack && p.Opcode == wire.Acknowledge || !ack && p.Opcode.IsLast() })
				start := net.Now()
				a.Transfer(b, size)
				assert.Less(t, net.Now()-start, 200*time.Microsecond)
				assert.NotZero(t, a.Counters().Probes)
				assert.Zero(t, controller.lost)
			})
		}
	}
}

func TestPingPongSendsNoAcknowledgements(t *testing.T) {
	const rounds = 200
	acks := func(disable roce.Extensions) (n uint64) {
		simulate(t, func(net *network) {
			a, b := net.Pair(roce.Config{Disable: disable})
			play := func(e *end, serves bool) func() {
				return func() {
					for turn := range 2 * rounds {
						if serves == (turn%2 == 0) {
							e.Post(verbs.SendWR{Flags: verbs.Unhurried})
						} else {
							e.PostRecv(0, nil)
							e.Expect(e.RecvCQ, verbs.Success)
						}
					}
				}
			}
			net.Together(play(b, false), func() {
				net.Sleep(time.Microsecond)
				play(a, true)()
			})
			n = a.Counters().AcksSent + b.Counters().AcksSent
		})
		return n
	}
	assert.Zero(t, acks(0))
	assert.NotZero(t, acks(roce.PiggybackedAcks))
}

func TestReceiveWindowIsSharedAmongSenders(t *testing.T) {
	simulate(t, func(net *network) {
		const senders = 8
		hub := net.Node(roce.Config{})
		var transfers []func()
		var first netip.AddrPort
		for i := range senders {
			a, b := verbstest.Pair(net.Node(roce.Config{}), hub)
			transfers = append(transfers, func() { a.Transfer(b, 300_000) })
			if i == 0 {
				first = a.Addr()
			}
		}
		window := 0
		net.Tap = func(p sim.Packet) bool {
			if p.To == first {
				window = decode(t, p.Data).Trailer.Window().Packets()
			}
			return true
		}
		transfers[0]()
		alone := window
		net.Together(transfers...)
		assert.InDelta(t, alone/senders, window, 1)
		net.Sleep(50 * time.Millisecond)
		transfers[0]()
		assert.Equal(t, alone, window)
	})
}

func TestCustomControllerSetsTheWindow(t *testing.T) {
	simulate(t, func(net *network) {
		controller := &fixedWindow{window: 3}
		a, b := warmPair(net, 0, controller)
		heal := net.Partition(a.Node, b.Node)
		net.Together(func() { a.Transfer(b, 50*fullPayload) }, func() {
			net.Sleep(10 * time.Microsecond)
			assert.Equal(t, 3, net.Counters().PartitionDrops)
			heal()
		})
		assert.NotZero(t, controller.lost)
		assert.Greater(t, controller.delivered, 25)
	})
}
