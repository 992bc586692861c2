package mpi_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

var keepGoing = []mpi.Option{mpi.WithKeepGoing(), mpi.WithPatience(time.Second)}

// A killer cuts each victim off for good when it has sent so many packets, from the start of its part in the program.
type killer struct {
	armed   map[netip.Addr]int
	stopped map[netip.Addr]bool
}

func (k *killer) tap(p sim.Packet) bool {
	from := p.From.Addr()
	if left, armed := k.armed[from]; armed {
		k.armed[from], k.stopped[from] = left-1, left <= 0
	}
	return !k.stopped[from] && !k.stopped[p.To.Addr()]
}

// outlive is simulateOn without the count of bytes, as a NIC whose long packets go unanswered also probes the path.
func outlive(t *testing.T, network *network, size int, p program, opts ...mpi.Option) {
	t.Helper()
	require.NoError(t, mpitest.Simulate(network.Network, size, func(world *mpi.Comm, h *sim.Host) error {
		p(world, h)
		return nil
	}, slices.Concat(opts, keepGoing, []mpi.Option{mpi.WithWire(network.wire)})...), "on %s", network.wire)
}

// kill runs a program, in which a victim sees the death of all others. It returns the ranks that died before they returned.
func kill(t *testing.T, wire mpi.Wire, config sim.Config, size int, after map[int]int, p program) (dead []int) {
	k := &killer{map[netip.Addr]int{}, map[netip.Addr]bool{}}
	config.Tap = k.tap
	outlive(t, newNetwork(wire, config), size, func(world *mpi.Comm, h *sim.Host) {
		self := world.Addr().Addr()
		if n, victim := after[world.Rank()]; victim {
			k.armed[self], k.stopped[self] = n, n == 0
		}
		if p(world, h); k.stopped[self] {
			dead = append(dead, world.Rank())
		}
	})
	slices.Sort(dead)
	return dead
}

// atEveryStep kills a rank after each number of its packets, until it outlives the program.
func atEveryStep(size int, run func(victim, packets int) (dead []int)) {
	for victim := range size {
		for packets := 0; len(run(victim, packets)) > 0; {
			packets++
		}
	}
}

type verdict struct {
	flag uint64
	dead []int
}

func datagramWire(i int) mpi.Wire { return either(i%2 == 1, mpi.RoCE, mpi.IWARPUDP) }

// requireAgreed checks the verdicts of the ranks that survived, each of which cleared its own bit.
func requireAgreed(t *testing.T, verdicts []verdict, died []int, victims ...int) {
	t.Helper()
	var first *verdict
	for rank, v := range verdicts {
		if slices.Contains(died, rank) {
			continue
		}
		if first == nil {
			first = &v
		}
		require.Equal(t, *first, v, "rank %d, when %v died", rank, died)
		require.Zero(t, v.flag>>rank&1, "the flag of rank %d is lacking", rank)
		require.Subset(t, victims, v.dead)
	}
}

func TestSurvivorsAgreeWhereverARankDies(t *testing.T) {
	const size = 4
	atEveryStep(size, func(victim, packets int) []int {
		verdicts := make([]verdict, size)
		died := kill(t, datagramWire(victim), sim.Config{}, size, map[int]int{victim: packets}, func(world *mpi.Comm, _ *sim.Host) {
			flag, dead, err := world.Agree(^(1 << world.Rank()))
			require.NoError(t, err)
			verdicts[world.Rank()] = verdict{flag, dead}
		})
		if requireAgreed(t, verdicts, died, victim); packets == 0 {
			require.Equal(t, []int{victim}, verdicts[(victim+1)%size].dead)
		}
		return died
	})
}

func TestSurvivorsAgreeWhenLeaderAfterLeaderDies(t *testing.T) {
	for seed := range testenv.Seeds(testenv.Scale[uint64](50, 150), 3000) {
		tr := newTrial(mpi.RoCE, seed)
		size := 3 + tr.IntN(5)
		after, victims := map[int]int{}, []int{0, 1, tr.IntN(size)}
		for _, rank := range victims {
			after[rank] = tr.IntN(8 * size)
		}
		const rounds = 2
		verdicts := [rounds][]verdict{make([]verdict, size), make([]verdict, size)}
		config := sim.Config{Seed: seed, Faults: sim.Faults{Loss: pick(tr.Rand, 0, 0.1), Jitter: 20 * time.Microsecond}}
		died := kill(t, datagramWire(int(seed)), config, size, after, func(world *mpi.Comm, h *sim.Host) {
			for round := range rounds {
				dawdle(tr.Rand, h)
				flag, dead, err := world.Agree(^(1 << world.Rank()))
				require.NoError(t, err)
				verdicts[round][world.Rank()] = verdict{flag, dead}
			}
		})
		for round := range rounds {
			requireAgreed(t, verdicts[round], died, victims...)
		}
	}
}

// persevere repeats an attempt among the ranks that are left, until it has succeeded at all. It returns their world ranks.
func persevere(t *testing.T, world *mpi.Comm, attempt func(*mpi.Comm) error) string {
	for c := world; ; {
		err := attempt(c)
		if err != nil {
			require.True(t, errors.Is(err, mpi.ErrRevoked) || errors.As(err, new(*mpi.PeerError)), "%v", err)
			require.NoError(t, c.Revoke())
		}
		ok, dead, err := c.Agree(either[uint64](err != nil, 1, 0))
		require.NoError(t, err)
		if ok == 1 && len(dead) == 0 {
			return c.Group().String()
		}
		c = shrink(t, c, world)
	}
}

// shrink closes what it leaves behind, unless that is the world. It goes on without a quorum, which no victim has.
func shrink(t *testing.T, c, world *mpi.Comm) *mpi.Comm {
	next, err := c.Shrink()
	if errors.Is(err, mpi.ErrCutOff) {
		next, err = c.ShrinkAnyway()
	}
	if require.NoError(t, err); c != world {
		require.NoError(t, c.Close())
	}
	return next
}

func requireOneGroup(t *testing.T, groups []string, died []int) {
	t.Helper()
	var survivors []string
	for rank, group := range groups {
		if !slices.Contains(died, rank) {
			survivors = append(survivors, group)
		}
	}
	require.Len(t, slices.Compact(survivors), 1, "when %v died", died)
}

func TestSurvivorsRecoverWhereverARankDiesInACollective(t *testing.T) {
	const size = 4
	for i, kind := range kinds {
		for _, count := range []int{3, rendezvousCount} {
			t.Run(fmt.Sprint(kind, "/", count), func(t *testing.T) {
				t.Parallel()
				if count == rendezvousCount {
					testenv.Slow(t)
				}
				atEveryStep(size, func(victim, packets int) []int {
					// Past the handshakes, one packet of a long transfer is like the next.
					packets += max(packets-16, 0) * either(count == rendezvousCount, 0, 20)
					groups := make([]string, size)
					died := kill(t, datagramWire(i), sim.Config{}, size, map[int]int{victim: packets}, func(world *mpi.Comm, _ *sim.Host) {
						groups[world.Rank()] = persevere(t, world, func(c *mpi.Comm) error {
							p := step{kind: kind, count: count, root: 1 % c.Size(), op: sumOp}.part(c, 0)
							err := p.run(c)
							if err == nil {
								p.require(t, nil)
							}
							return err
						})
					})
					requireOneGroup(t, groups, died)
					return died
				})
			})
		}
	}
}

func TestSurvivorsShrinkAlikeWhereverARankDies(t *testing.T) {
	const size = 4
	atEveryStep(size, func(victim, packets int) []int {
		groups := make([]string, size)
		died := kill(t, datagramWire(victim+1), sim.Config{}, size, map[int]int{victim: packets}, func(world *mpi.Comm, _ *sim.Host) {
			require.NoError(t, world.Revoke())
			if c, err := world.Shrink(); world.Rank() != victim {
				require.NoError(t, err)
				groups[world.Rank()] = c.Group().String()
			} else if err == nil {
				require.Equal(t, size, c.Size())
				groups[victim] = c.Group().String()
			}
		})
		requireOneGroup(t, groups, died)
		return died
	})
}

func TestRankThatClosesInPlaceOfAgreeingCountsAsDead(t *testing.T) {
	for quitter := range 3 {
		simulate(t, 3, func(world *mpi.Comm, h *sim.Host) {
			c, err := world.Dup()
			require.NoError(t, err)
			if world.Rank() == quitter {
				h.Sleep(promptly)
				require.NoError(t, c.Close())
			} else {
				flag, dead, err := c.Agree(6)
				require.NoError(t, err)
				require.Equal(t, verdict{6, []int{quitter}}, verdict{flag, dead})
			}
			// The quitter must answer even while it expects another communicator.
			again, err := world.Dup()
			require.NoError(t, err)
			requireUsable(t, again)
		})
	}
}

func TestSurvivorsShrinkAgainAndAgainWhereverARankDies(t *testing.T) {
	const size = 4
	atEveryStep(size, func(victim, packets int) []int {
		groups := make([]string, size)
		died := kill(t, datagramWire(victim), sim.Config{}, size, map[int]int{victim: packets}, func(world *mpi.Comm, _ *sim.Host) {
			c := world
			for range 3 {
				c = shrink(t, c, world)
			}
			if groups[world.Rank()] = c.Group().String(); world.Rank() != victim {
				require.GreaterOrEqual(t, c.Size(), size-1)
			}
		})
		requireOneGroup(t, groups, died)
		return died
	})
}

// A tap decides whom a leader's last words reach: in the order of ranks, the next leader would always know the most.
func TestSurvivorsAgreeWhomeverADyingLeaderReaches(t *testing.T) {
	const size = 4
	for unreached := 1; unreached < size; unreached++ {
		for lastWords := range 5 {
			var addrs [size]netip.Addr
			var dies time.Duration
			left := -1
			config := sim.Config{Tap: func(p sim.Packet) bool {
				if left >= 0 && dies == 0 && p.From.Addr() == addrs[0] && p.To.Addr() == addrs[unreached] {
					if left--; left < 0 {
						dies = p.Time
					}
				}
				cut := dies > 0 && (p.Time > dies || p.To.Addr() == addrs[unreached])
				return !cut || p.From.Addr() != addrs[0] && p.To.Addr() != addrs[0]
			}}
			verdicts := make([]verdict, size)
			simulateOn(t, newNetwork(mpi.RoCE, config), size, func(world *mpi.Comm, h *sim.Host) {
				addrs[world.Rank()] = world.Addr().Addr()
				connectAll(t, world)
				c, err := world.Dup()
				require.NoError(t, err)
				if h.Sleep(promptly - h.Now()); world.Rank() == 0 {
					left = lastWords
				}
				flag, dead, err := c.Agree(^(1 << world.Rank()))
				require.NoError(t, err)
				verdicts[world.Rank()] = verdict{flag, dead}
				require.NoError(t, c.Close())
				for range 300 { // more than a rank remembers
					require.NoError(t, orNil(world.Self()).Close())
				}
				if c = shrink(t, world, world); world.Rank() != 0 {
					require.GreaterOrEqual(t, c.Size(), size-1)
				}
			}, keepGoing...)
			require.Positive(t, dies)
			requireAgreed(t, verdicts, []int{0}, 0)
		}
	}
}

// Rank 0 cannot reach rank 2, and dies. Rank 2 may then get the offer that leaves it out, or lead those that hold it.
func TestRankThatIsTakenForDeadGetsNoPlaceAmongTheSurvivors(t *testing.T) {
	const size = 4
	shunned := 0
	for packets, died := 0, true; died; packets++ {
		var addrs [size]netip.Addr
		var groups [size]mpi.Group
		apart := func(p sim.Packet) bool {
			return p.From.Addr() == addrs[0] && p.To.Addr() == addrs[2] || p.From.Addr() == addrs[2] && p.To.Addr() == addrs[0]
		}
		k := &killer{map[netip.Addr]int{}, map[netip.Addr]bool{}}
		network := newNetwork(mpi.RoCE, sim.Config{Tap: func(p sim.Packet) bool { return !apart(p) && k.tap(p) }})
		simulateOn(t, network, size, func(world *mpi.Comm, h *sim.Host) {
			rank := world.Rank()
			if addrs[rank] = world.Addr().Addr(); rank == 0 {
				k.armed[addrs[0]] = packets
			}
			c, err := world.ShrinkAnyway()
			if err == nil {
				groups[rank] = c.Group()
			} else {
				requireError(t, err, mpi.ErrCutOff, "go on without it")
				require.Equal(t, 2, rank)
				shunned++
			}
			if rank == 0 {
				died = k.stopped[addrs[0]]
			}
			h.Sleep(time.Minute)
		}, keepGoing...)
		require.Equal(t, groups[1].String(), groups[3].String())
	}
	require.Positive(t, shunned)
}

func TestSurvivorsRecoverWhereverARankDiesInMakingACommunicator(t *testing.T) {
	const size = 4
	for name, derive := range map[string]func(*mpi.Comm) (*mpi.Comm, error){
		"Dup":   (*mpi.Comm).Dup,
		"Split": func(c *mpi.Comm) (*mpi.Comm, error) { return c.Split(c.Rank()%2, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			atEveryStep(size, func(victim, packets int) []int {
				groups := make([]string, size)
				died := kill(t, datagramWire(victim), sim.Config{}, size, map[int]int{victim: packets}, func(world *mpi.Comm, _ *sim.Host) {
					groups[world.Rank()] = persevere(t, world, func(c *mpi.Comm) error {
						made, err := derive(c)
						if err == nil {
							err = errors.Join(made.Barrier(), made.Close())
						}
						return err
					})
				})
				requireOneGroup(t, groups, died)
				return died
			})
		})
	}
}

// The tap cannot see TCP, so here two victims are cut off at random times, on every wire and in every algorithm.
func TestSurvivorsRecoverFromDeathsInEveryAlgorithm(t *testing.T) {
	for seed := range testenv.Seeds(uint64(len(variants)), uint64(12*len(variants))) {
		v, tr := variants[int(seed)%len(variants)], newTrial(mpi.RoCE, seed)
		size, count := 3+tr.IntN(7), pick(tr.Rand, 3, 3, 3, eagerCount+1)
		choice := randomChoice(tr.Rand, v.kind, v.algorithm)
		victims := slices.Compact([]int{tr.IntN(size), tr.IntN(size)})
		network := newNetwork(wireOf(tr.IntN(3)), sim.Config{Seed: seed})
		hosts, groups := make([]*sim.Host, size), make([]string, size)
		outlive(t, network, size, func(world *mpi.Comm, h *sim.Host) {
			hosts[world.Rank()] = h
			if h.Sleep(promptly - h.Now()); slices.Contains(victims, world.Rank()) {
				defer spawn(h, func() {
					h.Sleep(upTo(tr.Rand, pick(tr.Rand, 100*time.Microsecond, 300*time.Microsecond, 3*time.Second)))
					for _, other := range hosts {
						if other != h {
							network.Partition(h, other)
						}
					}
				})()
			}
			groups[world.Rank()] = persevere(t, world, func(c *mpi.Comm) error {
				p := step{kind: v.kind, count: count, root: 1 % c.Size(), op: sumOp}.part(c, 0)
				err := p.run(using(t, c, v.kind, choice))
				if err == nil {
					p.require(t, nil)
				}
				return err
			})
		}, mpi.WithMulticast())
		requireOneGroup(t, groups, victims)
	}
}

func TestGoroutinesAgreeOnTwoCommunicatorsAtOnce(t *testing.T) {
	const size = 4
	atEveryStep(1, func(victim, packets int) []int {
		verdicts := [2][]verdict{make([]verdict, size), make([]verdict, size)}
		died := kill(t, mpi.RoCE, sim.Config{}, size, map[int]int{victim: packets}, func(world *mpi.Comm, h *sim.Host) {
			for i, c := range []*mpi.Comm{world, shrink(t, world, world)} {
				defer spawn(h, func() {
					flag, dead, err := c.Agree(^(1 << world.Rank()))
					require.NoError(t, err)
					verdicts[i][world.Rank()] = verdict{flag, dead}
				})()
			}
		})
		for _, v := range verdicts {
			requireAgreed(t, v, died, victim)
		}
		return died
	})
}

// Each victim's packets to each rank run out by themselves, and soon after the first have it dies, so that ranks hold
// different offers. Two victims may also lose touch with each other, and then lead at the same time.
func TestSurvivorsAgreeWhenDyingLeadersReachOnlySome(t *testing.T) {
	const size = 5
	for seed := range testenv.Seeds(testenv.Scale[uint64](100, 500), 2000) {
		tr, victims := newTrial(mpi.RoCE, seed), []int{0, 1, 2}
		var addrs [size]netip.Addr
		left, dies := map[[2]netip.Addr]int{}, map[netip.Addr]time.Duration{}
		apart := pick(tr.Rand, [2]int{}, [2]int{0, 1}, [2]int{1, 2}, [2]int{1, 2})
		config := sim.Config{Seed: seed, Tap: func(p sim.Packet) bool {
			from, to := p.From.Addr(), p.To.Addr()
			if a, b := addrs[apart[0]], addrs[apart[1]]; p.Time >= promptly && (from == a && to == b || from == b && to == a) {
				return false
			}
			isDead := func(a netip.Addr) bool { return dies[a] > 0 && p.Time > dies[a] }
			n, rationed := left[[2]netip.Addr{from, to}]
			if rationed {
				left[[2]netip.Addr{from, to}]--
			}
			if rationed && n <= 0 && dies[from] == 0 {
				dies[from] = p.Time + time.Millisecond
			}
			return (!rationed || n > 0) && !isDead(from) && !isDead(to)
		}}
		verdicts := make([]verdict, size)
		simulateOn(t, newNetwork(mpi.RoCE, config), size, func(world *mpi.Comm, h *sim.Host) {
			rank := world.Rank()
			addrs[rank] = world.Addr().Addr()
			connectAll(t, world)
			h.Sleep(promptly - h.Now())
			for to := rank + 1; to < size && slices.Contains(victims, rank); to++ {
				left[[2]netip.Addr{addrs[rank], addrs[to]}] = tr.IntN(6 + 4*rank)
			}
			h.Sleep(upTo(tr.Rand, pick(tr.Rand, time.Microsecond, time.Microsecond, 3*time.Second)))
			flag, dead, err := world.Agree(^(1 << rank))
			require.NoError(t, err)
			verdicts[rank] = verdict{flag, dead}
		}, keepGoing...)
		requireAgreed(t, verdicts, victims, victims...)
	}
}
