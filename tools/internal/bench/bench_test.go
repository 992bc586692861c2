package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/verbs"
)

// measure runs a job on loopback, with all of its ranks in this process.
func measure(tb testing.TB, ranks int, config Config) []Result {
	tb.Helper()
	return measureOn(tb, mpi.RoCE, ranks, config)
}

func measureOn(tb testing.TB, wire mpi.Wire, ranks int, config Config) (all []Result) {
	tb.Helper()
	require.NoError(tb, mpitest.Loopback(ranks, func(world *mpi.Comm) error {
		return Run(world, config, func(results []Result) error {
			all = append(all, results...)
			return nil
		})
	}, mpi.WithWire(wire)))
	return all
}

// brief is too short to time anything, and long enough to fill the queues.
func brief(measurements ...string) Config {
	c := Defaults()
	c.Measurements, c.Sizes, c.Rounds, c.Iterations, c.Depth = measurements, Sizes{0, 8, 100_000}, 1, 11, 4
	return c
}

// dealt returns the wires for the ith case. The ordinary suite takes one of them.
func dealt(wires []mpi.Wire, i int) []mpi.Wire { return testenv.Scale(wires[i%len(wires):][:1], wires) }

func TestEveryMeasurementMovesTheRightData(t *testing.T) {
	for i, m := range catalog {
		wires := mpi.Wires()
		if m.verb == writeRecord {
			wires = []mpi.Wire{mpi.IWARPUDP}
		}
		for _, wire := range dealt(wires, i) {
			t.Run(fmt.Sprint(wire, "/", m.name), func(t *testing.T) {
				results := measureOn(t, wire, 2, brief(m.name))
				require.NotEmpty(t, results)
				for _, r := range results {
					assert.Equal(t, m.name, r.Measurement)
					assert.Equal(t, m.name != "floor", r.Wire == wire)
					assert.GreaterOrEqual(t, r.Operations, 11)
					assert.Equal(t, m.kind == bandwidth, r.Bandwidth != nil)
					assert.Equal(t, m.kind != bandwidth, r.Latency != nil)
					assert.Equal(t, m.kind == overlap, r.Overlap != nil)
				}
			})
		}
	}
}

func TestEveryOptionOfVerbs(t *testing.T) {
	onUDP := []mpi.Wire{mpi.RoCE, mpi.IWARPUDP}
	for i, option := range []struct {
		name  string
		wires []mpi.Wire
		set   func(*Config)
	}{
		{"UC", []mpi.Wire{mpi.RoCE}, func(c *Config) { c.Transport = verbs.UC }},
		{"RD", []mpi.Wire{mpi.IWARPUDP}, func(c *Config) { c.Transport = verbs.RD }},
		{"UD", onUDP, func(c *Config) { c.Transport = verbs.UD }},
		{"sleeping target", onUDP, func(c *Config) { c.SleepingTarget = true }},
		{"drop", onUDP, func(c *Config) { c.Drop = []float64{2} }},
		{"inline", mpi.Wires(), func(c *Config) { c.Inline = 8 }},
		{"batches", mpi.Wires(), func(c *Config) { c.Batch, c.SignalEvery = 3, 4 }},
		{"idle", mpi.Wires(), func(c *Config) { c.Idle = []int{0, 3} }},
	} {
		c := brief()
		option.set(&c)
		for _, m := range catalog {
			if m.verb != nil && m.verb != writeRecord && m.check(c, 2) == nil {
				c.Measurements = append(c.Measurements, m.name)
			}
		}
		for _, wire := range dealt(option.wires, i) {
			t.Run(fmt.Sprint(option.name, "/", wire), func(t *testing.T) {
				for _, r := range measureOn(t, wire, 2, c) {
					assert.Positive(t, r.Operations)
					assert.Equal(t, c.Transport.String(), r.Transport)
					assert.Equal(t, c.SleepingTarget && !strings.HasPrefix(r.Measurement, "send"), r.SleepingTarget)
				}
			})
		}
	}
}

func TestOnlyIWARPTakesLongDatagrams(t *testing.T) {
	c := brief("send-lat")
	c.Transport, c.Sizes = verbs.UD, Sizes{8, 20_000}
	assert.Len(t, measureOn(t, mpi.RoCE, 2, c), 1)
	assert.Len(t, measureOn(t, mpi.IWARPUDP, 2, c), 2)
}

func TestSendsOnTCPNeverOutrunTheReceives(t *testing.T) {
	testenv.Slow(t)
	c := brief("send-bw")
	c.Sizes, c.Rounds, c.Iterations, c.Depth, c.Batch, c.SignalEvery = Sizes{0}, 2, 50_001, 1000, 1000, 999
	assert.Equal(t, c.Rounds*c.Iterations, measureOn(t, mpi.IWARPTCP, 2, c)[0].Operations)
}

func TestMoreRanks(t *testing.T) {
	for _, c := range collectives {
		// An overlap takes long to time, so the ordinary suite tries those only on two ranks.
		assert.NotEmpty(t, measure(t, 3, testenv.Scale(brief(c.name()), brief(c.name(), "i"+c.name()))))
	}
	const windows, depth, pairs = 11, 4, 2
	assert.Equal(t, windows*depth*pairs, measure(t, 2*pairs, brief("mpi-rate"))[0].Operations)
}

func TestEachMeasurementGetsTheSizesThatItTakes(t *testing.T) {
	c := brief("floor", "fetch-add-lat", "barrier", "allreduce")
	c.Sizes = Sizes{2048, 6, 6}
	var rows []string
	for _, r := range measure(t, 2, c) {
		rows = append(rows, fmt.Sprint(r.Measurement, " ", r.Size))
	}
	assert.Equal(t, []string{"barrier 0", "floor 6", "fetch-add-lat 8", "allreduce 2048"}, rows)
}

func TestTimeBoundsARound(t *testing.T) {
	c := brief("send-lat", "read-bw")
	c.Iterations, c.Rounds, c.Time = 0, 3, 10*time.Millisecond
	for _, r := range measure(t, 2, c) {
		assert.GreaterOrEqual(t, r.Operations, c.Rounds)
	}
}

func TestVerifyNoticesARoundThatMovedNothing(t *testing.T) {
	for _, name := range []string{"floor", "send-lat", "fetch-add-bw", "mpi-bibw", "alltoall"} {
		assert.NoError(t, mpitest.Loopback(2, func(world *mpi.Comm) error {
			s := brief(name).plan()[0]
			if err := s.start(world); err != nil {
				return err
			}
			s.work.prepare(8)
			switch work := s.work.(type) {
			case pingPong:
				work.landed = 1
			case stream:
				work.landed = 1
			}
			assert.ErrorContains(t, s.work.verify(), "wrong data", name)
			return s.work.close()
		}))
	}
}
