package coll_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
)

func TestOperatorsShowUpOrderAndGrouping(t *testing.T) {
	m := model{rng: seeded(t), elemSize: 24}
	a, b, c := m.random(1), m.random(1), m.random(1)
	assert.NotEqual(t, product.of(a, b), product.of(b, a))
	assert.Equal(t, product.of(product.of(a, b), c), product.of(a, product.of(b, c)))
	assert.NotEqual(t, grouping.of(a, b), grouping.of(b, a))
	assert.NotEqual(t, grouping.of(grouping.of(a, b), c), grouping.of(a, grouping.of(b, c)))
}

// eachAccepted runs samples of every reduction, as adjusted, unless they are refused. The default rule refuses none.
func eachAccepted(t *testing.T, adjust func(*trial, *rand.Rand)) {
	eachForm(t, coll.Kind.Reduces, func(t *testing.T, f form, rng *rand.Rand) {
		for _, size := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 27, 32} {
			for range testenv.Seeds(testenv.Scale[uint64](1, 2), 40) {
				tr := f.sample(rng, size)
				tr.count++
				if adjust(tr, rng); f.algorithm == 0 || tr.accepted() {
					tr.run(t)
				}
			}
		}
	})
}

func TestAcceptedChoicesKeepRankOrder(t *testing.T) {
	eachAccepted(t, func(tr *trial, _ *rand.Rand) { tr.op = product })
}

// The serial computation knows nothing but the operands, so whatever agrees with it agrees with all else.
func TestAcceptedChoicesGiveTheReproducibleResult(t *testing.T) {
	eachAccepted(t, func(tr *trial, rng *rand.Rand) {
		op := *grouping
		op.ordered = rng.IntN(2) == 0
		tr.op, tr.setting.Reproducible = &op, true
	})
}

func TestReproducibleResultIsTheSameUnderAnyTableAndLength(t *testing.T) {
	for _, kind := range slices.DeleteFunc(coll.Kinds(), func(k coll.Kind) bool { return !k.Reduces() }) {
		t.Run(kind.String(), func(t *testing.T) {
			rng := seeded(t)
			for _, size := range []int{3, 4, 6} {
				for _, bytes := range []int{8, 100 << 10, 600 << 10} {
					tr := form{kind: kind}.sample(rng, size)
					tr.op, tr.setting.Reproducible = grouping, true
					for range rng.IntN(3) {
						row := always(kind, coll.Choice{Algorithm: oneOf(rng, coll.Algorithms(kind)...)})
						tr.setting.Table = append(tr.setting.Table, row)
					}
					tr.lengthen(rng, max(bytes/tr.blocks(), 8)).run(t)
				}
			}
		})
	}
}

func TestAllRanksGetTheSameBits(t *testing.T) {
	eachForm(t, only(coll.Allreduce), func(t *testing.T, f form, rng *rand.Rand) {
		for _, size := range upTo33Ranks(rng) {
			tr := f.sample(rng, size)
			tr.op, tr.count = grouping, oneOf(rng, 1, 3, 41)
			j := tr.run(t)
			for rank, p := range j.parts {
				require.True(t, slices.Equal(j.parts[0].dst, p.dst), "rank %d of %v", rank, tr)
			}
		}
	})
}

func TestBitsDoNotDependOnTimingOrOnBeingInPlace(t *testing.T) {
	eachForm(t, coll.Kind.Reduces, func(t *testing.T, f form, rng *rand.Rand) {
		for _, size := range []int{3, 8, 13} {
			tr := f.sample(rng, size)
			tr.op, tr.count, tr.inPlace = grouping, 5, noRank
			first := tr.run(t)

			tr.inPlace = everyRank
			second := tr.prepare(t)
			second.rng = rng
			second.runWithout()
			second.check(t)
			for rank, p := range first.parts {
				require.True(t, slices.Equal(p.dst, second.parts[rank].dst[:len(p.dst)]), "rank %d of %v", rank, tr)
			}
		}
	})
}
