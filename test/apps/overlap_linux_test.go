package apps

import (
	"math"
	"strings"
	"testing"
)

// A trial is a run of an example on a link that a token bucket paces.
type trial struct {
	arguments string
	blocking  string  // further arguments that make the run with -blocking quicker
	mbits     float64 // the link's rate, from which the search for the right one starts
	bucket    string
}

// A bucket fills while a rank computes, and then passes that much at once, which no wire does. So it must be far smaller than
// a message. But one that cannot hold a batch has the kernel cut it into frames, which takes processor time from the ranks.
const (
	twoFrames = "4k"
	oneBatch  = "72k"
)

func BenchmarkCG(b *testing.B) {
	newCluster(b, "cg").overlapEach(b, trial{arguments: "-grid=80", mbits: 110, bucket: twoFrames},
		"-method", "preconditioned", "plain", "pipelined")
}

// In a row and in a column, two ranks use different collectives. Slabs only serve overlap, so a blocking run has one a field.
func BenchmarkFFT3D(b *testing.B) {
	newCluster(b, "fft3d").overlapEach(b, trial{arguments: "-size=128 -fields=12", blocking: "-slab=1048576", mbits: 2500, bucket: oneBatch},
		"-grid", "1x2", "2x1")
}

func BenchmarkLU(b *testing.B) {
	newCluster(b, "lu").overlapEach(b, trial{arguments: "-n=3000", mbits: 500, bucket: oneBatch}, "-grid", "1x2", "2x1")
}

func BenchmarkTrain(b *testing.B) {
	newCluster(b, "train").overlap(b, trial{arguments: "-width=256 -layers=8 -steps=20 -check=1", mbits: 1600, bucket: oneBatch})
}

func (c cluster) overlapEach(b *testing.B, t trial, flag string, values ...string) {
	for _, value := range values {
		variant := t
		variant.arguments += " " + flag + "=" + value
		b.Run(value, func(b *testing.B) { c.overlap(b, variant) })
	}
}

// overlap runs the example with -blocking and without, in turns, on a link so slow that half of the blocking run is waiting.
func (c cluster) overlap(b *testing.B, t trial) {
	offloaded, blocking := strings.Fields(t.arguments), strings.Fields(t.arguments+" -blocking "+t.blocking)
	mbits := c.balance(b, t, blocking)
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
	b.ReportMetric(mbits, "Mbit/s")
}

// balance paces the link so that a run spends about half of its time in calls, or as near to that as a few tries come.
func (c cluster) balance(b *testing.B, t trial, args []string) (mbits float64) {
	const tries, nearEnough = 5, 0.02
	c.pace(b, t)
	for range tries {
		_, share := c.time(b, args)
		if math.Abs(share-0.5) < nearEnough {
			break
		}
		t.mbits *= share / (1 - share)
		c.pace(b, t)
	}
	return t.mbits
}

func (c cluster) pace(b *testing.B, t trial) {
	for _, host := range c.Hosts {
		c.Do(b, host, "tc qdisc replace dev %s root tbf rate %.1fmbit burst %s limit 4m", c.Rail(0).Interface(), t.mbits, t.bucket)
	}
}

// time returns the seconds that the example's work took, and the share of them that its ranks spent in calls, on average.
func (c cluster) time(b *testing.B, args []string) (seconds, share float64) {
	output := c.run(b, args...)
	seconds = figure(b, output, "seconds:")
	return seconds, figure(b, output, "waiting:") / seconds
}
