// Package simulate is the command verbena sim: it runs a workload within the machine's memory, shows its progress, and writes
// its report, times and capture.
package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/mpi/workload"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// Config describes a run. Its work is the Collective if that has a kind, the Flows if there are any, and else the Traffic.
type Config struct {
	Network  sim.Config
	Ranks    int
	Settings settings.Settings

	Collective workload.Collective
	Flows      []workload.Flow
	Traffic    workload.Traffic

	// Memory is the most bytes that the run may take.
	Memory int64
	// Report gets the results. The others may be nil.
	Report, CSV, Capture, Terminal io.Writer
}

// A Run is a workload that has been checked, and is expected to fit.
type Run struct {
	Config
	job     workload.Job
	watch   watch
	capture *recorder
}

// New checks a configuration, and writes nothing. The writers may still be changed.
func New(config Config) (*Run, error) {
	r := &Run{Config: config}
	r.Network.Tap = r.tap
	r.job = workload.Job{Network: sim.New(r.Network), Ranks: r.Ranks, Settings: r.Settings, Progress: r.watch.onProgress}
	if err := r.job.Check(); err != nil {
		return nil, err
	}
	if err := r.checkMemory(); err != nil || r.Collective.Kind != 0 {
		return r, err
	}
	if len(r.Flows) == 0 {
		var err error
		if r.Flows, err = r.Traffic.Flows(); err != nil {
			return nil, err
		}
	}
	return r, r.job.CheckFlows(r.Flows)
}

func (r *Run) checkMemory() (err error) {
	var need float64
	switch {
	case r.Collective.Kind != 0:
		// The exact estimate builds task lists, which takes long for a job that is far too large.
		if need = r.job.RanksMemory() + float64(r.Ranks)*float64(r.Collective.Bytes); need <= float64(r.Memory) {
			need, err = r.job.CollectiveMemory(r.Collective)
		}
	case len(r.Flows) > 0:
		for _, f := range r.Flows {
			need += float64(f.Bytes)
		}
		need = r.job.FlowsMemory(len(r.Flows), need/float64(len(r.Flows)))
	default:
		need = r.job.FlowsMemory(r.Traffic.Len(), r.Traffic.MeanSize())
	}
	if need > float64(r.Memory) {
		return fmt.Errorf("this needs about %s of memory, and may have %s: %s", amount(need), amount(float64(r.Memory)), lessMemory)
	}
	return err
}

const lessMemory = "take fewer ranks or flows or a smaller size, or raise --memory"

// Run runs the workload until it ends, or until stop is closed. Flows that were cut short still get their report and times.
func (r *Run) Run(stop <-chan struct{}) (err error) {
	r.watch.begin(r.job.Network, r.Terminal, r.Memory, stop)
	if r.Capture != nil {
		r.capture = newRecorder(r.Capture, r.job.Network, r.Settings.Wire)
		defer func() { err = cmp.Or(err, r.capture.Flush()) }()
	}
	var times interface{ WriteCSV(io.Writer) error }
	var results *table
	if r.Collective.Kind != 0 {
		var outcome *workload.CollectiveOutcome
		if outcome, err = r.job.RunCollective(r.Collective); outcome != nil {
			times, results = outcome, r.describeCollective(outcome)
		}
	} else {
		var outcome *workload.FlowOutcome
		if outcome, err = r.job.RunFlows(r.Flows); outcome != nil {
			times, results = outcome, r.describeFlows(outcome)
		}
	}
	if r.watch.line.Erase(); errors.Is(err, sim.ErrLimit) {
		err = fmt.Errorf("%w; see --time-limit, which counts connecting and a pause of up to 100ms after it", err)
	}
	if results == nil {
		return err
	}
	if r.CSV != nil {
		err = errors.Join(err, times.WriteCSV(r.CSV))
	}
	_, reportErr := results.WriteTo(r.Report)
	return errors.Join(err, reportErr)
}

func (r *Run) tap(p sim.Packet) bool {
	if r.watch.onPacket(); r.capture != nil {
		r.capture.record(&p)
	}
	return true
}

// brief rounds a time to four digits.
func brief(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 10_000 {
		unit *= 10
	}
	return d.Round(unit)
}
