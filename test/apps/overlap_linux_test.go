package apps

import (
	"slices"
	"strings"
	"testing"
)

// benchmarkOverlap runs an example on a slow link, with -blocking and without, in turns. The example prints "seconds:" and
// "waiting:", the time of its work and the part of that which the ranks spent in calls, on average.
func benchmarkOverlap(b *testing.B, example, rate, arguments string) {
	newCluster(b, example, rate).overlap(b, strings.Fields(arguments))
}

func (c cluster) overlap(b *testing.B, args []string) {
	var offloaded, saved, communicating []float64
	for b.Loop() {
		without, with := c.run(b, append(slices.Clone(args), "-blocking")...), c.run(b, args...)
		blocking := figure(b, without, "seconds:")
		offloaded = append(offloaded, figure(b, with, "seconds:"))
		saved = append(saved, 1-figure(b, with, "seconds:")/blocking)
		communicating = append(communicating, figure(b, without, "waiting:")/blocking)
	}
	b.ReportMetric(1e9*median(offloaded), "ns/op")
	b.ReportMetric(100*median(saved), "%saved")
	b.ReportMetric(100*median(communicating), "%blocking-run-in-calls")
}
