package simulate

import (
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi/workload"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestAnInterruptedRunStillReports(t *testing.T) {
	var report strings.Builder
	run, err := New(Config{Ranks: 2, Flows: []workload.Flow{{Dst: 1, Bytes: 4 << 20}, {Src: 1}}, Memory: 1 << 30, Report: &report})
	require.NoError(t, err)
	stop := make(chan struct{})
	close(stop)
	assert.EqualError(t, run.Run(stop), "1 of 2 flows had ended: interrupted")
	assert.Contains(t, report.String(), "for 1 of 2 flows")
}

func TestProgressIsShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var terminal strings.Builder
		var w watch
		w.begin(sim.New(sim.Config{}), &terminal, 1<<40, nil)
		time.Sleep(time.Minute)
		for done := range lookEvery {
			w.onProgress("flows", done+1, 1000)
		}
		assert.Contains(t, terminal.String(), "flows: 256 of 1000, 0 packets, simulated clock 0s")
	})
}

func TestARunThatOutgrowsItsMemoryIsStopped(t *testing.T) {
	var w watch
	network := sim.New(sim.Config{})
	w.begin(network, nil, 1, nil)
	runtime.GC() // which measures the heap
	for range lookEvery {
		w.onPacket()
	}
	assert.ErrorContains(t, network.Run(), "outgrown")
}
