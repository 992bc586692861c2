package offload_test

import (
	"runtime"
	"runtime/debug"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/offload"
)

func needingScratch(t *testing.T, n int) *offload.List {
	return build(t, func(b *offload.Builder) { b.Recv(0, 0, scratch(0, n)) })
}

func TestRunningListsAgainAllocatesNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection may take scratch that is too large for the pool
	lists := []*offload.List{needingScratch(t, 8), needingScratch(t, 10<<20), needingScratch(t, 8), needingScratch(t, 40<<20)}
	x, p, runs := offload.NewExecutor(nil), new(instant), make([]*offload.Run, len(lists))
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		for i, l := range lists {
			runs[i] = newRun(t, x, l, offload.Args{}, p)
		}
		for _, r := range runs {
			r.Start()
		}
	}))
	assert.Equal(t, 11*len(lists), p.finished)
}

func TestRunsHaveAlignedScratchOfTheirOwn(t *testing.T) {
	x, seen := offload.NewExecutor(nil), make(map[*byte]bool)
	p := recorder{onStart: func(tr *offload.Transfer) {
		assert.Zero(t, uintptr(unsafe.Pointer(&tr.Buf[0]))%8)
		seen[&tr.Buf[0]] = true
	}}
	for _, n := range []int{1, 1, 3, 257, 1001} {
		newRun(t, x, needingScratch(t, n), offload.Args{}, &p).Start()
	}
	assert.Len(t, seen, 5)
}

func TestIdleExecutorKeepsLittleAlive(t *testing.T) {
	x, kept := offload.NewExecutor(nil), make(map[weak.Pointer[byte]]int)
	p := recorder{onStart: func(tr *offload.Transfer) {
		kept[weak.Make(&tr.Buf[0])] = len(tr.Buf)
		tr.Done(nil)
	}}
	var runs []*offload.Run
	for _, mib := range []int{4, 4, 4, 4, 4, 4, 4, 4, 32} {
		runs = append(runs, newRun(t, x, needingScratch(t, mib<<20), offload.Args{}, &p))
	}
	lent := build(t, func(b *offload.Builder) { b.Recv(0, 0, dst(0, 32<<20)) })
	for _, r := range append(runs, newRun(t, x, lent, offload.Args{Dst: make([]byte, 32<<20)}, &p)) {
		r.Start()
	}

	runtime.GC()
	alive := 0
	for pointer, n := range kept {
		if pointer.Value() != nil {
			alive += n
		}
	}
	assert.Positive(t, alive)
	assert.LessOrEqual(t, alive, 16<<20)
	runtime.KeepAlive(x)
}
