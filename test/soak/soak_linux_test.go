package soak

import (
	"flag"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	length = flag.Duration("length", 10*time.Second, "how long the jobs run, at least")
	cores  = flag.Float64("cores", 0.8, "the processors that the jobs together keep busy")
)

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
		"xdp and multicast":      {"--link=xdp", "--multicast"},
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
		time.Sleep(time.Duration(random.Int64N(int64(50 * time.Millisecond))))
		undo := faults[injected%len(faults)](j, random)
		time.Sleep(time.Duration(random.Int64N(1+int64(longest)) >> random.IntN(6)))
		undo()
	}
	j.finish()

	checked := 0
	for rank, samples := range j.samples {
		checked += samples[len(samples)-1].Checked
		for _, g := range gauges {
			j.t.Logf("rank %d: %v %s", rank, g.quarters(samples), g.name)
			assert.False(j.t, g.rises(samples), "rank %d leaks: %s", rank, g.name)
		}
	}
	j.t.Logf("%d rounds, %d faults, %d MiB checked", len(j.samples[0]), injected, checked>>20)
}
