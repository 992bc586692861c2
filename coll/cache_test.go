package coll

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/verbs"
)

func cached(t testing.TB, cache *Cache, c Call) *offload.List {
	l, err := cache.List(c)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestCacheDropsTheLeastRecentlyUsedList(t *testing.T) {
	var cache Cache
	hot, cold := Call{Kind: Barrier, Size: 2}, Call{Kind: Allgather, Size: 2, ElemSize: 1}
	hotList, coldList := cached(t, &cache, hot), cached(t, &cache, cold)
	for count := range cacheLists {
		cached(t, &cache, Call{Kind: Bcast, Size: 2, Count: count, ElemSize: 1})
		assert.Same(t, hotList, cached(t, &cache, hot))
	}
	assert.NotSame(t, coldList, cached(t, &cache, cold))
}

func TestCacheIsBoundedInTasksButKeepsTheLastList(t *testing.T) {
	var cache Cache
	short, long := Call{Kind: Barrier, Size: 2}, Call{Kind: Alltoall, Size: 6000, Count: 1, ElemSize: 1}
	shortList, longList := cached(t, &cache, short), cached(t, &cache, long)
	assert.Greater(t, longList.Len(), cacheTasks)
	assert.Same(t, longList, cached(t, &cache, long))
	assert.NotSame(t, shortList, cached(t, &cache, short))
	assert.NotSame(t, longList, cached(t, &cache, long))
}

// A loner runs collectives with nobody to talk to: each transfer ends as it starts.
type loner struct {
	cache    Cache
	executor *offload.Executor
	args     offload.Args
	job      verbs.Job
	finished int
}

func newLoner(bytes int) *loner {
	l := &loner{args: offload.Args{Src: make([]byte, bytes), Dst: make([]byte, bytes)}}
	l.executor = offload.NewExecutor(l)
	l.args.Kernel, _ = offload.KernelFor(offload.Sum, offload.Float64)
	return l
}

func (l *loner) Defer(j verbs.Job)       { l.job = j }
func (*loner) Start(t *offload.Transfer) { t.Done(nil) }
func (*loner) Abort(error)               {}
func (l *loner) Finish(error)            { l.finished++ }

func (l *loner) call(t testing.TB, c Call) {
	r, err := l.executor.NewRun(cached(t, &l.cache, c), l.args, l)
	if err != nil {
		t.Fatal(err)
	}
	for r.Start(); l.job != nil; {
		job := l.job
		l.job = nil
		job.Run()
	}
}

func TestRepeatedCollectivesAllocateNothing(t *testing.T) {
	const size, large, repeats = 9, 1 << 16, 3
	l := newLoner(size * large * 8)
	assert.Zero(t, testing.AllocsPerRun(repeats, func() {
		for kind := Barrier; kind <= Alltoall; kind++ {
			for _, count := range [...]int{1, large} {
				l.call(t, Call{Kind: kind, Rank: 2, Size: size, Count: count, ElemSize: 8, InPlace: kind == Allreduce})
			}
		}
	}))
	assert.Equal(t, (repeats+1)*2*int(Alltoall), l.finished)
}

func BenchmarkCachedList(b *testing.B) {
	var cache Cache
	for b.Loop() {
		cached(b, &cache, Call{Kind: Allreduce, Size: 2, Count: 1, ElemSize: 8})
	}
}

func BenchmarkAllreduceWithoutANetwork(b *testing.B) {
	l := newLoner(8)
	for b.Loop() {
		l.call(b, Call{Kind: Allreduce, Size: 2, Count: 1, ElemSize: 8})
	}
}
