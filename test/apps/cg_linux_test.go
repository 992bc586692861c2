package apps

import (
	"slices"
	"testing"
)

// BenchmarkCG runs each method on a link whose rate it sets so that the blocking run spends half of its time in calls.
func BenchmarkCG(b *testing.B) {
	c := newCluster(b, "cg", "")
	for _, method := range []string{"preconditioned", "plain", "pipelined"} {
		b.Run(method, func(b *testing.B) {
			args, mbits := []string{"-grid=80", "-method=" + method}, 150.0
			c.pace(b, mbits)
			for range 3 {
				output := c.run(b, append(slices.Clone(args), "-blocking")...)
				waiting := figure(b, output, "waiting:")
				mbits *= waiting / (figure(b, output, "seconds:") - waiting)
				c.pace(b, mbits)
			}
			c.overlap(b, args)
			b.ReportMetric(mbits, "Mbit/s")
		})
	}
}

// pace limits what each host sends, with a bucket of two frames. The usual 128 KiB would fill while a rank computes and then
// pass a whole halo at once, which no wire does.
func (c cluster) pace(b *testing.B, mbits float64) {
	for _, host := range c.Hosts {
		c.Do(b, host, "tc qdisc replace dev %s root tbf rate %.1fmbit burst 4k limit 4m", c.Rail(0).Interface(), mbits)
	}
}
