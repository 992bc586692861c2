package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime/metrics"

	"github.com/verbena-mpi/verbena/tools/internal/progress"
	"github.com/verbena-mpi/verbena/udp/sim"
)

const lookEvery = 256 // packets and steps

// A watch looks up from a simulation now and then. It shows progress, and ends a run that is interrupted or outgrows its memory.
type watch struct {
	network *sim.Network
	line    *progress.Line
	memory  int64
	stop    <-chan struct{}

	stage           string
	done, of        int
	packets, events int
}

func (w *watch) begin(network *sim.Network, terminal io.Writer, memory int64, stop <-chan struct{}) {
	*w = watch{network: network, line: progress.NewLine(cmp.Or(terminal, io.Discard)), memory: memory, stop: stop, stage: "connecting"}
}

func (w *watch) onProgress(stage string, done, of int) {
	w.stage, w.done, w.of = stage, done, of
	w.tick()
}

func (w *watch) onPacket() {
	w.packets++
	w.tick()
}

func (w *watch) tick() {
	if w.events++; w.events%lookEvery != 0 {
		return
	}
	select {
	case <-w.stop:
		w.network.Stop(errors.New("interrupted"))
	default:
	}
	live := [...]metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	if metrics.Read(live[:]); live[0].Value.Uint64() > uint64(w.memory) {
		w.network.Stop(fmt.Errorf("the run has outgrown %s of memory: %s", amount(float64(w.memory)), lessMemory))
	}
	w.line.Printf("%s: %d of %d, %d packets, simulated clock %v", w.stage, w.done, w.of, w.packets, brief(w.network.Now()))
}
