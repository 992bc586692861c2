package soak

import (
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/soak/internal/usage"
)

// minRounds is enough for every fault, and to tell a leak in each round from what a rank makes once.
const minRounds = 16

// A gauge is something that a rank could leak.
type gauge struct {
	name string
	of   func(usage.Sample) int
	// slack is for the pools and caches that are still filling, and is the same however long the run.
	slack int
}

var gauges = []gauge{
	{"KiB of heap", func(s usage.Sample) int { return s.Heap >> 10 }, 4 << 10},
	{"KiB resident", func(s usage.Sample) int { return s.Resident >> 10 }, 12 << 10},
	{"objects", func(s usage.Sample) int { return s.Objects }, 4000}, // the registration cache takes hours to fill, with 5,000
	{"goroutines", func(s usage.Sample) int { return s.Goroutines }, 2},
	{"descriptors", func(s usage.Sample) int { return s.Descriptors }, 2},
	{"shared mappings", func(s usage.Sample) int { return s.Mappings }, 2},
}

// quarters returns the least that a rank held in each quarter of its rounds. So what it holds for a moment, such as a window
// that others have yet to close, does not count.
func (g gauge) quarters(samples []usage.Sample) (least [4]int) {
	var values []int
	for _, s := range samples {
		values = append(values, g.of(s))
	}
	for i := range least {
		least[i] = slices.Min(values[i*len(values)/4 : (i+1)*len(values)/4])
	}
	return least
}

// rises leaves the first quarter for warming up.
func (g gauge) rises(samples []usage.Sample) bool {
	least := g.quarters(samples)
	return least[3] > least[1]+g.slack
}

func TestEveryGaugeShowsALeakInTheShortestRun(t *testing.T) {
	var samples [minRounds]usage.Sample
	var kept [][]byte
	for round := range samples {
		for range 1000 {
			kept = append(kept, slices.Repeat([]byte{1}, 3<<10))
		}
		go func() { <-t.Context().Done() }()
		file, err := os.Open(os.DevNull)
		require.NoError(t, err)
		mapping, err := syscall.Mmap(-1, 0, 1, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_ANON)
		require.NoError(t, err)
		t.Cleanup(func() {
			assert.NoError(t, file.Close())
			assert.NoError(t, syscall.Munmap(mapping))
		})
		require.NoError(t, samples[round].Measure())
	}
	runtime.KeepAlive(kept)
	for _, g := range gauges {
		assert.True(t, g.rises(samples[:]), "%v %s", g.quarters(samples[:]), g.name)
	}
}
