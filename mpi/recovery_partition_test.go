package mpi_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// parted runs a program once the links that are chosen have failed for good. No rank leaves while another may need it.
func parted(t *testing.T, wire mpi.Wire, size int, cut func(a, b int) bool, p program) {
	network, hosts := newNetwork(wire, sim.Config{}), make([]*sim.Host, size)
	outlive(t, network, size, func(world *mpi.Comm, h *sim.Host) {
		hosts[world.Rank()] = h
		h.Sleep(promptly - h.Now())
		for other := range size {
			if cut(world.Rank(), other) {
				network.Partition(h, hosts[other])
			}
		}
		h.Sleep(promptly)
		p(world, h)
		h.Sleep(time.Minute)
	})
}

func TestOnlyOneSideOfAPartitionGoesOn(t *testing.T) {
	for i, c := range []struct {
		sides  string // of each rank
		winner byte
	}{{"ab", 'a'}, {"abb", 'b'}, {"aabb", 'a'}, {"abba", 'a'}, {"abbb", 'b'}, {"aabbb", 'b'}, {"abc", 0}, {"abbc", 0}} {
		apart := func(a, b int) bool { return c.sides[a] != c.sides[b] }
		parted(t, wireOf(i), len(c.sides), apart, func(world *mpi.Comm, _ *sim.Host) {
			next, err := world.Shrink()
			if c.sides[world.Rank()] != c.winner {
				requireError(t, err, mpi.ErrCutOff, "ranks are in touch")
				next, err = world.ShrinkAnyway()
			}
			require.NoError(t, err, c.sides)
			requireUsable(t, next)
		})
	}
}

// withTwoLeaders has ranks 0 and 1 both lead, and rank 2 vote for each in turn. Which it ends up with depends on when they come.
func withTwoLeaders(t *testing.T, newProgram func() program) {
	for late := range 3 {
		for _, delay := range []time.Duration{0, time.Second / 2, 3 * time.Second} {
			p := newProgram()
			parted(t, mpi.RoCE, 3, func(a, b int) bool { return a+b == 1 }, func(world *mpi.Comm, h *sim.Host) {
				if world.Rank() == late {
					h.Sleep(delay)
				}
				p(world, h)
			})
		}
	}
}

func TestOnlyOneOfTwoLeadersGoesOn(t *testing.T) {
	withTwoLeaders(t, func() program {
		cutOff := 0
		return func(world *mpi.Comm, h *sim.Host) {
			if next, err := world.Shrink(); err == nil {
				requireUsable(t, next)
			} else {
				require.ErrorIs(t, err, mpi.ErrCutOff)
				cutOff++
			}
			h.Sleep(time.Minute)
			require.Equal(t, 1, cutOff)
		}
	})
}

func TestTwoLeadersDoNotShareACommunicator(t *testing.T) {
	withTwoLeaders(t, func() program {
		return func(world *mpi.Comm, h *sim.Host) {
			switch next, err := world.ShrinkAnyway(); {
			case err != nil:
				require.ErrorIs(t, err, mpi.ErrCutOff)
			case world.Rank() < 2:
				require.NoError(t, mpi.Send(next, []byte(next.Group().String()), next.Size()-1, 0))
			default:
				h.Sleep(10 * time.Second)
				expect(t, next, []byte(next.Group().String()), 0, 0)
				require.Empty(t, world.Activity(1).Unexpected)
			}
		}
	})
}

// Were rank 2 to take the others for dead, it would wait in Shrink while they waited for its part in their next step.
func TestRankThatLosesOnlyTheLeaderGetsTheSameOutcome(t *testing.T) {
	network, hosts := newNetwork(mpi.RoCE, sim.Config{}), make([]*sim.Host, 3)
	outlive(t, network, len(hosts), func(world *mpi.Comm, h *sim.Host) {
		if hosts[world.Rank()] = h; world.Rank() == 1 {
			h.Sleep(promptly) // until rank 2 has voted
			network.Partition(hosts[0], hosts[2])
		}
		flag, dead, err := world.Agree(^(1 << world.Rank()))
		require.NoError(t, err)
		require.Equal(t, verdict{^uint64(7), nil}, verdict{flag, dead})
		h.Sleep(time.Minute)
	})
}

func TestReceiveFromAnySourceNoticesASenderThatGaveUpAndLeft(t *testing.T) {
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		network, hosts := newNetwork(wire, sim.Config{}), make([]*sim.Host, 2)
		outlive(t, network, len(hosts), func(world *mpi.Comm, h *sim.Host) {
			if hosts[world.Rank()] = h; world.Rank() == 1 {
				h.Sleep(time.Minute)
				requireRank0Error(t, recv(world, []byte{}, mpi.AnySource, 0))
				return
			}
			h.Sleep(promptly)
			network.Partition(h, hosts[1])
			require.ErrorAs(t, mpi.Ssend(world, []byte{}, 1, 0), new(*mpi.PeerError))
		})
	})
}

// Only rank 1 can reach rank 0. It leaves the news to rank 2, and the ring passes over rank 0 on its way back.
func TestRevocationCrossesAGapInTheRing(t *testing.T) {
	parted(t, mpi.RoCE, 4, func(a, b int) bool { return a == 0 && b > 1 }, func(world *mpi.Comm, _ *sim.Host) {
		if world.Rank() == 1 {
			require.NoError(t, world.Revoke())
		}
		require.ErrorIs(t, recv(world, []byte{}, 1, 0), mpi.ErrRevoked)
	})
}

// Rank 0 gives up telling rank 1 that it has dropped a broadcast, and stays until rank 2 has taken a long message.
func TestRankThatIsStillLeavingRefusesAsOneThatHasLeft(t *testing.T) {
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		network, hosts := newNetwork(wire, sim.Config{}), make([]*sim.Host, 3)
		outlive(t, network, len(hosts), func(world *mpi.Comm, h *sim.Host) {
			switch hosts[world.Rank()] = h; world.Rank() {
			case 0:
				h.Sleep(promptly)
				network.Partition(h, hosts[1])
				require.NoError(t, mpi.Isend(world, payload(0, rendezvous), 2, 0).Free())
				require.NoError(t, mpi.Ibcast(world, []byte{0}, 1).Free())
			case 1:
				h.Sleep(time.Second)
				network.Heal(h, hosts[0])
				require.ErrorIs(t, mpi.Ssend(world, []byte{}, 0, 0), mpi.ErrLeft)
			default:
				h.Sleep(time.Minute)
			}
		})
	})
}

// A call of several steps must not take a revocation between two of them for the communicator's Close.
func TestWindowThatIsMadeDuringARevocationFailsWithIt(t *testing.T) {
	for delay := time.Duration(0); delay < 100*time.Microsecond; delay += 2 * time.Microsecond {
		simulateOn(t, newNetwork(mpi.RoCE, sim.Config{}), 2, func(world *mpi.Comm, h *sim.Host) {
			connectAll(t, world)
			if h.Sleep(promptly - h.Now()); world.Rank() == 0 {
				defer spawn(h, func() {
					h.Sleep(delay)
					require.NoError(t, world.Revoke())
				})()
			}
			if w, err := mpi.AllocateWin[int](world, 1); err != nil {
				require.ErrorIs(t, err, mpi.ErrRevoked)
			} else {
				require.NoError(t, w.Close())
			}
			require.ErrorIs(t, recv(world, []byte{}, 0, 0), mpi.ErrRevoked)
			_, _, err := world.Agree(0)
			require.NoError(t, err)
		})
	}
}

func TestReceiveFromAnySourceNoticesASenderThatCouldNeverConnect(t *testing.T) {
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		for _, dials := range []bool{false, true} {
			parted(t, wire, 3, func(a, b int) bool { return a == 0 && b != 0 }, func(world *mpi.Comm, _ *sim.Host) {
				if world.Rank() == 0 {
					return
				}
				if dials {
					requireRank0Error(t, mpi.Ssend(world, []byte{}, 0, 0))
				}
				requireRank0Error(t, recv(world, []byte{}, mpi.AnySource, 0))
			})
		}
	})
}

// Init probes multicast with collectives, which end sooner at some ranks than at others.
func TestRevocationDoesNotFailARankThatIsStillJoining(t *testing.T) {
	for seed := range uint64(10) {
		network := newNetwork(mpi.RoCE, sim.Config{Seed: seed, Faults: sim.Faults{Loss: 0.2}})
		simulateOn(t, network, 5, func(world *mpi.Comm, _ *sim.Host) {
			if world.Rank() == 0 {
				require.NoError(t, world.Revoke())
			}
			require.ErrorIs(t, recv(world, []byte{}, 0, 0), mpi.ErrRevoked)
			_, _, err := world.Agree(0)
			require.NoError(t, err)
		}, mpi.WithMulticast())
	}
}

func TestSendThatOutlivesItsCommunicatorHearsOfARevocation(t *testing.T) {
	simulate(t, 2, func(world *mpi.Comm, h *sim.Host) {
		c := orNil(world.Dup())
		if world.Rank() == 0 {
			sent := mpi.Issend(c, []byte{}, 1, 0)
			require.NoError(t, c.Close())
			require.ErrorIs(t, wait(sent), mpi.ErrRevoked)
		} else {
			h.Sleep(promptly)
			require.NoError(t, c.Revoke())
		}
		require.NoError(t, world.Barrier())
	})
}
