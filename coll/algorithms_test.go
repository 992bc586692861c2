package coll_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/offload"
)

var manyRanks = []int{64, 100, 257}

// upTo33Ranks has all counts up to 9 in the ordinary suite, and a few beyond.
func upTo33Ranks(rng *rand.Rand) []int {
	sizes := count(34)[1:]
	return testenv.Scale(append(sizes[:9:9], 10+rng.IntN(6), 16+rng.IntN(2), 18+rng.IntN(16)), sizes)
}

func TestEveryFormOnUpTo33Ranks(t *testing.T) {
	eachForm(t, anyKind, func(t *testing.T, f form, rng *rand.Rand) {
		for range testenv.Seeds(1, 10) {
			for _, size := range upTo33Ranks(rng) {
				f.sample(rng, size).run(t)
			}
		}
	})
}

// Each algorithm takes one of its collectives, in few messages, as some cost one for every two ranks even so.
func TestEveryAlgorithmOnManyRanks(t *testing.T) {
	forms := map[coll.Algorithm][]form{}
	for _, f := range allForms() {
		forms[f.algorithm] = append(forms[f.algorithm], f)
	}
	for algorithm := range coll.Algorithm(len(forms)) {
		t.Run(nameOf(algorithm), func(t *testing.T) {
			rng := seeded(t)
			for _, size := range testenv.Scale(manyRanks[:2], manyRanks) {
				tr := oneOf(rng, forms[algorithm]...).sample(rng, size)
				tr.choice.Radix, tr.choice.Segment, tr.limit = min(tr.choice.Radix, 8), 0, 0
				tr.run(t)
			}
		})
	}
}

func TestEveryFormOnManyRanks(t *testing.T) {
	testenv.Slow(t)
	eachForm(t, anyKind, func(t *testing.T, f form, rng *rand.Rand) {
		for _, size := range manyRanks {
			f.sample(rng, size).run(t)
		}
	})
}

// The ordinary suite draws two placements for each radix.
func TestEveryRadixOnEveryPlacement(t *testing.T) {
	eachForm(t, anyKind, func(t *testing.T, f form, rng *rand.Rand) {
		radices := []int{0}
		if f.algorithm.HasRadix() {
			radices = []int{2, 3, 4, 8, coll.MaxRadix}
		}
		for _, radix := range radices {
			for _, p := range testenv.Scale([]placement{oneOf(rng, placements...), oneOf(rng, placements...)}, placements) {
				for range testenv.Seeds(1, 20) {
					tr := f.sample(rng, 2+rng.IntN(16))
					tr.choice.Radix, tr.placement = radix, p
					tr.fallBack().run(t)
				}
			}
		}
	})
}

// From 64 KiB on, blocks travel in messages of their own.
func TestBlocksAroundTheLengthThatTravelsApart(t *testing.T) {
	eachForm(t, hasData, func(t *testing.T, f form, rng *rand.Rand) {
		for range testenv.Seeds(1, 10) {
			for _, more := range []int{-1, 1} {
				tr := f.sample(rng, 3+rng.IntN(4))
				tr.lengthen(rng, 64<<10+more*tr.op.Size).run(t)
			}
		}
	})
}

// Beyond 2 MiB, steps take turns with the scratch. Other tests shrink that window, and reach it in all collectives.
func TestDataBeyondTheScratchWindow(t *testing.T) {
	eachForm(t, only(coll.Allreduce, coll.ReduceScatter, coll.Alltoallv, coll.Exscan), func(t *testing.T, f form, rng *rand.Rand) {
		tr := f.sample(rng, testenv.Scale(3, 3+rng.IntN(3)))
		tr.inPlace = someRanks
		tr.lengthen(rng, 5<<19/tr.blocks()).run(t)
	})
}

func TestEveryFormAroundTheScratchWindow(t *testing.T) {
	testenv.Slow(t)
	eachForm(t, hasData, func(t *testing.T, f form, rng *rand.Rand) {
		for _, size := range []int{2, 4, 7, 9} {
			for _, bytes := range []int{2<<20 - 100, 2<<20 + 100, 9 << 20} {
				tr := f.sample(rng, size)
				tr.lengthen(rng, bytes/tr.blocks()).run(t)
			}
		}
	})
}

func TestInPlaceChangesNoMessage(t *testing.T) {
	type message struct {
		op              offload.Opcode
		endpoint, bytes int
		tag             uint32
	}
	messages := func(t *testing.T, c coll.Call, inPlace bool) map[message]bool {
		c.InPlace = inPlace
		plan, err := coll.Build(&c)
		require.NoError(t, err)
		all := map[message]bool{}
		for _, task := range plan.List.Tasks() {
			if task.Op >= offload.Recv {
				all[message{task.Op, task.Endpoint, task.A.Len + task.Dst.Len, task.Tag}] = true
			}
		}
		return all
	}
	eachForm(t, hasData, func(t *testing.T, f form, rng *rand.Rand) {
		for _, size := range []int{2, 7, 12} {
			tr := f.sample(rng, size)
			tr.inPlace = everyRank
			for rank, p := range tr.prepare(t).parts {
				require.Equal(t, messages(t, p.Call, false), messages(t, p.Call, true), "rank %d of %v", rank, tr)
			}
		}
	})
}

func TestEveryRootOnUpTo9Ranks(t *testing.T) {
	eachForm(t, coll.Kind.HasRoot, func(t *testing.T, f form, rng *rand.Rand) {
		for size := 1; size <= 9; size++ {
			for root := range size {
				for range testenv.Seeds(3, 100) {
					tr := f.sample(rng, size)
					tr.root = root
					tr.run(t)
				}
			}
		}
	})
}
