package mpi_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/offload/half"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// onThree runs three ranks on one wire, for what no wire affects.
func onThree(t *testing.T, f func(c *mpi.Comm)) {
	t.Helper()
	simulateOn(t, newNetwork(mpi.RoCE, sim.Config{}), 3, func(world *mpi.Comm, _ *sim.Host) { f(world) })
}

// requireReduces requires the operator to make want of the three ranks' operands, in a vector that ends past a whole register.
func requireReduces[T comparable](t *testing.T, c *mpi.Comm, op mpi.Op, want T, operands ...T) {
	t.Helper()
	v := filled(67, operands[c.Rank()])
	require.NoError(t, mpi.Allreduce(c, v, v, op), "%v of %T", op, want)
	require.Equal(t, filled(67, want), v, "%v of %T", op, want)
}

func requireRefuses[T any](t *testing.T, c *mpi.Comm, fact string, ops ...mpi.Op) {
	t.Helper()
	for _, op := range ops {
		requireError(t, mpi.Allreduce(c, make([]T, 1), make([]T, 1), op), mpi.ErrInvalid, "Allreduce", fact)
	}
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

var (
	logicalOps = []mpi.Op{mpi.LogicalAnd, mpi.LogicalOr, mpi.LogicalXor}
	bitOps     = []mpi.Op{mpi.BitAnd, mpi.BitOr, mpi.BitXor}
)

func checkNumber[T comparable](t *testing.T, c *mpi.Comm, of func(float32) T) {
	for i, want := range []float32{15, 60, 2, 10} {
		requireReduces(t, c, []mpi.Op{mpi.Sum, mpi.Prod, mpi.Min, mpi.Max}[i], of(want), of(3), of(10), of(2))
	}
	at := func(v float32, index int) mpi.Loc[T] { return mpi.Loc[T]{Value: of(v), Index: index} }
	requireReduces(t, c, mpi.MinLoc, at(2, 4), at(2, 9), at(3, 1), at(2, 4))
	requireReduces(t, c, mpi.MaxLoc, at(3, -1), at(3, 9), at(2, -5), at(3, -1))
	requireRefuses[T](t, c, "MinLoc", mpi.MinLoc)
}

func checkInteger[T integer](t *testing.T, c *mpi.Comm) {
	checkNumber(t, c, func(f float32) T { return T(f) })
	ones := ^T(0)
	requireReduces(t, c, mpi.Max, max(ones, 1), ones, 1, 0)
	for i, want := range []T{0, 1, 0} {
		requireReduces(t, c, logicalOps[i], want, 2, 0, 4)
	}
	for i, want := range []T{4, ones, ones ^ 3} {
		requireReduces(t, c, bitOps[i], want, 6, ones, 5)
	}
}

func checkFloat[T comparable](t *testing.T, c *mpi.Comm, of func(float32) T) {
	checkNumber(t, c, of)
	requireReduces(t, c, mpi.Sum, of(-0.75), of(1.5), of(-2.5), of(0.25))
	requireReduces(t, c, mpi.Min, of(-2.5), of(1.5), of(-2.5), of(-0.25))
	requireRefuses[T](t, c, "is not defined for", slices.Concat(logicalOps, bitOps)...)
}

func TestEveryOperatorOnEveryScalar(t *testing.T) {
	type (
		port    uint16
		utf16   uint16 // only its name ends like that of a float
		celsius float64
		weight  mpi.BFloat16
		flag    bool
	)
	onThree(t, func(c *mpi.Comm) {
		for _, check := range []func(*testing.T, *mpi.Comm){
			checkInteger[int], checkInteger[int8], checkInteger[int16], checkInteger[int32], checkInteger[int64],
			checkInteger[uint], checkInteger[uint8], checkInteger[uint16], checkInteger[uint32], checkInteger[uint64],
			checkInteger[uintptr], checkInteger[port], checkInteger[utf16],
		} {
			check(t, c)
		}
		checkFloat(t, c, func(f float32) float32 { return f })
		checkFloat(t, c, func(f float32) float64 { return float64(f) })
		checkFloat(t, c, func(f float32) celsius { return celsius(f) })
		checkFloat(t, c, half.ToFloat16)
		checkFloat(t, c, half.ToBFloat16)
		checkFloat(t, c, func(f float32) weight { return weight(half.ToBFloat16(f)) })

		requireReduces[complex64](t, c, mpi.Sum, 3+2i, 1i, 1+1i, 2)
		requireReduces(t, c, mpi.Prod, -2+2i, 1i, 1+1i, 2)
		requireRefuses[complex128](t, c, "complex128", mpi.Min, mpi.Max, mpi.BitOr)
		for i, want := range []flag{false, true, false} {
			requireReduces(t, c, logicalOps[i], want, true, false, true)
		}
		requireRefuses[bool](t, c, "bool", mpi.Sum, mpi.BitOr)
	})
}

func TestOperatorsOnCompositeElements(t *testing.T) {
	type (
		vector struct{ x, y float32 }
		best   struct {
			score float32
			rank  int
		}
		halves [2]mpi.Float16
	)
	onThree(t, func(c *mpi.Comm) {
		requireReduces(t, c, mpi.Max, vector{3, 5}, vector{1, 5}, vector{3, 0}, vector{2, 2})
		requireReduces(t, c, mpi.MaxLoc, best{7, 1}, best{1, 0}, best{7, 1}, best{7, 2})
		pair := func(f float32) halves { return halves{half.ToFloat16(f), half.ToFloat16(-f)} }
		requireReduces(t, c, mpi.Sum, pair(3.5), pair(1), pair(2), pair(0.5))
		requireRefuses[best](t, c, "NewOp", mpi.Sum)
		requireRefuses[vector](t, c, "MinLoc", mpi.MinLoc)
		requireRefuses[mpi.Loc[complex64]](t, c, "MaxLoc", mpi.MaxLoc)
		requireReduces(t, c, mpi.NewOp(func(a, _ struct{}) struct{} { return a }), struct{}{}, make([]struct{}, 3)...)
	})
}

func TestHalvesAreNeverTakenForIntegers(t *testing.T) {
	type (
		Float16  uint16
		bfloat16 uint16
		BF16     uint16
		Half     uint16
	)
	onThree(t, func(c *mpi.Comm) {
		const fact = "16-bit float"
		requireRefuses[Float16](t, c, fact, mpi.Sum, mpi.Max)
		requireRefuses[bfloat16](t, c, fact, mpi.Sum)
		requireRefuses[[4]BF16](t, c, fact, mpi.Sum)
		requireRefuses[struct{ x, y Half }](t, c, fact, mpi.Prod)
		requireRefuses[mpi.Loc[Half]](t, c, fact, mpi.MinLoc)
		requireReduces(t, c, mpi.NewOp(func(_, b Half) Half { return b }), 3, Half(1), 2, 3)
		require.NoError(t, mpi.Bcast(c, make([]Half, 1), 0))

		err := []func() error{
			func() error { return mpi.Allreduce(c, make([]mpi.Float16, 1), make([]mpi.Float16, 1), mpi.Sum) },
			func() error { return mpi.Allreduce(c, make([]mpi.BFloat16, 1), make([]mpi.BFloat16, 1), mpi.Sum) },
		}[c.Rank()%2]()
		requireError(t, err, mpi.ErrMismatch, "of float16", "of bfloat16")
		requireUsable(t, c)
	})
}

// The element's size divides no segment, and the function sees only whole ones.
func TestUserOperatorGetsWholeElementsInRankOrder(t *testing.T) {
	type run struct{ first, last, id int64 }
	join := mpi.NewOp(func(a, b run) run {
		if a.last+1 != b.first || a.id != b.id {
			panic(fmt.Sprint(a, b))
		}
		return run{a.first, b.last, a.id}
	})
	simulateOn(t, newNetwork(mpi.RoCE, sim.Config{}), 6, func(world *mpi.Comm, _ *sim.Host) {
		for _, n := range []int{1, 7, 25_001} {
			src, all, below := make([]run, n), make([]run, n), make([]run, n)
			rank := int64(world.Rank())
			for i := range src {
				src[i] = run{rank, rank, int64(i)}
			}
			require.NoError(t, mpi.WaitAll(mpi.Iallreduce(world, all, src, join), mpi.Iscan(world, below, src, join)))
			require.Equal(t, []run{{0, 5, int64(n - 1)}, {0, rank, int64(n - 1)}}, []run{all[n-1], below[n-1]})
		}
	})
}

// Element i of every vector has the same operands, whose sum depends on how they are grouped.
func TestReproducibleSumsHaveOneResult(t *testing.T) {
	testenv.Heavy(t)
	t.Parallel()
	const period = 64
	for _, size := range []int{3, 6, 8, 11} {
		operands, r := make([][]float64, size), rand.New(rand.NewPCG(1, uint64(size)))
		for rank := range operands {
			for range period {
				operands[rank] = append(operands[rank], math.Ldexp(r.NormFloat64(), r.IntN(8)))
			}
		}
		sums := map[int][]float64{} // by the number of ranks in a scan, or 0
		requireAsEver := func(key int, got []float64, what any) {
			if sums[key] == nil {
				sums[key] = got[:period]
			}
			require.True(t, slices.Equal(slices.Repeat(sums[key], len(got)/period), got), "%v of %d on %d ranks", what, len(got), size)
		}
		for i, opts := range reproducibleSettings(t, r, size) {
			simulateOn(t, newNetwork(wireOf(i), sim.Config{}), size, func(world *mpi.Comm, _ *sim.Host) {
				c, err := world.Reproducible()
				require.NoError(t, err)
				for _, repeats := range []int{1, either(i == 0, 40, 1100)} {
					src := slices.Repeat(operands[c.Rank()], repeats)
					dst := func() []float64 { return make([]float64, len(src)) }
					all, one, scan, block, root := dst(), dst(), dst(), make([]float64, period), (i+repeats)%size
					require.NoError(t, mpi.WaitAll(
						mpi.Iallreduce(either(i == 1, c, world), all, src, mpi.Sum), mpi.Ireduce(c, one, src, mpi.Sum, root),
						mpi.Iscan(c, scan, src, mpi.Sum), mpi.IreduceScatterBlock(c, block, slices.Repeat(src[:period], size), mpi.Sum)))
					requireAsEver(0, all, coll.Allreduce)
					requireAsEver(0, block, coll.ReduceScatterBlock)
					requireAsEver(1+c.Rank(), scan, coll.Scan)
					if c.Rank() == root {
						requireAsEver(0, one, coll.Reduce)
					}
				}
			}, opts...)
		}
	}
}

// reproducibleSettings would each group a sum in another way. The second asks for reproducibility from the start.
func reproducibleSettings(t *testing.T, r *rand.Rand, size int) [][]mpi.Option {
	table, err := coll.ParseTable("test", []byte(`verbena-tuning 1
allreduce        * * * byhost
allreduce        * * * ring
reduce           * * * knomial:3
reduce,scan      * * * chain
`))
	require.NoError(t, err)
	return [][]mpi.Option{
		nil,
		{mpi.WithReproducible(), mpi.WithTuning(table), mpi.WithTopology(randomTopology(r, size))},
		{mpi.WithTuning(table), mpi.WithTopology(randomTopology(r, size))},
		{mpi.WithTopology(coll.Topology{Crowded: true})},
	}
}
