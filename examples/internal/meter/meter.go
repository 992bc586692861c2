// Package meter measures the examples' time and memory, shows their progress, and lets them run without overlap for comparison.
package meter

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
)

// A Meter times one rank's work, and the part of it that is spent waiting for others.
type Meter struct {
	world            *mpi.Comm
	blocking         bool
	started, shown   time.Time
	elapsed, waiting time.Duration
	err              error // of a request that Overlap has waited for
}

// Start starts the clock when all ranks have called it. With blocking, nothing overlaps: see [Meter.Overlap].
func Start(world *mpi.Comm, blocking bool) (*Meter, error) {
	err := world.Barrier()
	now := time.Now()
	return &Meter{world: world, blocking: blocking, started: now, shown: now}, err
}

// Overlap returns a request for a later [Meter.Wait]. A blocking meter waits for it at once, which is all that the blocking
// form of a call does.
func (m *Meter) Overlap(request mpi.Request) mpi.Request {
	if !m.blocking {
		return request
	}
	m.err = errors.Join(m.err, m.Call(func() error { return mpi.WaitAll(request) }))
	return mpi.Request{}
}

// Wait is [mpi.WaitAll], timed.
func (m *Meter) Wait(requests ...mpi.Request) error {
	return errors.Join(m.err, m.Call(func() error { return mpi.WaitAll(requests...) }))
}

// Call counts a blocking call's time as waiting.
func (m *Meter) Call(call func() error) error {
	start := time.Now()
	err := call()
	m.waiting += time.Since(start)
	return err
}

// Progress prints a line on rank 0's standard error, unless the last one or the start was under two seconds ago.
func (m *Meter) Progress(format string, args ...any) {
	if m.world.Rank() == 0 && time.Since(m.shown) >= 2*time.Second {
		m.shown = time.Now()
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}

// Stop stops the clock when all ranks have called it, and returns the longest time that one of them took.
func (m *Meter) Stop() (time.Duration, error) {
	err := m.Call(m.world.Barrier)
	elapsed, waiting := []time.Duration{time.Since(m.started)}, []time.Duration{m.waiting}
	if err == nil {
		err = mpi.WaitAll(mpi.Iallreduce(m.world, elapsed, elapsed, mpi.Max), mpi.Iallreduce(m.world, waiting, waiting, mpi.Sum))
	}
	m.elapsed, m.waiting = elapsed[0], waiting[0]/time.Duration(m.world.Size())
	return m.elapsed, err
}

// Report writes the time that [Meter.Stop] found, and how much of it the ranks waited on average.
func (m *Meter) Report(w io.Writer) {
	fmt.Fprintf(w, "seconds: %.4f\nwaiting: %.4f\n", m.elapsed.Seconds(), m.waiting.Seconds())
}
