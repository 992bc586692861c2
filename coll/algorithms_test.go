package coll

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/offload"
)

// tiny makes a few dozen elements fill several segments, and reuse their scratch.
var tiny = tuning{hopBytes: 24, bulkBytes: 16, windowBytes: 48}

// A subject is an algorithm that a test forces.
type subject struct {
	name      string
	kind      Kind
	algorithm algorithm
}

var subjects = []subject{
	{"binomial bcast", Bcast, binomialBcast},
	{"chain bcast", Bcast, chainBcast},
	{"binomial reduce", Reduce, binomialReduce},
	{"chain reduce", Reduce, chainReduce},
	{"doubling allreduce", Allreduce, doublingAllreduce},
	{"Rabenseifner allreduce", Allreduce, rabenseifnerAllreduce},
	{"doubling allgather", Allgather, doublingAllgather},
	{"Bruck allgather", Allgather, bruckAllgather},
	{"ring allgather", Allgather, ringAllgather},
	{"Bruck alltoall", Alltoall, bruckAlltoall},
	{"pairwise alltoall", Alltoall, pairwiseAlltoall},
}

func (s subject) accepts(size int) bool { return s.name != "doubling allgather" || isPowerOfTwo(size) }

func (s subject) build(c Call) (*offload.List, error) { return build(c, s.algorithm, tiny) }

type buildFunc func(Call) (*offload.List, error)

// compose treats 8 bytes as the map x -> mx + c. It is associative but not commutative, so only a reduction in rank
// order equals the serial one.
func compose(dst, a, b offload.Buffer) {
	le := binary.LittleEndian
	for i := 0; i < len(dst); i += 8 {
		m1, c1, m2, c2 := le.Uint32(a[i:])|1, le.Uint32(a[i+4:]), le.Uint32(b[i:])|1, le.Uint32(b[i+4:])
		le.PutUint32(dst[i:], m1*m2)
		le.PutUint32(dst[i+4:], c1*m2+c2)
	}
}

// serial returns what a rank's Dst must hold after the call, or nil if the call leaves it no result.
func serial(c Call, inputs [][]byte) []byte {
	var want []byte
	switch {
	case c.Kind == Bcast:
		want = inputs[c.Root]
	case c.Kind == Allreduce, c.Kind == Reduce && c.Rank == c.Root:
		want = bytes.Clone(inputs[0])
		for _, input := range inputs[1:] {
			compose(want, want, input)
		}
	case c.Kind == Allgather:
		want = slices.Concat(inputs...)
	case c.Kind == Alltoall:
		for _, input := range inputs {
			want = append(want, input[c.Rank*c.bytes():][:c.bytes()]...)
		}
	}
	return want
}

func (w *world) randomInputs(c Call) [][]byte {
	n := c.bytes()
	if c.Kind == Alltoall {
		n *= c.Size
	}
	inputs := make([][]byte, c.Size)
	for i := range inputs {
		for len(inputs[i]) < n {
			inputs[i] = binary.LittleEndian.AppendUint64(inputs[i], w.rng.Uint64())
		}
		inputs[i] = inputs[i][:n]
	}
	return inputs
}

// prepare joins every rank to w, about half of them in place, and returns their buffers.
func (w *world) prepare(c Call, build buildFunc, inputs [][]byte, kernel offload.Kernel) []offload.Args {
	var all []offload.Args
	for c.Rank = 0; c.Rank < c.Size; c.Rank++ {
		args := offload.Args{Src: bytes.Clone(inputs[c.Rank]), Kernel: kernel}
		hasResult := c.Kind != Reduce || c.Rank == c.Root
		if hasResult {
			args.Dst = make([]byte, c.blocks()*c.bytes())
		}
		if c.InPlace = hasResult && w.rng.IntN(2) == 0; c.InPlace || c.Kind == Bcast {
			at := 0
			if c.Kind == Allgather {
				at = c.Rank * c.bytes()
			}
			copy(args.Dst[at:], args.Src)
			args.Src = nil
		}
		l, err := build(c)
		if err != nil {
			w.t.Fatal(err)
		}
		w.join(l, args)
		all = append(all, args)
	}
	return all
}

func checkAgainstSerial(t *testing.T, c Call, build buildFunc, seed uint64) {
	w := newWorld(t, seed)
	inputs := w.randomInputs(c)
	buffers := w.prepare(c, build, inputs, compose)
	w.runAll()
	require.True(t, w.succeeded(), "deadlock or stray message in %+v, seed %d", c, seed)
	for rank, args := range buffers {
		c.Rank = rank
		require.True(t, bytes.Equal(serial(c, inputs), args.Dst), "wrong result of %+v, seed %d", c, seed)
		require.True(t, args.Src == nil || bytes.Equal(inputs[rank], args.Src), "Src changed by %+v, seed %d", c, seed)
	}
}

func roots(kind Kind, size int) []int {
	switch {
	case kind != Bcast && kind != Reduce:
		return []int{0}
	case size > 9:
		return []int{0, size / 3, size - 1}
	}
	return []int{0, 1, 2, 3, 4, 5, 6, 7, 8}[:size]
}

func elemSize(kind Kind) int {
	if kind == Reduce || kind == Allreduce {
		return 8
	}
	return 3
}

func TestEveryAlgorithmEqualsASerialComputation(t *testing.T) {
	for _, s := range subjects {
		t.Run(s.name, func(t *testing.T) {
			seed := uint64(0)
			for size := 1; size <= 33; size++ {
				if !s.accepts(size) {
					continue
				}
				repeats := testenv.Seeds(1, 20)
				if size <= 5 {
					repeats *= 8 // enough to mix ranks that are and are not in place in most ways
				}
				for _, root := range roots(s.kind, size) {
					for _, count := range []int{0, 1, 37} {
						c := Call{Kind: s.kind, Size: size, Root: root, Count: count, ElemSize: elemSize(s.kind)}
						for range repeats {
							seed++
							checkAgainstSerial(t, c, s.build, seed)
						}
					}
				}
			}
		})
	}
}

func TestChosenAlgorithmsEqualASerialComputationAroundTheThresholds(t *testing.T) {
	for kind := Bcast; kind <= Alltoall; kind++ {
		sizes := []int{bruckBytes, bruckBytes + 8, eagerBytes, eagerBytes + 8}
		if kind <= Allreduce {
			sizes = append(sizes, 13*eagerBytes+8)
		}
		for _, size := range []int{1, 2, 3, bruckRanks} {
			for seed, n := range sizes {
				checkAgainstSerial(t, Call{Kind: kind, Size: size, Root: size / 2, Count: n / 8, ElemSize: 8}, Build, uint64(seed))
			}
		}
	}
}

func TestNoRankLeavesABarrierBeforeTheLastArrives(t *testing.T) {
	for size := 1; size <= 33; size++ {
		for seed, late := range roots(Bcast, size) {
			w := newWorld(t, uint64(seed))
			w.prepare(Call{Kind: Barrier, Size: size}, Build, make([][]byte, size), nil)
			for _, r := range slices.Delete(slices.Clone(w.ranks), late, late+1) {
				w.start(r)
			}
			w.settle()
			for _, r := range w.ranks {
				require.Empty(t, r.finishes, "rank %d of %d left before rank %d came", r.id, size, late)
			}
			w.start(w.ranks[late])
			w.settle()
			require.True(t, w.succeeded(), "%d ranks", size)
		}
	}
}

func TestFailureAtAnyStepEndsEveryRunOnce(t *testing.T) {
	errRevoked := errors.New("revoked")
	for _, s := range slices.Concat(subjects, []subject{{"barrier", Barrier, disseminationBarrier}}) {
		t.Run(s.name, func(t *testing.T) {
			c := Call{Kind: s.kind, Size: 3, Root: 1, Count: 9, ElemSize: elemSize(s.kind)}
			if !s.accepts(c.Size) {
				c.Size++
			}
			for step, reached := 0, true; reached; step++ {
				w := newWorld(t, 1)
				w.prepare(c, s.build, w.randomInputs(c), compose)
				events := 0
				w.onEvent = func() {
					if events++; events != step+1 {
						return
					}
					for _, r := range w.ranks {
						if r.failed = len(r.finishes) == 0; r.failed {
							r.run.Fail(errRevoked)
						}
					}
				}
				w.runAll()
				reached = events > step
				for _, r := range w.ranks {
					if r.failed {
						assert.Equal(t, []error{errRevoked}, r.aborts, "step %d", step)
						assert.Equal(t, []error{errRevoked}, r.finishes, "step %d", step)
					} else {
						assert.Empty(t, r.aborts, "step %d", step)
						assert.Equal(t, []error{nil}, r.finishes, "step %d", step)
					}
				}
			}
		})
	}
}
