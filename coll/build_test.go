package coll

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/offload"
)

func mustBuild(t *testing.T, c Call) *offload.List {
	t.Helper()
	l, err := Build(c)
	require.NoError(t, err)
	return l
}

func TestBadCallsAreRefused(t *testing.T) {
	for want, c := range map[string]Call{
		"Kind(0): no such collective":           {Size: 1},
		"Kind(7): no such collective":           {Kind: Alltoall + 1, Size: 1},
		"Barrier: size 0 is not between":        {Kind: Barrier},
		"Barrier: rank 2 is not one of 2 ranks": {Kind: Barrier, Rank: 2, Size: 2},
		"Bcast: root -1 is not one of 2 ranks":  {Kind: Bcast, Size: 2, Root: -1, ElemSize: 1},
		"Reduce: root 2 is not one of 2 ranks":  {Kind: Reduce, Size: 2, Root: 2, ElemSize: 1},
		"Allreduce: count -1 is negative":       {Kind: Allreduce, Size: 2, Count: -1, ElemSize: 1},
		"Allgather: element size 0":             {Kind: Allgather, Size: 2},
		"more than memory can hold":             {Kind: Alltoall, Size: 4, Count: math.MaxInt / 6, ElemSize: 2},
	} {
		_, err := new(Cache).List(c)
		assert.ErrorIs(t, err, ErrBadCall)
		assert.ErrorContains(t, err, want)
	}
}

func TestSmallAllreduceOfTwoRanksIsThreeTasks(t *testing.T) {
	for _, inPlace := range []bool{false, true} {
		assert.Equal(t, 3, mustBuild(t, Call{Kind: Allreduce, Size: 2, Count: 1, ElemSize: 8, InPlace: inPlace}).Len())
	}
}

func TestRuleFollowsSizeAndRankCount(t *testing.T) {
	for _, c := range []struct {
		kind        Kind
		size, bytes int
		peers       []int // of rank 0
	}{
		{Barrier, 8, 0, []int{1, 2, 4}},
		{Barrier, 6, 0, []int{1, 2, 4, 5}},
		{Bcast, 8, 384 << 10, []int{1, 2, 4}},
		{Bcast, 8, 384<<10 + 1, []int{1}},
		{Reduce, 8, 8, []int{1, 2, 4}},
		{Reduce, 8, 1 << 20, []int{1}},
		{Allgather, 8, 64 << 10, []int{1, 2, 4}},
		{Allgather, 8, 64<<10 + 1, []int{1, 7}},
		{Alltoall, 7, 8, []int{1, 2, 3, 4, 5, 6}},
		{Alltoall, 8, 1024, []int{1, 2, 4, 6, 7}},
		{Alltoall, 8, 1025, []int{1, 2, 3, 4, 5, 6, 7}},
	} {
		assert.Equal(t, c.peers, mustBuild(t, Call{Kind: c.kind, Size: c.size, Count: c.bytes, ElemSize: 1}).Endpoints(), "%+v", c)
	}
}

func TestHugeBuffersMakeShortListsThatCoverThem(t *testing.T) {
	const count = math.MaxInt>>24 + 2
	for kind := Bcast; kind <= Alltoall; kind++ {
		c := Call{Kind: kind, Size: 33, Count: count, ElemSize: 8, InPlace: true}
		l := mustBuild(t, c)
		assert.Less(t, l.Len(), 10_000, kind)
		_, err := offload.NewExecutor(nil).NewRun(l, offload.Args{}, nil)
		assert.ErrorContains(t, err, fmt.Sprint("needs ", c.blocks()*count*8), kind)
	}
}

func TestReceivesArePostedBeforeAnyPeerArrives(t *testing.T) {
	for kind, want := range map[Kind]int{Barrier: 3, Reduce: 3, Allreduce: 3, Allgather: 3, Alltoall: 7} {
		w, c := newWorld(t, 0), Call{Kind: kind, Size: 8, Count: 512, ElemSize: 8}
		w.join(mustBuild(t, c), offload.Args{Src: make([]byte, 8*c.bytes()), Dst: make([]byte, 8*c.bytes()), Kernel: compose})
		w.ranks[0].run.Start()
		receives := 0
		for _, s := range w.ranks[0].sides {
			if !s.transfer.Send {
				receives++
			}
		}
		assert.Equal(t, want, receives, kind)
	}
}
