package coll

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/offload"
)

// allreduceBits reduces vectors that repeat each rank's value count times, by every allreduce algorithm. It requires the
// same bits from all algorithms, ranks and elements, and returns them.
func allreduceBits[T any](t *testing.T, seed uint64, op offload.Op, typ offload.Type, count int, values ...T) (result T) {
	kernel, err := offload.KernelFor(op, typ)
	require.NoError(t, err)
	inputs := make([][]byte, len(values))
	for rank, v := range values {
		inputs[rank], err = binary.Append(nil, binary.NativeEndian, slices.Repeat([]T{v}, count))
		require.NoError(t, err)
	}

	var results []offload.Args
	for _, s := range subjects {
		if s.kind == Allreduce {
			w, c := newWorld(t, seed), Call{Kind: Allreduce, Size: len(values), Count: count, ElemSize: typ.Size()}
			results = append(results, w.prepare(c, s.build, inputs, kernel)...)
			w.runAll()
			require.True(t, w.succeeded())
		}
	}
	element := results[0].Dst[:typ.Size()]
	for _, args := range results {
		require.Equal(t, slices.Repeat(element, count), args.Dst, "seed %d", seed)
	}
	_, err = binary.Decode(element, binary.NativeEndian, &result)
	require.NoError(t, err)
	return result
}

func TestC1FloatSumHasTheSameBitsEverywhereWhateverTheTiming(t *testing.T) {
	sum := func(seed uint64) uint64 {
		return math.Float64bits(allreduceBits(t, seed, offload.Sum, offload.Float64, 11, 1e16, 1, -1e16, 1, 3))
	}
	first := sum(0)
	for seed := range testenv.Seeds(50, 1000) {
		require.Equal(t, first, sum(seed+1))
	}
}

func TestC2NaNOnAnyRankReachesAll(t *testing.T) {
	for _, op := range []offload.Op{offload.Min, offload.Max} {
		for size := 1; size <= 7; size++ {
			for holder := range size {
				values := []float64{3, math.Inf(1), -2, 0, math.Inf(-1), 5, 1}[:size]
				values[holder] = math.NaN()
				got := allreduceBits(t, uint64(holder), op, offload.Float64, 5, values...)
				require.True(t, math.IsNaN(got), "%v of %v is %v", op, values, got)
			}
		}
	}
}

func TestC4SumsWrapAndUnsignedValuesCompareAsUnsigned(t *testing.T) {
	for count := 1; count <= 70; count++ {
		seed := uint64(count)
		require.Equal(t, int16(-5529), allreduceBits[int16](t, seed, offload.Sum, offload.Int16, count, 30000, 30000, 7))
		require.Equal(t, uint64(2), allreduceBits[uint64](t, seed, offload.Min, offload.Uint64, count, 9, 1<<63, 2))
	}
}
