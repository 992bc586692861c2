package mpi_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

var interKinds = slices.DeleteFunc(coll.Kinds(), func(k coll.Kind) bool { return k == coll.Scan || k == coll.Exscan })

// A crossing is a collective between two groups, as all their ranks know it.
type crossing struct {
	kind           coll.Kind
	sizes          [2]int
	count          int
	rootSide, root int
	ordered        bool
}

// length is that of the block which a rank of a side sends to a rank of the other.
func (x crossing) length(side, from, to int) int {
	switch x.kind {
	case coll.Allgather, coll.Alltoall:
		return x.count + side
	case coll.Gatherv, coll.Allgatherv:
		return x.count * ((from + side) % 3)
	case coll.Scatterv, coll.Alltoallv:
		return x.count * ((from + 2*to + side) % 3)
	case coll.ReduceScatter, coll.ReduceScatterBlock:
		return x.count * x.sizes[0] * x.sizes[1]
	}
	return x.count
}

func (x crossing) block(side, from, to int) []int32 {
	if k := x.kind; k != coll.Scatter && k != coll.Scatterv && k != coll.Alltoall && k != coll.Alltoallv {
		to = 0
	}
	b := make([]int32, x.length(side, from, to))
	for i := range b {
		b[i] = scramble(((i*2+side)*64+from)*64 + to)
	}
	return b
}

func (x crossing) reduced(side int) []int32 {
	sum := x.block(side, 0, 0)
	for from := 1; from < x.sizes[side]; from++ {
		for i, v := range x.block(side, from, 0) {
			sum[i] = either(x.ordered, add, compose)(sum[i], v)
		}
	}
	return sum
}

// A share of a crossing is one rank's arguments, and the result that a serial computation gives.
type crossingShare struct {
	kind           coll.Kind
	dst, src, want []int32
	out, in        mpi.Blocks
	op             mpi.Op
	root           int
}

func (x crossing) share(side, rank int) *crossingShare {
	s := &crossingShare{kind: x.kind, op: either(x.ordered, mpi.Sum, mpi.NewOp(compose)), root: x.root}
	var incoming, outgoing []int32
	for other := range x.sizes[1-side] {
		incoming, outgoing = append(incoming, x.block(1-side, other, rank)...), append(outgoing, x.block(side, rank, other)...)
		s.out.Counts = append(s.out.Counts, len(x.block(1-side, other, rank)))
		s.in.Counts = append(s.in.Counts, len(x.block(side, rank, other)))
	}
	own, atRoot := x.block(side, rank, 0), side == x.rootSide
	switch x.kind {
	case coll.Bcast:
		s.want = x.block(x.rootSide, x.root, 0)
	case coll.Gather, coll.Gatherv:
		s.src, s.want = own, either(atRoot, nil, incoming)
	case coll.Scatter, coll.Scatterv:
		s.src, s.want = outgoing, either(atRoot, x.block(x.rootSide, x.root, rank), nil)
	case coll.Allgather, coll.Allgatherv:
		s.src, s.want = own, incoming
	case coll.Alltoall, coll.Alltoallv:
		s.src, s.want = outgoing, incoming
	case coll.Reduce:
		s.src, s.want = own, either(atRoot, nil, x.reduced(1-side))
	case coll.Allreduce:
		s.src, s.want = own, x.reduced(1-side)
	case coll.ReduceScatter, coll.ReduceScatterBlock:
		each := len(own) / x.sizes[side]
		counts, offset := filled(x.sizes[side], each), rank*each
		if x.kind == coll.ReduceScatter && len(counts) > 1 {
			counts[0], counts[1], offset = 0, 2*each, either(rank == 1, offset, 0)
		}
		s.src, s.in.Counts, s.want = own, counts, x.reduced(1 - side)[offset:][:counts[rank]]
	}
	if x.kind.HasRoot() && atRoot {
		s.root = either(rank == x.root, mpi.ProcNull, mpi.Root)
	}
	s.dst = make([]int32, len(s.want))
	if s.root == mpi.ProcNull {
		s.want = slices.Clone(s.dst)
	} else if s.root == mpi.Root && x.kind == coll.Bcast {
		copy(s.dst, s.want)
	}
	return s
}

// run calls the form with the given number: blocking, non-blocking or persistent.
func (s *crossingShare) run(c *mpi.Comm, form int) error {
	dst, src, op, root := s.dst, s.src, s.op, s.root
	twice := func(p *mpi.Persistent, err error) error {
		defer p.Close()
		for i := 0; i < 2 && err == nil; i++ {
			err = wait(p.Start())
		}
		return err
	}
	return map[coll.Kind][3]func() error{
		coll.Barrier: {c.Barrier, func() error { return wait(c.Ibarrier()) }, func() error { return twice(c.BarrierInit()) }},
		coll.Bcast: {
			func() error { return mpi.Bcast(c, dst, root) },
			func() error { return wait(mpi.Ibcast(c, dst, root)) },
			func() error { return twice(mpi.BcastInit(c, dst, root)) },
		},
		coll.Gather: {
			func() error { return mpi.Gather(c, dst, src, root) },
			func() error { return wait(mpi.Igather(c, dst, src, root)) },
			func() error { return twice(mpi.GatherInit(c, dst, src, root)) },
		},
		coll.Gatherv: {
			func() error { return mpi.Gatherv(c, dst, s.out, src, root) },
			func() error { return wait(mpi.Igatherv(c, dst, s.out, src, root)) },
			func() error { return twice(mpi.GathervInit(c, dst, s.out, src, root)) },
		},
		coll.Scatter: {
			func() error { return mpi.Scatter(c, dst, src, root) },
			func() error { return wait(mpi.Iscatter(c, dst, src, root)) },
			func() error { return twice(mpi.ScatterInit(c, dst, src, root)) },
		},
		coll.Scatterv: {
			func() error { return mpi.Scatterv(c, dst, src, s.in, root) },
			func() error { return wait(mpi.Iscatterv(c, dst, src, s.in, root)) },
			func() error { return twice(mpi.ScattervInit(c, dst, src, s.in, root)) },
		},
		coll.Allgather: {
			func() error { return mpi.Allgather(c, dst, src) },
			func() error { return wait(mpi.Iallgather(c, dst, src)) },
			func() error { return twice(mpi.AllgatherInit(c, dst, src)) },
		},
		coll.Allgatherv: {
			func() error { return mpi.Allgatherv(c, dst, s.out, src) },
			func() error { return wait(mpi.Iallgatherv(c, dst, s.out, src)) },
			func() error { return twice(mpi.AllgathervInit(c, dst, s.out, src)) },
		},
		coll.Alltoall: {
			func() error { return mpi.Alltoall(c, dst, src) },
			func() error { return wait(mpi.Ialltoall(c, dst, src)) },
			func() error { return twice(mpi.AlltoallInit(c, dst, src)) },
		},
		coll.Alltoallv: {
			func() error { return mpi.Alltoallv(c, dst, s.out, src, s.in) },
			func() error { return wait(mpi.Ialltoallv(c, dst, s.out, src, s.in)) },
			func() error { return twice(mpi.AlltoallvInit(c, dst, s.out, src, s.in)) },
		},
		coll.Reduce: {
			func() error { return mpi.Reduce(c, dst, src, op, root) },
			func() error { return wait(mpi.Ireduce(c, dst, src, op, root)) },
			func() error { return twice(mpi.ReduceInit(c, dst, src, op, root)) },
		},
		coll.Allreduce: {
			func() error { return mpi.Allreduce(c, dst, src, op) },
			func() error { return wait(mpi.Iallreduce(c, dst, src, op)) },
			func() error { return twice(mpi.AllreduceInit(c, dst, src, op)) },
		},
		coll.ReduceScatter: {
			func() error { return mpi.ReduceScatter(c, dst, src, s.in.Counts, op) },
			func() error { return wait(mpi.IreduceScatter(c, dst, src, s.in.Counts, op)) },
			func() error { return twice(mpi.ReduceScatterInit(c, dst, src, s.in.Counts, op)) },
		},
		coll.ReduceScatterBlock: {
			func() error { return mpi.ReduceScatterBlock(c, dst, src, op) },
			func() error { return wait(mpi.IreduceScatterBlock(c, dst, src, op)) },
			func() error { return twice(mpi.ReduceScatterBlockInit(c, dst, src, op)) },
		},
	}[s.kind][form]()
}

func (x crossing) require(t *testing.T, c *mpi.Comm, side, form int) {
	t.Helper()
	s := x.share(side, c.Rank())
	require.NoError(t, s.run(c, form), "%+v", x)
	require.True(t, slices.Equal(s.want, s.dst), "%+v at rank %d of side %d by %v", x, c.Rank(), side, c.Algorithm())
}

func TestInterCollectivesMatchSerial(t *testing.T) {
	sweep(t, 12, func(t *testing.T, tr trial) {
		sizes := [2]int{1 + tr.IntN(9), 1 + tr.IntN(6)}
		order := tr.Perm(sizes[0] + sizes[1])
		topology := coll.Topology{Switches: make([][]int32, 1)}
		for range order {
			host := tr.Int32N(5)
			topology.Hosts, topology.Switches[0] = append(topology.Hosts, host), append(topology.Switches[0], host%2)
		}
		var crossings []crossing
		for _, kind := range slices.Concat(interKinds, interKinds) {
			side := tr.IntN(2)
			crossings = append(crossings, crossing{kind, sizes, pick(tr.Rand, 0, 1, 3, 7, 600), side, tr.IntN(sizes[side]), tr.IntN(2) == 0})
		}
		simulateOn(t, tr.network, len(order), func(world *mpi.Comm, h *sim.Host) {
			c, side := interOf(t, world, order[:sizes[0]], order[sizes[0]:])
			for i, x := range crossings {
				dawdle(tr.Rand, h)
				x.require(t, c, side, (i+int(tr.seed))%3)
			}
			require.NoError(t, world.Barrier())
		}, mpi.WithTopology(either(tr.seed%2 == 0, coll.Topology{}, topology)))
	})
}

func TestInterCollectivesOfLongData(t *testing.T) {
	testenv.Heavy(t)
	eachKind(t, func(k coll.Kind) bool { return slices.Contains(interKinds, k) }, func(t *testing.T, kind coll.Kind, next func() trial) {
		counts := []int{rendezvous / 4}
		if kind == coll.Bcast || kind == coll.Reduce || kind == coll.Allreduce {
			counts = append(counts, 150*kib, 300*kib)
		} else if kind.Reduces() {
			counts = append(counts, 50*kib)
		}
		tr := next()
		simulateOn(t, newNetwork(tr.network.wire, sim.Config{}), 5, func(world *mpi.Comm, _ *sim.Host) {
			c, side := interOf(t, world, []int{3, 0, 1}, []int{4, 2})
			for i, count := range counts {
				crossing{kind, [2]int{3, 2}, count, 1, 1, i%2 == 0}.require(t, c, side, 0)
			}
			require.NoError(t, world.Barrier())
		})
	})
}

func TestInterBarrierWaitsForTheOtherGroup(t *testing.T) {
	for late := range 5 {
		simulateOn(t, newNetwork(wireOf(late), sim.Config{}), 5, func(world *mpi.Comm, h *sim.Host) {
			c, side := interOf(t, world, []int{0, 1, 2}, []int{3, 4})
			if world.Rank() == late {
				h.Sleep(time.Second)
			}
			require.NoError(t, c.Barrier())
			if side != late/3 {
				require.Greater(t, h.Now(), time.Second)
			}
		})
	}
}

func TestInterReductionsCanBeReproducible(t *testing.T) {
	value := func(rank int) float32 { return float32(scramble(rank)) / 7 }
	simulate(t, 7, func(world *mpi.Comm, _ *sim.Host) {
		c, side := interOf(t, world, []int{0, 1, 2, 3, 4, 5}, []int{6})
		c, err := c.Reproducible()
		require.NoError(t, err)
		sum := []float32{0}
		require.NoError(t, mpi.Allreduce(c, sum, []float32{value(world.Rank())}, mpi.Sum))
		require.Equal(t, either(side == 1, value(6), ((value(0)+value(1))+(value(2)+value(3)))+(value(4)+value(5))), sum[0])
		require.Equal(t, coll.Knomial, c.Algorithm().Algorithm)
	}, mpi.WithTopology(coll.Topology{Hosts: []int32{0, 1, 0, 1, 0, 1, 2}}))
}

func TestInterCollectivesReportMismatches(t *testing.T) {
	ints := func(n int) []int32 { return make([]int32, n) }
	for i, d := range []struct {
		name     string
		call     func(c *mpi.Comm, second bool) error
		facts    []string
		failures int // at least
	}{
		{"count", func(c *mpi.Comm, second bool) error {
			return mpi.Allreduce(c, ints(either(second, 1, 2)), ints(either(second, 1, 2)), mpi.Sum)
		}, []string{"4 bytes", "8 bytes"}, 5},
		{"operator", func(c *mpi.Comm, second bool) error {
			return mpi.Allreduce(c, ints(1), ints(1), either(second, mpi.Sum, mpi.Max))
		}, []string{mpi.Sum.String(), mpi.Max.String()}, 5},
		{"type", func(c *mpi.Comm, second bool) error {
			if second {
				return mpi.Allgather(c, make([]float32, 3), nil)
			}
			return mpi.Allgather(c, nil, ints(1))
		}, []string{"int32", "float32"}, 3},
		{"directions", func(c *mpi.Comm, _ bool) error {
			return mpi.Allgather(c, ints(2*c.RemoteSize()), ints(1))
		}, []string{"Allgather"}, 5},
		{"no root in either group", func(c *mpi.Comm, _ bool) error { return mpi.Bcast(c, ints(1), 1) }, []string{"root 1", "root 4"}, 5},
		{"only ProcNull", func(c *mpi.Comm, second bool) error {
			return mpi.Bcast(c, ints(1), either(second, 0, mpi.ProcNull))
		}, []string{"ProcNull", "root 3"}, 3},
		{"one block", func(c *mpi.Comm, second bool) error {
			return mpi.Allgatherv(c, ints(4), mpi.Blocks{Counts: either(second, []int{1, 1}, []int{1, 2, 1})}, ints(1))
		}, []string{"sends 4 bytes", "expects 8"}, 2},
		{"kind", func(c *mpi.Comm, second bool) error {
			if second {
				_, err := c.Dup()
				return err
			}
			return c.Barrier()
		}, []string{"Barrier", "Allreduce"}, 5},
	} {
		t.Run(d.name, func(t *testing.T) {
			failures := 0
			simulateOn(t, newNetwork(wireOf(i), sim.Config{}), 5, func(world *mpi.Comm, h *sim.Host) {
				c, side := interOf(t, world, []int{0, 1, 2}, []int{3, 4})
				if err := d.call(c, side == 1); err != nil {
					requireError(t, err, mpi.ErrMismatch, d.facts...)
					failures++
				}
				require.Less(t, h.Now(), 10*time.Second)
				requireInter(t, world, c, side, [][]int{{0, 1, 2}, {3, 4}})
				h.Sleep(10 * time.Second)
			})
			require.GreaterOrEqual(t, failures, d.failures)
		})
	}
}

func TestInterCollectivesRefuseBadArguments(t *testing.T) {
	simulate(t, 5, func(world *mpi.Comm, _ *sim.Host) {
		c, side := interOf(t, world, []int{0, 1, 2}, []int{3, 4})
		a, b, remote := make([]int, 7), make([]int, 7), c.RemoteSize()
		_, usingErr := c.Using("bcast=chain")
		for fact, err := range map[string]error{
			"Scan: coll: bad call: it has no form":      mpi.Scan(c, a, b, mpi.Sum),
			"Exscan: coll: bad call: it has no form":    mpi.Exscan(c, a, b, mpi.Sum),
			"in place":                                  mpi.Allreduce(c, a, a, mpi.Sum),
			"dst has 7 elements, and src 1":             mpi.Allreduce(c, a, b[:1], mpi.Sum),
			fmt.Sprint("remote group of size ", remote): mpi.Bcast(c, a, remote),
			"root -1 is not Root":                       mpi.Bcast(c, a, -1),
			"Gather: 7 elements cannot be cut":          mpi.Gather(c, a, nil, mpi.Root),
			"Scatter: 7 elements cannot be cut":         mpi.Scatter(c, nil, a, mpi.Root),
			"Allgather: 7 elements cannot be cut":       mpi.Allgather(c, a, b),
			"Alltoall: 7 elements cannot be cut":        mpi.Alltoall(c, a[:6], b),
			fmt.Sprint("1 counts for ", remote):         mpi.Gatherv(c, a, mpi.Blocks{Counts: []int{1}}, nil, mpi.Root),
			fmt.Sprint("1 counts for ", c.Size()):       mpi.ReduceScatter(c, a, b, []int{7}, mpi.Sum),
			"its blocks need":                           mpi.Allgatherv(c, a, mpi.Blocks{Counts: filled(remote, 4)}, b),
			"not an operator":                           mpi.Reduce(c, a, nil, mpi.Op{}, mpi.Root),
			"Using is not for inter-communicators":      usingErr,
			"is not in a communicator of size 5":        mpi.Bcast(world, a, mpi.Root),
		} {
			requireError(t, err, mpi.ErrInvalid, fact)
		}
		requireInter(t, world, c, side, [][]int{{0, 1, 2}, {3, 4}})
	})
}

func TestInterCollectiveFailsIfARankHasLeft(t *testing.T) {
	simulate(t, 5, func(world *mpi.Comm, _ *sim.Host) {
		c, _ := interOf(t, world, []int{1, 0, 2}, []int{3, 4})
		if world.Rank() != 0 {
			requireRank0Error(t, c.Barrier())
		}
	})
}
