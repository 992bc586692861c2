package limits

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// A cost is that of one of a load's things.
type cost struct {
	processor time.Duration
	allocated float64 // bytes
}

func spent() (time.Duration, uint64) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), memory.TotalAlloc
}

func (l load) cost(t testing.TB, n int) cost {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // the simulator uses one, and others would spin
	runtime.GC()
	timeBefore, bytesBefore := spent()
	require.NoError(t, l.run(n))
	timeAfter, bytesAfter := spent()
	return cost{(timeAfter - timeBefore) / time.Duration(n), float64(bytesAfter-bytesBefore) / float64(n)}
}

func TestMemoryGrowsWithTheWork(t *testing.T) {
	testenv.Slow(t)
	t.Parallel() // with a test whose work is in other processes
	for _, l := range loads {
		t.Run(l.name, func(t *testing.T) {
			usual, tenfold := l.cost(t, l.usual), l.cost(t, 10*l.usual)
			assert.Less(t, tenfold.allocated, 2*usual.allocated+1024, "bytes allocated for each")
		})
	}
}

// BenchmarkGrowth reports the cost of each thing at ten times the usual number, and that over its cost at the usual one.
func BenchmarkGrowth(b *testing.B) {
	for _, l := range loads {
		b.Run(l.name, func(b *testing.B) {
			var usual, tenfold cost
			for b.Loop() {
				usual, tenfold = l.cost(b, l.usual), l.cost(b, 10*l.usual)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(tenfold.processor), "cpu-ns/each")
			b.ReportMetric(float64(tenfold.processor)/float64(usual.processor), "cpu-ratio")
			b.ReportMetric(tenfold.allocated, "B/each")
			b.ReportMetric(tenfold.allocated/usual.allocated, "B-ratio")
		})
	}
}
