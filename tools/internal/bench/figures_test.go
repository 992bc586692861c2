package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const µs = time.Microsecond

func TestSizes(t *testing.T) {
	for text, want := range map[string]Sizes{
		"8": {8}, "1.5KiB": {1536}, "0:4": {0, 1, 2, 4}, "3:23": {3, 6, 12}, "1000,4k:8K,1G": {1000, 4 << 10, 8 << 10, 1 << 30},
	} {
		sizes := Sizes{5}
		assert.NoError(t, sizes.Set(text))
		assert.Equal(t, want, sizes)
	}
	for _, text := range []string{"", "8,", "K", "-1", "1.5", "2G", "1KM", "8:4", "1:2:4", "99999999999999999999"} {
		assert.Error(t, new(Sizes).Set(text), text)
	}
}

func TestStopwatchLeavesOutTheLeadIn(t *testing.T) {
	watch := newStopwatch(2)
	watch.marks = append(watch.marks, 0, 100*µs, 110*µs, 130*µs)
	require.False(t, watch.running())
	assert.Equal(t, []time.Duration{5 * µs, 10 * µs}, watch.pingPongs().laps)
	assert.Equal(t, []time.Duration{10 * µs, 20 * µs}, watch.roundTrips().laps)
	assert.Equal(t, watch.pingPongs().cost(), watch.roundTrips().cost())
}

func TestPercentiles(t *testing.T) {
	var laps []time.Duration
	for lap := 1000 * µs; lap > 0; lap -= µs {
		laps = append(laps, lap)
	}
	assert.Equal(t, &Latency{Min: 1, Median: 500, Mean: 500.5, P99: 990, P999: 999, Max: 1000}, latencyOf(roundOf(laps)))
	assert.Equal(t, &Latency{7, 7, 7, 7, 7, 7}, latencyOf(roundOf([]time.Duration{7 * µs})))
}

func TestBandwidthCountsWhatArrived(t *testing.T) {
	assert.Equal(t, &Bandwidth{MBPerSecond: 3, MessagesPerSecond: 1500, LostPercent: 25},
		bandwidthOf(round{operations: 3000, lost: 1000, elapsed: 2 * time.Second}, 2000))
	assert.Equal(t, &Bandwidth{MBPerSecond: 2, MessagesPerSecond: 1000, LostPercent: 50},
		bandwidthOf(round{operations: 3000, lost: 1000, gaps: 1000, elapsed: 2 * time.Second}, 2000))
}

func TestRatioCancelsDriftAndAnOutlier(t *testing.T) {
	rounds := func(seconds ...time.Duration) (all []round) {
		for _, s := range seconds {
			all = append(all, round{operations: 1, elapsed: s * time.Second})
		}
		return all
	}
	assert.Equal(t, 1.5, ratio(rounds(3, 6, 100), rounds(2, 4, 8)))
	assert.Zero(t, ratio([]round{{lost: 1, elapsed: µs}}, rounds(1)))
}

var someResults = []Result{
	{Measurement: "floor", Size: 8, Ranks: 2, Operations: 9, Latency: &Latency{1, 2, 3, 4, 5, 6000}},
	{Measurement: "compare-swap-bw", Size: 8, Ranks: 2, Operations: 9, Wire: "iwarp-udp", Transport: "RC", Bandwidth: &Bandwidth{8, 1e6, 0}, Ratio: 1.5},
}

func TestTableLinesUpAcrossSizes(t *testing.T) {
	var out strings.Builder
	report := Table(&out, brief("floor", "compare-swap-bw"))
	require.NoError(t, report(someResults[:1]))
	require.NoError(t, report(someResults[1:]))
	assert.Equal(t, `
 measurement           wire      bytes     min µs  median µs    mean µs     99% µs   99.9% µs     max µs       MB/s messages/s time ratio
 floor                    -          8       1.00       2.00       3.00       4.00       5.00    6000.00          -          -          -
 compare-swap-bw  iwarp-udp          8          -          -          -          -          -          -       8.00    1000000      1.500
`, "\n"+out.String())
}

func TestJSON(t *testing.T) {
	var out strings.Builder
	require.NoError(t, JSON(&out)(someResults))
	first, second, _ := strings.Cut(out.String(), "\n")
	assert.JSONEq(t, `{"measurement": "floor", "size": 8, "ranks": 2, "operations": 9,
		"latency_us": {"min": 1, "median": 2, "mean": 3, "p99": 4, "p99_9": 5, "max": 6000}}`, first)
	assert.JSONEq(t, `{"measurement": "compare-swap-bw", "size": 8, "ranks": 2, "operations": 9, "wire": "iwarp-udp", "transport": "RC",
		"bandwidth": {"mb_per_s": 8, "messages_per_s": 1000000, "lost_percent": 0}, "ratio": 1.5}`, second)
}
