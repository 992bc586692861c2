package mpi_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

var multicastKinds = []coll.Kind{coll.Barrier, coll.Bcast, coll.Allgather, coll.Allgatherv}

func byMulticast(t *testing.T, c *mpi.Comm) *mpi.Comm {
	for _, kind := range multicastKinds {
		c = using(t, c, kind, coll.Multicast)
	}
	return c
}

func hasMulticast(c *mpi.Comm) bool { return c.CollGroup().Traits()&coll.HasMulticast != 0 }

func isMulticast(p sim.Packet) bool { return p.To.Addr().IsMulticast() }

func eachDatagramWire(t *testing.T, f func(*testing.T, mpi.Wire)) {
	for _, wire := range []mpi.Wire{mpi.RoCE, mpi.IWARPUDP} {
		t.Run(wire.String(), func(t *testing.T) { f(t, wire) })
	}
}

// sentBy returns the bytes that the rank sends in a step and its aftermath.
func sentBy(t *testing.T, c *mpi.Comm, h *sim.Host, s step) int {
	h.Sleep(promptly - h.Now()%promptly)
	before := c.Counters().BytesSent
	requireStep(t, c, s)
	h.Sleep(promptly)
	return int(c.Counters().BytesSent - before)
}

func TestMulticastSendsTheDataOnce(t *testing.T) {
	eachDatagramWire(t, func(t *testing.T, wire mpi.Wire) {
		for _, ipv6 := range []bool{false, true} {
			simulateOn(t, newNetwork(wire, sim.Config{IPv6: ipv6}), 10, func(world *mpi.Comm, h *sim.Host) {
				require.True(t, hasMulticast(world))
				window := world.CollGroup().Setting().MulticastWindow
				for _, n := range []int{128 * kib, 4 * window} {
					sent := sentBy(t, world, h, step{kind: coll.Bcast, count: n / 4, root: 3})
					require.Equal(t, coll.Multicast, world.Algorithm().Algorithm)
					require.Less(t, sent, either(world.Rank() == 3, 0, n)+n/5, "of %d at rank %d", n, world.Rank())
				}
				const block = 16 * kib
				require.Less(t, sentBy(t, byMulticast(t, world), h, step{kind: coll.Allgather, count: block / 4}), 3*block/2)
			}, mpi.WithMulticast())
		}
	})
}

// Rank 9 hangs below rank 8 in the tree, which is stopped once it has reported both ready.
func TestMulticastReleasesABarrierPastTheTree(t *testing.T) {
	eachDatagramWire(t, func(t *testing.T, wire mpi.Wire) {
		simulateOn(t, newNetwork(wire, sim.Config{}), 10, func(world *mpi.Comm, h *sim.Host) {
			h.Sleep(either(world.Rank() == 0, promptly, 3*promptly) - h.Now())
			request := byMulticast(t, world).Ibarrier()
			if world.Rank() == 8 {
				h.Sleep(promptly)
				h.Pause(time.Second)
			}
			require.NoError(t, wait(request))
			require.GreaterOrEqual(t, h.Now(), 3*promptly)
			require.Equal(t, world.Rank() == 8, h.Now() > time.Second)
			requireUsable(t, world)
		}, mpi.WithMulticast())
	})
}

// multicastSteps has data that is empty, that goes unasked, that is announced, and that is longer than the window.
func multicastSteps(tr trial, size int) (steps []step) {
	for range 6 {
		kind, count := pick(tr.Rand, multicastKinds...), pick(tr.Rand, 0, 1, 2*kib, 2*kib+1, 9000)
		steps = append(steps, step{kind: kind, count: count, root: tr.IntN(size), salt: tr.IntN(kib)})
	}
	return append(steps, step{kind: coll.Bcast, count: 100*kib + tr.IntN(kib), root: tr.IntN(size)})
}

func TestMulticastIsRepaired(t *testing.T) {
	sweep(t, 9, func(t *testing.T, tr trial) {
		size := 2 + tr.IntN(10)
		steps := multicastSteps(tr, size)
		simulateOn(t, tr.network, size, func(world *mpi.Comm, h *sim.Host) {
			c := byMulticast(t, world)
			for _, s := range steps {
				dawdle(tr.Rand, h)
				requireStep(t, c, s)
			}
		}, mpi.WithMulticast())
	})
}

// All calls share one group, and all but their data and their communicator or key is the same.
func TestConcurrentMulticastsKeepApart(t *testing.T) {
	sweep(t, 9, func(t *testing.T, tr trial) {
		steps := multicastSteps(tr, 3)[:4]
		simulateOn(t, tr.network, 6, func(world *mpi.Comm, h *sim.Host) {
			half, err := world.Split(world.Rank()%2, -world.Rank())
			require.NoError(t, err)
			require.Equal(t, hasMulticast(world), hasMulticast(half))
			var ends []func()
			for _, s := range steps {
				for i, c := range []*mpi.Comm{world, world, world.Keyed(0), half, half.Keyed(0)} {
					s.salt = 2*i + either(c.Size() == world.Size(), world.Rank()%2, 0)
					dawdle(tr.Rand, h)
					p := s.part(c, apart)
					request := p.start(byMulticast(t, c))
					ends = append(ends, func() { p.require(t, wait(request)) })
				}
			}
			for _, end := range ends {
				end()
			}
		}, mpi.WithMulticast())
	})
}

func TestProbeFallsBackWithoutMulticast(t *testing.T) {
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		casts := 0
		network := newNetwork(wire, sim.Config{Tap: func(p sim.Packet) bool {
			casts += either(isMulticast(p), 0, 1)
			return !isMulticast(p)
		}})
		simulateOn(t, network, 4, func(world *mpi.Comm, h *sim.Host) {
			require.False(t, hasMulticast(world))
			require.Less(t, h.Now(), promptly)
			probes := casts
			require.Equal(t, wire != mpi.IWARPTCP, probes > 0)
			s := step{kind: coll.Bcast, count: 64 * kib}
			requireStep(t, world, s)
			require.NotEqual(t, coll.Multicast, world.Algorithm().Algorithm)
			requireStep(t, byMulticast(t, world), s)
			require.Equal(t, probes, casts)
		}, mpi.WithMulticast())
	})
}

func TestMulticastThatStopsCostsOnlyTime(t *testing.T) {
	eachDatagramWire(t, func(t *testing.T, wire mpi.Wire) {
		steps := multicastSteps(newTrial(wire, 0), 10)
		network := newNetwork(wire, sim.Config{Tap: func(p sim.Packet) bool { return !isMulticast(p) || p.Time < promptly }})
		simulateOn(t, network, 10, func(world *mpi.Comm, h *sim.Host) {
			require.True(t, hasMulticast(world))
			h.Sleep(promptly)
			for _, s := range steps {
				requireStep(t, byMulticast(t, world), s)
			}
			require.Less(t, h.Now(), 2*promptly)
		}, mpi.WithMulticast())
	})
}

// A repair waits for its own fragments to stop, and not for those of other calls.
func TestRepairIsNotHeldUpByOtherMulticasts(t *testing.T) {
	eachDatagramWire(t, func(t *testing.T, wire mpi.Wire) {
		const busyFor = 20 * time.Millisecond
		var muted *mpi.Comm
		network := newNetwork(wire, sim.Config{Tap: func(p sim.Packet) bool {
			return !isMulticast(p) || muted == nil || p.From.Addr() != muted.Addr().Addr()
		}})
		simulateOn(t, network, 3, func(world *mpi.Comm, h *sim.Host) {
			c := byMulticast(t, world)
			h.Sleep(promptly - h.Now())
			join := spawn(h, func() {
				for range busyFor / (50 * time.Microsecond) {
					if world.Rank() == 0 {
						h.Sleep(50 * time.Microsecond)
					}
					requireStep(t, c.Keyed(0), step{kind: coll.Bcast, count: 1})
				}
			})
			if world.Rank() == 1 {
				muted = world
			}
			requireStep(t, c, step{kind: coll.Bcast, count: 8 * kib, root: 1})
			require.Less(t, h.Now(), promptly+busyFor/4)
			join()
		}, mpi.WithMulticast())
	})
}

// Its parent in the tree may not have offered it the data yet.
func TestRankMayLeaveOnceMulticastHasServedIt(t *testing.T) {
	sweep(t, 30, func(t *testing.T, tr trial) {
		size := 2 + tr.IntN(11)
		s := multicastSteps(tr, size)[0]
		simulateOn(t, tr.network, size, func(world *mpi.Comm, h *sim.Host) {
			dawdle(tr.Rand, h)
			requireStep(t, byMulticast(t, world), s)
		}, mpi.WithMulticast())
	})
}

func TestMulticastGivesNothingToARankThatDisagrees(t *testing.T) {
	sweep(t, 30, func(t *testing.T, tr trial) {
		count := pick(tr.Rand, 1, 2*kib, 9000, 100*kib)
		d := newDispute(tr, 3+tr.IntN(8), step{kind: coll.Bcast, count: count})
		if tr.IntN(2) == 0 {
			d.other.count++
		} else {
			d.other.root, d.harmless = (d.usual.root+1)%d.size, true
		}
		if count < 10*kib && tr.IntN(3) == 0 {
			d.usual.kind, d.other.kind, d.other.root, d.usual.root, d.other.count = coll.Allgather, coll.Allgather, 0, 0, count+1
		}
		d.view = func(world *mpi.Comm, _ bool) *mpi.Comm { return byMulticast(t, world) }
		t.Logf("%v against %v at rank %d of %d", d.usual, d.other, d.odd, d.size)
		d.settle(t, tr, mpi.WithMulticast())
	})
}
