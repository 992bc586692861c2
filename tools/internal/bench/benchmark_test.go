package bench

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
)

const manyIdle = 10_000

// perIdleQP halves the reported cost, as this process holds both ends of each connection.
func perIdleQP(r Result) float64 { return r.BytesPerIdleQP / 2 }

func TestIdleQueuePairsCostUnder2KB(t *testing.T) {
	testenv.Slow(t)
	c := brief("write-lat")
	c.Sizes, c.Idle = Sizes{8}, []int{manyIdle}
	cost := perIdleQP(measure(t, 2, c)[0])
	t.Logf("%.0f bytes each", cost)
	assert.Positive(t, cost)
	assert.Less(t, cost, 2000.0)
}

// benchmark reports the last of the measurements, and its ratio to the first. An iteration is a whole interleaved run, so
// ns/op is replaced by the time of one operation.
func benchmark(b *testing.B, size int, idle []int, measurements ...string) {
	c := Defaults()
	c.Measurements, c.Sizes, c.Idle = measurements, Sizes{size}, idle
	var r Result
	for b.Loop() {
		results := measure(b, 2, c)
		r = results[len(results)-1]
	}
	if r.Latency != nil {
		b.ReportMetric(1000*r.Latency.Mean, "ns/op")
	} else {
		b.ReportMetric(1e9/r.Bandwidth.MessagesPerSecond, "ns/op")
		b.ReportMetric(r.Bandwidth.MBPerSecond, "MB/s")
	}
	if r.Idle > 0 {
		b.ReportMetric(perIdleQP(r), "B/idle-QP")
	}
	if r.Ratio > 0 {
		b.ReportMetric(r.Ratio, "x-"+measurements[0])
	}
}

var noIdle = []int{0}

func BenchmarkWritePingPong(b *testing.B)  { benchmark(b, 8, noIdle, "floor", "write-lat") }
func BenchmarkRead(b *testing.B)           { benchmark(b, 8, noIdle, "floor", "read-lat") }
func BenchmarkFetchAdd(b *testing.B)       { benchmark(b, 8, noIdle, "floor", "fetch-add-lat") }
func BenchmarkWriteBandwidth(b *testing.B) { benchmark(b, 1<<20, noIdle, "write-bw") }
func BenchmarkReadBandwidth(b *testing.B)  { benchmark(b, 1<<20, noIdle, "write-bw", "read-bw") }
func BenchmarkIdleQueuePairs(b *testing.B) { benchmark(b, 8, []int{0, manyIdle}, "write-lat") }

// BenchmarkWriteRecord reports a stream that loses 1% of its packets, beside one that loses none.
func BenchmarkWriteRecord(b *testing.B) {
	c := Defaults()
	c.Measurements, c.Sizes, c.Drop = []string{"record-bw"}, Sizes{64 << 10}, []float64{0, 1}
	var lossy Result
	for b.Loop() {
		lossy = measureOn(b, mpi.IWARPUDP, 2, c)[1]
	}
	b.ReportMetric(1e9/lossy.Bandwidth.MessagesPerSecond, "ns/op")
	b.ReportMetric(lossy.Bandwidth.MBPerSecond, "MB/s")
	b.ReportMetric(100-lossy.Bandwidth.LostPercent, "%-delivered")
	b.ReportMetric(100/lossy.Ratio, "%-of-lossless-rate")
}
