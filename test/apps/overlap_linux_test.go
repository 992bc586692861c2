package apps

import (
	"math"
	"slices"
	"strings"
	"testing"
)

// A link paces what each host sends, with a token bucket.
type link struct {
	mbits  float64 // where the search for a rate starts
	bucket string
}

// A bucket fills while a rank computes, and then passes that much at once, which no wire does. So it must be far smaller than
// a message. But one that cannot hold a batch has the kernel cut it into frames, which takes processor time from the ranks.
const (
	twoFrames = "4k"
	oneBatch  = "72k"
)

func BenchmarkCG(b *testing.B) {
	c := newCluster(b, "cg", "")
	for _, method := range []string{"preconditioned", "plain", "pipelined"} {
		b.Run(method, func(b *testing.B) { c.overlap(b, link{120, twoFrames}, "-grid=80 -method="+method) })
	}
}

func BenchmarkFFT3D(b *testing.B) {
	onBothGrids(b, "fft3d", link{1500, oneBatch}, "-size=128 -fields=10")
}

func BenchmarkLU(b *testing.B) {
	onBothGrids(b, "lu", link{500, oneBatch}, "-n=3000")
}

func BenchmarkTrain(b *testing.B) {
	newCluster(b, "train", "").overlap(b, link{1000, oneBatch}, "-width=256 -layers=8 -batch=128 -steps=20 -check=1")
}

// onBothGrids puts the two ranks in a row, and in a column, which use different collectives.
func onBothGrids(b *testing.B, example string, l link, arguments string) {
	c := newCluster(b, example, "")
	for _, grid := range []string{"1x2", "2x1"} {
		b.Run(grid, func(b *testing.B) { c.overlap(b, l, arguments+" -grid="+grid) })
	}
}

// overlap runs the example with -blocking and without, in turns, on a link so slow that half of the blocking run is waiting.
func (c cluster) overlap(b *testing.B, l link, arguments string) {
	offloaded := strings.Fields(arguments)
	blocking := append(slices.Clone(offloaded), "-blocking")
	l = c.balance(b, l, blocking)
	var times, blockingTimes, saved, shares []float64
	for b.Loop() {
		without, share := c.time(b, blocking)
		with, _ := c.time(b, offloaded)
		times, blockingTimes = append(times, with), append(blockingTimes, without)
		saved, shares = append(saved, 1-with/without), append(shares, share)
	}
	b.ReportMetric(1e9*median(times), "ns/op")
	b.ReportMetric(1e9*median(blockingTimes), "blocking-ns/op")
	b.ReportMetric(100*median(saved), "%saved")
	b.ReportMetric(100*median(shares), "%blocking-run-in-calls")
	b.ReportMetric(l.mbits, "Mbit/s")
}

// balance paces the link so that a run spends about half of its time in calls, or as near to that as a few tries come.
func (c cluster) balance(b *testing.B, l link, args []string) link {
	const tries, nearEnough = 5, 0.02
	c.pace(b, l)
	for range tries {
		_, share := c.time(b, args)
		if math.Abs(share-0.5) < nearEnough {
			break
		}
		l.mbits *= share / (1 - share)
		c.pace(b, l)
	}
	return l
}

func (c cluster) pace(b *testing.B, l link) {
	for _, host := range c.Hosts {
		c.Do(b, host, "tc qdisc replace dev %s root tbf rate %.1fmbit burst %s limit 4m", c.Rail(0).Interface(), l.mbits, l.bucket)
	}
}

// time returns the seconds that the example's work took, and the share of them that its ranks spent in calls, on average.
func (c cluster) time(b *testing.B, args []string) (seconds, share float64) {
	output := c.run(b, args...)
	seconds = figure(b, output, "seconds:")
	return seconds, figure(b, output, "waiting:") / seconds
}
