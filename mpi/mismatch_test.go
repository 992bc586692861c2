package mpi_test

import (
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// requireRecovery follows a failed collective. It stays for the call's stragglers, which Close would report as lost.
func requireRecovery(t *testing.T, world *mpi.Comm, h *sim.Host) {
	requireUsable(t, world)
	h.Sleep(10 * time.Second)
}

// A dispute is a collective that one rank calls in another way than the rest.
type dispute struct {
	size, odd    int
	usual, other step
	view         func(world *mpi.Comm, odd bool) *mpi.Comm // or nil
	sides        []string                                  // what an error must name
	// harmless says that the call may succeed everywhere, if the difference changes no message.
	harmless bool
}

// needsAll reports whether each rank's result depends on every other, so that it must learn of a mismatch. Otherwise it may
// have returned before anyone can tell.
func (s step) needsAll() bool {
	k := s.kind
	return k == coll.Barrier || s.count > 0 && !k.HasRoot() && !k.Varies() && k != coll.Scan && k != coll.Exscan
}

// settle requires each rank to get an error or the right result, and the communicator to work afterwards.
func (d dispute) settle(t *testing.T, tr trial, opts ...mpi.Option) {
	t.Helper()
	failures := 0
	simulateOn(t, tr.network, d.size, func(world *mpi.Comm, h *sim.Host) {
		c, odd := world, world.Rank() == d.odd
		if d.view != nil {
			c = d.view(world, odd)
		}
		if tr.seed%2 == 0 {
			connectAll(t, world) // only then are there invitations
		}
		dawdle(tr.Rand, h)
		p := either(odd, d.usual, d.other).part(c, aliasing(tr.IntN(int(aliasings))))
		err := p.run(c)
		if err == nil {
			p.require(t, nil)
		} else {
			requireError(t, err, mpi.ErrMismatch, d.sides...)
			failures++
		}
		require.Less(t, h.Now(), 10*time.Second)
		after := slices.Clone(p.dst)
		requireRecovery(t, world, h)
		require.True(t, slices.Equal(after, p.dst), "dst changed after the call")
	}, opts...)
	switch {
	case d.harmless:
	case d.usual.needsAll() && d.other.needsAll():
		require.Equal(t, d.size, failures)
	default:
		require.Positive(t, failures)
	}
}

// eachKind runs a case for each kind, under a seed and on a wire that change from one to the next.
func eachKind(t *testing.T, chosen func(coll.Kind) bool, f func(t *testing.T, kind coll.Kind, next func() trial)) {
	t.Parallel()
	for i, kind := range kinds {
		if chosen(kind) {
			t.Run(kind.String(), func(t *testing.T) {
				for round := range testenv.Seeds(1, 10) {
					seed := uint64(i) + round<<10
					f(t, kind, func() trial {
						seed++
						return newTrial(wireOf(int(seed)), seed)
					})
				}
			})
		}
	}
}

func anyKind(coll.Kind) bool { return true }

func newDispute(tr trial, size int, s step) dispute {
	s.root = tr.IntN(size)
	return dispute{size: size, odd: tr.IntN(size), usual: s, other: s}
}

// A border is a count and the next, between which the protocol or the algorithm changes.
type border struct {
	count, size int
	crowded     bool
}

// borders leaves out those of the default table that take too much data to reach. A full sweep allows more.
func borders(kind coll.Kind) []border {
	all := []border{{count: 0, size: 3}, {count: 4, size: 9}, {count: eagerCount, size: 3}, {count: rendezvousCount, size: 2}}
	for _, row := range coll.DefaultTable() {
		if !slices.Contains(row.Kinds, kind) || row.With&^(coll.PowerOfTwo|coll.Crowded) != 0 {
			continue
		}
		size := max(row.Ranks.Min, min(row.Ranks.Max, 3))
		if row.With&coll.PowerOfTwo != 0 {
			size = 1 << bits.Len(uint(size-1))
		}
		for _, bytes := range []int{row.Bytes.Min - 1, row.Bytes.Max} {
			b := border{bytes / 4, size, row.With&coll.Crowded != 0}
			if 0 < bytes && bytes <= int(testenv.Seeds(5, 100))*mib/size/size && size <= 33 && !slices.Contains(all, b) {
				all = append(all, b)
			}
		}
	}
	return all
}

func TestC5CountsThatDiffer(t *testing.T) {
	testenv.Heavy(t)
	eachKind(t, func(k coll.Kind) bool { return k != coll.Barrier }, func(t *testing.T, kind coll.Kind, next func() trial) {
		for _, b := range borders(kind) {
			tr := next()
			d, counts := newDispute(tr, b.size, step{kind: kind}), [2]int{b.count, b.count + 1}
			if tr.IntN(2) == 0 {
				slices.Reverse(counts[:])
			}
			for i, s := range []*step{&d.usual, &d.other} {
				s.count, s.lengths = counts[i], func(int, int) int { return counts[i] }
				whole := either(kind == coll.Allgatherv || kind == coll.ReduceScatter, 1, b.size)
				d.sides = append(d.sides, fmt.Sprint(" ", 4*counts[i]*whole))
			}
			t.Logf("%v against %d at rank %d of %d, seed %d", d.usual, d.other.count, d.odd, d.size, tr.seed)
			d.settle(t, tr, mpi.WithTopology(coll.Topology{Crowded: b.crowded}))
		}
	})
}

// Only its two ends know the length of such a block, so the call's stamp cannot show the difference.
func TestC5OneBlockThatDiffers(t *testing.T) {
	lengths := []int{0, 3, eagerCount, eagerCount + 1, rendezvousCount}
	pairwise := func(k coll.Kind) bool { return k == coll.Gatherv || k == coll.Scatterv || k == coll.Alltoallv }
	eachKind(t, pairwise, func(t *testing.T, kind coll.Kind, next func() trial) {
		for _, usual := range lengths {
			for _, other := range slices.DeleteFunc(slices.Clone(lengths), func(n int) bool { return n == usual }) {
				// Ranks 0 and 1 differ on the block that rank 1 gives, or in a Scatterv gets.
				tr := next()
				d := dispute{size: 3, odd: tr.IntN(2), sides: []string{fmt.Sprint(" ", 4*usual), fmt.Sprint(" ", 4*other)}}
				with := func(n int) step {
					return step{kind: kind, lengths: func(from, to int) int {
						return either(from == 1 && (to == 0 || kind != coll.Alltoallv), 5, n)
					}}
				}
				a := pick(tr.Rand, coll.Algorithms(kind)...)
				d.usual, d.other = with(usual), with(other)
				d.view = func(world *mpi.Comm, _ bool) *mpi.Comm { return using(t, world, kind, a) }
				t.Logf("%d against %d at rank %d by %v, seed %d", usual, other, d.odd, a, tr.seed)
				d.settle(t, tr)
			}
		}
	})
}

func TestC5CountsThatDifferButAddUpAlike(t *testing.T) {
	shared := func(k coll.Kind) bool { return k == coll.Allgatherv || k == coll.ReduceScatter }
	eachKind(t, shared, func(t *testing.T, kind coll.Kind, next func() trial) {
		tr := next()
		d := newDispute(tr, 3, step{kind: kind, lengths: func(rank, _ int) int { return 1 + rank }})
		d.other.lengths, d.sides = func(rank, _ int) int { return 3 - rank }, []string{"counts"}
		d.settle(t, tr)
	})
}

func TestC5RootsThatDiffer(t *testing.T) {
	eachKind(t, coll.Kind.HasRoot, func(t *testing.T, kind coll.Kind, next func() trial) {
		for _, count := range []int{3, rendezvousCount} {
			for size := 2; size <= 4; size++ {
				tr := next()
				d := newDispute(tr, size, step{kind: kind, count: count, lengths: func(int, int) int { return count }})
				d.other.root = (d.usual.root + 1 + tr.IntN(size-1)) % size
				d.sides = []string{fmt.Sprint("at root ", d.usual.root), fmt.Sprint("at root ", d.other.root)}
				d.harmless = true // two ranks that only send cannot find out
				d.settle(t, tr)
			}
		}
	})
}

func TestC5OperatorsThatDiffer(t *testing.T) {
	eachKind(t, coll.Kind.Reduces, func(t *testing.T, kind coll.Kind, next func() trial) {
		for _, op := range operators[1:4] {
			tr := next()
			count := pick(tr.Rand, 3, 3, rendezvousCount)
			d := newDispute(tr, 2+tr.IntN(3), step{kind: kind, count: count, lengths: func(int, int) int { return count }})
			d.other.op, d.sides = op, []string{"with Sum", "with " + op.String()}
			d.settle(t, tr)
		}
	})
}

func TestC5CollectivesThatDiffer(t *testing.T) {
	eachKind(t, anyKind, func(t *testing.T, kind coll.Kind, next func() trial) {
		tr := next()
		d := newDispute(tr, 2+tr.IntN(3), step{kind: kind, count: pick(tr.Rand, 3, rendezvousCount)})
		d.other.kind = either(kind == coll.Allreduce, coll.Allreduce, coll.Barrier)
		d.sides = []string{"called " + kind.String(), "called " + d.other.kind.String()}
		d.settle(t, tr)
	})
}

func TestC5AlgorithmsThatDiffer(t *testing.T) {
	eachKind(t, anyKind, func(t *testing.T, kind coll.Kind, next func() trial) {
		all := coll.Algorithms(kind)
		for i := 1; i < len(all); i++ {
			tr := next()
			count := pick(tr.Rand, 3, 3, 3, eagerCount+1)
			d := newDispute(tr, 2+tr.IntN(4), step{kind: kind, count: count, lengths: func(int, int) int { return count }})
			d.view = func(world *mpi.Comm, odd bool) *mpi.Comm { return using(t, world, kind, either(odd, all[i-1], all[i])) }
			d.sides = []string{"algorithm " + all[i-1].String(), "algorithm " + all[i].String()}
			t.Logf("%v, %v at rank %d of %d, seed %d", d.usual, d.sides, d.odd, d.size, tr.seed)
			d.settle(t, tr)
		}
	})
}

// simulateApart gives each rank an option of its own, which a launcher would refuse.
func simulateApart(t *testing.T, size int, option func(rank int) mpi.Option, p program) {
	network, links := sim.New(sim.Config{}), make([]udp.Link, size)
	for rank := range size {
		h := network.NewHost()
		links[rank] = h.Listen()
		h.Go(func() {
			world, err := mpi.Init(t.Context(), option(rank), mpi.WithJob(mpi.Job{
				Rank: rank, Size: size, Key: []byte("key"), Host: h,
				ListenUDP: func() (udp.Link, error) { return links[rank], nil },
				Resolve:   func(peer int) (netip.AddrPort, error) { return links[peer].Addr(), nil },
			}))
			require.NoError(t, err)
			p(world, h)
			h.Sleep(10 * time.Second)
			require.NoError(t, world.Close())
		})
	}
	require.NoError(t, network.Run())
}

func TestC5TablesThatDiffer(t *testing.T) {
	simulateApart(t, 4, func(rank int) mpi.Option {
		table, err := coll.ParseTable("test", []byte("verbena-tuning 1\nallreduce * * * "+either(rank == 2, "doubling", "ring")))
		require.NoError(t, err)
		return mpi.WithTuning(table)
	}, func(world *mpi.Comm, _ *sim.Host) {
		p := step{kind: coll.Allreduce, count: 9}.part(world, apart)
		requireError(t, p.run(world), mpi.ErrMismatch, "algorithm ring", "algorithm doubling")
		requireUsable(t, using(t, world, coll.Allreduce, coll.Ring))
	})
}

func TestC5TopologiesThatDiffer(t *testing.T) {
	simulateApart(t, 6, func(rank int) mpi.Option {
		return mpi.WithTopology(coll.Topology{Hosts: either(rank == 2, []int32{0, 0, 0, 1, 1, 1}, []int32{0, 1, 0, 1, 0, 1})})
	}, func(world *mpi.Comm, _ *sim.Host) {
		for _, v := range variants {
			p := step{kind: v.kind, count: 7, root: 1}.part(world, apart)
			switch err := p.run(using(t, world, v.kind, v.algorithm)); {
			case p.needsAll():
				requireError(t, err, mpi.ErrMismatch, "topology")
			case !errors.Is(err, mpi.ErrMismatch):
				p.require(t, err)
			}
		}
	})
}

func TestC5TypesThatDiffer(t *testing.T) {
	simulate(t, 3, func(world *mpi.Comm, h *sim.Host) {
		err := either(world.Rank() == 1,
			func() error { return mpi.Allreduce(world, make([]float64, 4), make([]float64, 4), mpi.Sum) },
			func() error { return mpi.Allreduce(world, make([]int64, 4), make([]int64, 4), mpi.Sum) })()
		requireError(t, err, mpi.ErrMismatch, "rank 1 called Allreduce of 32 bytes of int64", "float64")
		requireRecovery(t, world, h)
	})
}

func TestBcastsThatWaitForEachOtherFail(t *testing.T) {
	simulate(t, 2, func(world *mpi.Comm, _ *sim.Host) {
		for _, n := range []int{eager, rendezvous} {
			requireError(t, mpi.Bcast(world, make([]byte, n), 1-world.Rank()), mpi.ErrMismatch, "at root 0", "at root 1")
			requireUsable(t, world)
		}
	})
}

// The root may have returned already, so only the receiver is sure to hear.
func TestBcastOfAnotherTypeFailsAtTheReceiver(t *testing.T) {
	simulate(t, 2, byRank(func(world *mpi.Comm, _ *sim.Host) {
		require.NoError(t, mpi.Bcast(world, []float32{1}, 0))
		require.NoError(t, mpi.Bcast(world, []int8{1, 2}, 0))
	}, func(world *mpi.Comm, _ *sim.Host) {
		requireError(t, mpi.Bcast(world, []int32{0}, 0), mpi.ErrMismatch, "float32", "int32")
		raw := make([]byte, 2)
		require.NoError(t, mpi.Bcast(world, raw, 0))
		require.Equal(t, []byte{1, 2}, raw)
	}))
}
