// Package workload runs traffic through the real NIC on a simulated network, and times it: a list of flows, or a collective.
// It is what verbena sim does, for programs that bring a congestion controller or an algorithm of their own. Every time and
// count that it gives is simulated, and follows from the network's seed.
package workload

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

// A Job is ranks on a network, with a host each. It runs once.
type Job struct {
	// Network must have no hosts yet. Its faults are suspended until the ranks have connected.
	Network *sim.Network
	Ranks   int
	// Settings has the Wire, Recovery, TailProbe, Controller and WithoutExtensions, and for a collective the Algorithms.
	// The rest is ignored.
	Settings settings.Settings
	// Progress, if set, is told whenever the job has got further.
	Progress func(stage string, done, of int)
}

// Totals are what a job took and counted, from when its ranks had connected.
type Totals struct {
	// Began is when that was, on the network's clock, and Elapsed the time from then until the last work ended.
	Began, Elapsed time.Duration
	NICs           verbs.Counters
	Network        sim.Counters
	PeakQueue      int
}

// calm lets the traffic of connecting die down, and each receiver forget who was sending.
const calm = 50 * time.Millisecond

// Check reports why the job cannot run, or nil.
func (j *Job) Check() error {
	config := j.Network.Config()
	switch tcp := j.Settings.Wire == settings.IWARPTCP; {
	case j.Ranks < 2:
		return fmt.Errorf("a job needs at least 2 ranks, and has %d", j.Ranks)
	case tcp && (config.PauseAbove > 0 || config.MarkAbove > 0 || config.Faults != sim.Faults{}):
		return fmt.Errorf("the simulator's TCP knows no loss, marks or pauses: choose another wire than %v", settings.IWARPTCP)
	}
	return errors.Join(j.Settings.Check(), j.Network.Run()) // with no goroutines, that only checks the network
}

func (j *Job) newHosts() []*sim.Host {
	hosts := make([]*sim.Host, j.Ranks)
	for i := range hosts {
		hosts[i] = j.Network.NewHost()
	}
	return hosts
}

// protocol is the settings, with a controller that knows the hosts' links.
func (j *Job) protocol() settings.Settings {
	s := j.Settings
	s.Controller = s.Controller.OnLink(j.Network.Config().Rate)
	return s
}

func (j *Job) report(stage string, done, of int) {
	if j.Progress != nil {
		j.Progress(stage, done, of)
	}
}

// A meter takes the totals of a job.
type meter struct {
	network *sim.Network
	faults  sim.Faults
	nics    []interface{ Counters() verbs.Counters }
	before  verbs.Counters
	Totals
}

func (j *Job) newMeter() meter {
	m := meter{network: j.Network, faults: j.Network.Config().Faults, nics: make([]interface{ Counters() verbs.Counters }, j.Ranks)}
	j.Network.SetFaults(sim.Faults{})
	return m
}

func (m *meter) start() {
	m.network.SetFaults(m.faults)
	m.network.ResetCounters()
	m.Began, m.before = m.network.Now(), m.sum()
}

func (m *meter) stop() {
	m.Elapsed, m.NICs, m.Network, m.PeakQueue = m.network.Now()-m.Began, m.sum(), m.network.Counters(), m.network.PeakQueue()
	after, before := reflect.ValueOf(&m.NICs).Elem(), reflect.ValueOf(m.before)
	for i := range after.NumField() {
		if field := after.Field(i); field.CanUint() {
			field.SetUint(field.Uint() - before.Field(i).Uint())
		}
	}
	m.network.SetFaults(sim.Faults{})
}

func (m *meter) sum() (total verbs.Counters) {
	for _, nic := range m.nics {
		counters := nic.Counters()
		total.Add(&counters)
	}
	return total
}

// A briefError leaves out what a failed network adds for each of its ranks.
type briefError struct{ error }

func (e briefError) Unwrap() error { return e.error }

func (e briefError) Error() string {
	first, _, _ := strings.Cut(e.error.Error(), "\n")
	return first
}

// brief keeps the stack of a panic, which may be in the caller's own controller.
func brief(err error) error {
	if err == nil || errors.Is(err, sim.ErrPanic) {
		return err
	}
	return briefError{err}
}
