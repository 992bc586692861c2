package mpidev

import (
	"maps"
	"time"

	"github.com/verbena-mpi/verbena/mpidev/internal/match"
	"github.com/verbena-mpi/verbena/verbs"
)

// ExpectContext must come before a peer can learn the id of a context that the device will join, and done after
// NewContext or the failure to agree. In between, the device keeps messages for contexts that it does not know. At other
// times it takes them for those of a closed one, so it need not remember any.
func (d *Device) ExpectContext() (done func()) {
	defer d.enter().leave()
	d.expecting++
	return d.stopExpecting
}

func (d *Device) stopExpecting() {
	defer d.enter().leave()
	if d.expecting--; d.expecting == 0 {
		d.foretold = nil
	}
	d.sweep()
}

// orphaned reports whether nothing will ever ask for a message, as its context or its lane has closed or is revoked.
func (d *Device) orphaned(key match.Key) bool {
	c := d.contexts[key.Context&^shadows]
	return c == nil && d.expecting == 0 || c != nil && (c.revoked || c.hasClosed(key.Lane))
}

// A sweeper keeps a program that makes or closes many contexts from passing over all unexpected messages for each.
type sweeper struct {
	timer verbs.Timer
	due   bool
}

// sweep drops the orphans now if the messages are few, and otherwise after a pause that is much longer than the work.
func (d *Device) sweep() {
	const few, pauseForEach = 64, time.Microsecond
	switch n := d.pointToPoint.unexpected.Len() + d.collectives.unexpected.Len(); {
	case n <= few || d.closing.begun:
		d.dropOrphans()
	case !d.sweeper.due:
		d.sweeper.due = true
		d.sweeper.timer.Reset(time.Duration(n) * pauseForEach)
	}
}

func (d *Device) dropOrphans() {
	if d.sweeper.due {
		d.sweeper.due = false
		d.sweeper.timer.Stop()
	}
	maps.DeleteFunc(d.agreements, func(id agreementID, a *agreement) bool { return a.c == nil && !d.mayEnter(id) })
	for _, q := range [...]*queues{&d.pointToPoint, &d.collectives} {
		for m := range q.unexpected.All {
			if d.orphaned(m.Key) && (q == &d.pointToPoint || d.running.Find(m.Key) == nil) {
				m.from.abandon(&m.envelope)
				d.discard(q, m)
			}
		}
	}
}
