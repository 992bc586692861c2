package offload_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/offload"
)

func kernelFor(t testing.TB, op offload.Op, typ offload.Type) offload.Kernel {
	t.Helper()
	k, err := offload.KernelFor(op, typ)
	require.NoError(t, err)
	return k
}

func encode[T any](t *testing.T, values ...T) []byte {
	buf, err := binary.Append(make([]byte, 0), binary.NativeEndian, values)
	require.NoError(t, err)
	return buf
}

func apply[T any](t *testing.T, op offload.Op, typ offload.Type, a, b T) (result T) {
	out := make([]byte, typ.Size())
	kernelFor(t, op, typ)(out, encode(t, a), encode(t, b))
	_, err := binary.Decode(out, binary.NativeEndian, &result)
	require.NoError(t, err)
	return result
}

func checkKernels[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64](
	t *testing.T, typ offload.Type,
) {
	assert.Equal(t, fmt.Sprintf("%T", T(0)), typ.String())
	assert.Equal(t, binary.Size(T(0)), typ.Size())
	rng := rand.New(rand.NewPCG(1, uint64(typ)))
	for op, f := range map[offload.Op]func(a, b T) T{
		offload.Sum:  func(a, b T) T { return a + b },
		offload.Prod: func(a, b T) T { return a * b },
		offload.Min:  func(a, b T) T { return min(a, b) },
		offload.Max:  func(a, b T) T { return max(a, b) },
	} {
		for n := range 70 {
			a, b, want := make([]T, n), make([]T, n), make([]T, n)
			for i := range n {
				a[i], b[i] = T(int64(rng.Uint64())), T(int64(rng.Uint64()))
				want[i] = f(a[i], b[i])
			}
			for alias := range 3 {
				bufs := [][]byte{encode(t, a...), encode(t, b...), make([]byte, n*typ.Size())}
				kernelFor(t, op, typ)(bufs[alias], bufs[0], bufs[1])
				require.Equal(t, encode(t, want...), bufs[alias], "%v of %d %v into buffer %d", op, n, typ, alias)
			}
		}
	}
}

func TestKernelsAgreeWithGoAtEveryLength(t *testing.T) {
	checkKernels[int8](t, offload.Int8)
	checkKernels[int16](t, offload.Int16)
	checkKernels[int32](t, offload.Int32)
	checkKernels[int64](t, offload.Int64)
	checkKernels[uint8](t, offload.Uint8)
	checkKernels[uint16](t, offload.Uint16)
	checkKernels[uint32](t, offload.Uint32)
	checkKernels[uint64](t, offload.Uint64)
	checkKernels[float32](t, offload.Float32)
	checkKernels[float64](t, offload.Float64)
}

func checkSpecialFloats[T float32 | float64](t *testing.T, typ offload.Type) {
	result := func(op offload.Op, a, b float64) float64 { return float64(apply(t, op, typ, T(a), T(b))) }
	withNaN, zeros := []float64{math.NaN(), math.Inf(-1)}, []float64{0, math.Copysign(0, -1)}
	for range 2 {
		assert.True(t, math.IsNaN(result(offload.Min, withNaN[0], withNaN[1])))
		assert.True(t, math.IsNaN(result(offload.Max, withNaN[0], -withNaN[1])))
		assert.True(t, math.Signbit(result(offload.Min, zeros[0], zeros[1])))
		assert.False(t, math.Signbit(result(offload.Max, zeros[0], zeros[1])))
		slices.Reverse(withNaN)
		slices.Reverse(zeros)
	}
}

func TestMinAndMaxKeepNaNAndOrderZeros(t *testing.T) {
	checkSpecialFloats[float32](t, offload.Float32)
	checkSpecialFloats[float64](t, offload.Float64)
}

func TestUnknownOperatorOrTypeIsNamed(t *testing.T) {
	_, err := offload.KernelFor(0, offload.Int8)
	assert.ErrorIs(t, err, offload.ErrNoKernel)
	assert.ErrorContains(t, err, "Op(0) of int8")
	_, err = offload.KernelFor(offload.Max+1, offload.Int8)
	assert.ErrorContains(t, err, "Op(5) of int8")
	_, err = offload.KernelFor(offload.Prod, 0)
	assert.ErrorContains(t, err, "Prod of Type(0)")
	_, err = offload.KernelFor(offload.Min, offload.Float64+1)
	assert.ErrorContains(t, err, "Min of Type(11)")
}

func TestKernelForAllocatesNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = offload.KernelFor(offload.Sum, offload.Float64) }))
}

func BenchmarkKernel(b *testing.B) {
	for _, op := range []offload.Op{offload.Sum, offload.Max} {
		for _, typ := range []offload.Type{offload.Int32, offload.Float32, offload.Float64} {
			b.Run(fmt.Sprint(op, "/", typ), func(b *testing.B) {
				kernel, x, y := kernelFor(b, op, typ), make([]byte, 64<<10), make([]byte, 64<<10)
				b.SetBytes(int64(len(x)))
				for b.Loop() {
					kernel(x, x, y)
				}
			})
		}
	}
}
