package coll_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/offload"
)

const gibibyte = 1 << 30

// bigCall is a rank's call of the form, on that many bytes in all and in place, which takes the most scratch.
func (f form) bigCall(t testing.TB, rank, size, bytes int) *coll.Call {
	s := coll.Setting{Topology: coll.Topology{Hosts: inBlocks(4, size), Switches: [][]int32{inBlocks(16, size)}}}
	s.Forced[f.kind].Algorithm = f.algorithm
	blocks := (&trial{kind: f.kind, size: size}).blocks()
	c := evenCall(newGroup(t, rank, size, s), size, f.kind, bytes/blocks&^7)
	c.InPlace = true
	return c
}

func TestListsStayShort(t *testing.T) {
	testenv.Slow(t)
	const size = 1024
	eachForm(t, anyKind, func(t *testing.T, f form, _ *rand.Rand) {
		assert.Less(t, build(t, f.bigCall(t, 0, size, 8*size)).List.Len(), 20*size)
		assert.Less(t, build(t, f.bigCall(t, 0, size, gibibyte)).List.Len(), 70*size)
	})
}

func TestScratchIsAFractionOfLongData(t *testing.T) {
	for _, c := range []struct {
		form
		most int
	}{
		{form{coll.Allreduce, coll.Ring}, 8 << 20},
		{form{coll.Allreduce, coll.DoubleTree}, 8 << 20},
		{form{coll.Allreduce, coll.Knomial}, 40 << 20},
		{form{coll.Allreduce, coll.BySwitch}, 40 << 20},
		{form{coll.Allreduce, coll.Rabenseifner}, gibibyte / 6},
		{form{coll.Allreduce, coll.Pairwise}, gibibyte / 2},
		{form{coll.Reduce, coll.Chain}, 8 << 20},
		{form{coll.ReduceScatterBlock, coll.Ring}, 8 << 20},
		{form{coll.ReduceScatterBlock, coll.Pairwise}, gibibyte / 2},
		{form{coll.Exscan, coll.Chain}, 8 << 20},
		{form{coll.Alltoall, coll.Pairwise}, 2 * gibibyte / 64},
	} {
		for _, size := range []int{64, 1000, 1024} {
			scratch := build(t, c.bigCall(t, size/2, size, gibibyte)).List.Extent(offload.Scratch)
			assert.LessOrEqual(t, scratch, c.most, "%v by %v on %d ranks", c.kind, c.algorithm, size)
		}
	}
}

func TestRoundsOfALongAllreduceShareTheirScratch(t *testing.T) {
	c := form{coll.Allreduce, coll.Doubling}.bigCall(t, 0, 1024, gibibyte/4)
	assert.Equal(t, 2*c.Bytes, build(t, c).List.Extent(offload.Scratch))
}

func BenchmarkBuildFor1024Ranks(b *testing.B) {
	for _, f := range allForms() {
		b.Run(f.kind.String()+"/"+nameOf(f.algorithm), func(b *testing.B) {
			c := f.bigCall(b, 0, 1024, 8<<10)
			for b.Loop() {
				build(b, c)
			}
		})
	}
}
