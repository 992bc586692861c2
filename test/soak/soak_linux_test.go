package soak

import (
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/soak/internal/usage"
)

var (
	length = flag.Duration("length", 10*time.Second, "how long the jobs run, at least")
	cores  = flag.Float64("cores", 0.6, "the processors that the jobs together keep busy")
)

// minRounds is enough for every fault, and to tell a leak in each round from what a rank makes once.
const minRounds = 15

// A fault begins, and returns what ends it.
type fault func(j *job, random *rand.Rand) (end func())

var faults = []fault{
	func(j *job, random *rand.Rand) func() { // a rank stops
		pid := j.samples[random.IntN(ranks)][0].PID
		require.NoError(j.t, syscall.Kill(pid, syscall.SIGSTOP))
		return func() { require.NoError(j.t, syscall.Kill(pid, syscall.SIGCONT)) }
	},
	func(j *job, random *rand.Rand) func() { // a link goes down, and its host knows
		rail, host := j.net.Rail(random.IntN(rails)), 1+random.IntN(hosts)
		rail.SetDown(j.t, host)
		return func() { rail.SetUp(j.t, host) }
	},
	func(j *job, random *rand.Rand) func() { // a host is cut off on every rail, with no sign
		host := 1 + random.IntN(hosts)
		for rail := range rails {
			j.net.Rail(rail).Cut(j.t, host)
		}
		return func() {
			for rail := range rails {
				j.net.Rail(rail).Mend(j.t, host)
			}
		}
	},
}

func TestJobsLoseAndLeakNothing(t *testing.T) {
	jobs := map[string][]string{
		"roce and shared memory": nil,
		"iwarp-udp":              {"--wire=iwarp-udp"},
		"iwarp-tcp":              {"--wire=iwarp-tcp"},
	}
	// Not t.Parallel, which runs only as many at once as there are processors.
	var running sync.WaitGroup
	for name, flags := range jobs {
		running.Go(func() {
			t.Run(name, func(t *testing.T) { soak(start(t, flags, *cores/float64(len(jobs)))) })
		})
	}
	running.Wait()
}

func soak(j *job) {
	random, injected := rand.New(rand.NewPCG(1, 1)), 0
	// A longer run has longer faults too, which reach further into backing off and failing over.
	longest := min(*length/20, 5*time.Second)
	for end := time.Now().Add(*length); time.Now().Before(end) || len(j.samples[0]) < minRounds; injected++ {
		j.awaitRound()
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		undo := faults[injected%len(faults)](j, random)
		time.Sleep(time.Duration(random.Int64N(1+int64(longest)) >> random.IntN(6)))
		undo()
	}
	j.finish()

	checked := 0
	for _, samples := range j.samples {
		checked += samples[len(samples)-1].Checked
		assertFlat(j.t, samples)
	}
	j.t.Logf("%d rounds, %d faults, %d MiB checked", len(j.samples[0]), injected, checked>>20)
}

// assertFlat compares the least that a rank held in the last third of its rounds with the least in the first. So what it
// holds for a moment, such as a window that others have yet to close, does not count.
func assertFlat(t *testing.T, samples []usage.Sample) {
	third := len(samples) / 3
	for _, gauge := range []struct {
		name  string
		of    func(usage.Sample) int
		slack int
	}{
		{"KiB of heap", func(s usage.Sample) int { return s.Heap >> 10 }, 4 << 10},
		{"KiB resident", func(s usage.Sample) int { return s.Resident >> 10 }, 12 << 10},
		{"goroutines", func(s usage.Sample) int { return s.Goroutines }, 2},
		{"descriptors", func(s usage.Sample) int { return s.Descriptors }, 2},
		{"shared mappings", func(s usage.Sample) int { return s.Mappings }, 2},
	} {
		var values []int
		for _, s := range samples {
			values = append(values, gauge.of(s))
		}
		first, middle, last := slices.Min(values[:third]), slices.Min(values[third:2*third]), slices.Min(values[2*third:])
		t.Logf("rank %d: %d, %d and %d %s", samples[0].Rank, first, middle, last, gauge.name)
		assert.LessOrEqual(t, last, first+gauge.slack, "rank %d: %s", samples[0].Rank, gauge.name)
	}
}
