package path

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

const (
	jumbo = 9000
	// pieceHeader is about what makes a piece longer than its share of a packet.
	pieceHeader = 42
)

var jumboNetwork = sim.Config{MTU: jumbo}

func isForPath(p sim.Packet) bool {
	return bytes.Contains(p.Data[:min(len(p.Data), 28)], []byte("VRP"))
}

func isPiece(p sim.Packet) bool {
	return bytes.Contains(p.Data[:min(len(p.Data), 28)], []byte("VRP\x00"))
}

func TestN6AnyNarrowHopIsPassed(t *testing.T) {
	each(t, datagramWires, func(t *testing.T, w wire) {
		for seed := range testenv.Seeds(13, 1000) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				config := sim.Config{
					Seed: seed, MTU: verbstest.Pick(random, 1500, jumbo, jumbo), IPv6: seed%2 == 0, Segments: verbstest.Pick(random, 1, 64),
					SendBuffer: verbstest.Pick(random, 0, 20_000), Delay: verbstest.Pick(random, 0, 0, 20*time.Millisecond),
					Faults: verbstest.Pick(random, sim.Faults{}, sim.Faults{Loss: 0.01, Duplicate: 0.01, Reorder: 0.01, Corrupt: 0.01}),
				}
				w.disable = verbstest.Pick(random, 0, 0, roce.SelectiveRepeat)
				simulate(t, config, func(s *simulation) {
					a, b := s.pair(w)
					mtu := verbstest.Pick(random, 576, 1280, 1280+random.IntN(config.MTU-1290))
					s.narrow(mtu, verbstest.Pick(random, []*end{a}, []*end{b}, []*end{a, b})...)
					converse(t, a, b)
					assert.NotZero(t, s.network.Counters().TapDrops)
				})
			})
		}
	})
}

func TestN6SearchIsBriefAndWastesLittle(t *testing.T) {
	each(t, datagramWires, func(t *testing.T, w wire) {
		simulate(t, jumboNetwork, func(s *simulation) {
			a, b := s.pair(w)
			s.narrow(1280, a, b)
			converse(t, a, b)
			assert.Less(t, s.Now(), 200*time.Millisecond)

			s.Sleep(10 * time.Millisecond)
			counters, sent, received := s.network.Counters(), a.Counters().PacketsSent+b.Counters().PacketsSent, a.Counters().PacketsReceived+b.Counters().PacketsReceived
			assert.EqualValues(t, counters.Sent, sent)
			assert.EqualValues(t, counters.Delivered, received)

			drops := s.network.Counters().TapDrops
			assert.InDelta(t, pieceHeader+(jumbo-28)/8, s.longest(func() { a.Transfer(b, 100*jumbo) }), 5, "eight pieces")
			assert.Equal(t, drops, s.network.Counters().TapDrops)
		})
	})
}

func TestN6FixedMTUFailsAndNamesTheCause(t *testing.T) {
	fixed := verbs.ConnParams{PathMTU: 4096}
	each(t, datagramWires, func(t *testing.T, w wire) {
		for _, connect := range []func(a, b *end){
			func(a, b *end) { a.ConnectWith(b, fixed, verbs.ConnParams{}) },
			func(a, b *end) { a.ConnectByHand(b, verbs.QPAttr{PathMTU: fixed.PathMTU}) },
		} {
			simulate(t, jumboNetwork, func(s *simulation) {
				a, b := s.node(w).NewEnd(verbs.QPConfig{}), s.node(w).NewEnd(verbs.QPConfig{})
				s.narrow(1280, a, b)
				connect(a, b)
				a.Transfer(b, 8)
				expectBlameOnMTU(t, a, b)
			})
		}
	})
}

func TestN6PathThatShrinksAndGrowsIsFollowed(t *testing.T) {
	each(t, datagramWires, func(t *testing.T, w wire) {
		simulate(t, jumboNetwork, func(s *simulation) {
			a, b := s.pair(w)
			for _, mtu := range []int{jumbo, 5000, 1280, 3100, jumbo} {
				s.narrow(mtu, a, b)
				converse(t, a, b)
				s.Sleep(time.Minute)
				longest := s.longest(func() { a.Transfer(b, 10*jumbo) })
				assert.InDelta(t, 0.9*float64(mtu), longest, 0.1*float64(mtu))
			}
		})
	})
}

func TestN6HealthyPathIsNeverSearched(t *testing.T) {
	each(t, datagramWires, func(t *testing.T, w wire) {
		simulate(t, jumboNetwork, func(s *simulation) {
			s.tap = func(p sim.Packet) bool { return assert.False(t, isForPath(p)) }
			a, b := s.pair(w)
			converse(t, a, b)
			s.Sleep(time.Minute)
		})
	})
}

func TestN6LossIsNotTakenForASmallMTUForLong(t *testing.T) {
	each(t, datagramWires, func(t *testing.T, w wire) {
		mistakes := 0
		for seed := range uint64(4) {
			simulate(t, sim.Config{Seed: seed, MTU: jumbo}, func(s *simulation) {
				a, b := s.pair(w)
				s.network.SetFaults(sim.Faults{Loss: 0.6})
				s.tap = func(p sim.Packet) bool {
					if isPiece(p) {
						mistakes++
					}
					return !isForPath(p) || len(p.Data) < jumbo-28 // by the worst of luck, no full probe arrives
				}
				a.Transfer(b, mebibyte)
				s.network.SetFaults(sim.Faults{})
				s.tap = nil
				s.Sleep(time.Minute)
				s.tap = func(p sim.Packet) bool { return assert.False(t, isPiece(p)) }
				a.Transfer(b, jumbo)
			})
		}
		assert.NotZero(t, mistakes, "no packet ever went in pieces")
	})
}

func TestDeadPeerIsNotBlamedOnTheMTU(t *testing.T) {
	each(t, datagramWires, func(t *testing.T, w wire) {
		simulate(t, jumboNetwork, func(s *simulation) {
			a, b := s.pair(w)
			s.narrow(0, a, b)
			require.Equal(t, verbs.RetryExceeded, a.Do(verbs.SendWR{Buf: make([]byte, mebibyte)}))
			assert.NotContains(t, a.Event(verbs.Failed).Err.Error(), "MTU")
		})
	})
}

func TestN5ReliableDatagramsReachASmallerMTU(t *testing.T) {
	simulate(t, jumboNetwork, func(s *simulation) {
		h := s.network.NewHost()
		h.SetMTU(1500)
		config := verbs.QPConfig{Type: verbs.RD}
		a, b := s.node(overUDP).NewEnd(config), s.open(h, overUDP.transport(h.Listen, nil)).NewEnd(config)
		a.Connect(b)
		converse(t, a, b)
		assert.NotZero(t, s.network.Counters().MTUDrops)
	})
}

// A replay from elsewhere gets no answer, and reaches no queue pair.
func TestStrangersGainNothingFromProbesOrPieces(t *testing.T) {
	each(t, datagramWires, func(t *testing.T, w wire) {
		simulate(t, jumboNetwork, func(s *simulation) {
			a, b := s.pair(w)
			s.narrow(1280, a)
			var recorded [][]byte
			from, hop := a.Addr(), s.tap
			s.tap = func(p sim.Packet) bool {
				if isForPath(p) && p.From == from {
					recorded = append(recorded, append([]byte(nil), p.Data...))
				}
				return hop(p)
			}
			a.Transfer(b, 10*jumbo)
			require.NotEmpty(t, recorded)
			s.Sleep(10 * time.Millisecond)

			stranger, to, before := s.network.NewHost().Listen().Addr(), b.Addr(), b.Counters()
			s.tap = func(p sim.Packet) bool { return assert.NotEqual(t, stranger, p.To) }
			for _, data := range recorded {
				s.network.Inject(stranger, to, data)
				s.Sleep(10 * time.Microsecond)
			}
			after := b.Counters()
			assert.Greater(t, after.Strays+after.BadCRC, before.Strays+before.BadCRC)
			assert.Equal(t, before.Duplicates, after.Duplicates)
			converse(t, a, b)
		})
	})
}
