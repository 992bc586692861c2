package mpidev

import (
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/verbs"
)

// A Census is a device's queues and connections at one moment. It counts nothing that the device would not count anyway.
type Census struct {
	// Posted receives wait for a message, and Unexpected messages for a receive. Both include those of collectives.
	Posted, Unexpected int
	// Held messages wait for credit, and Sending counts the work requests that the NIC has not been seen to finish.
	Held, Sending int
	Collectives   int // that are running
	// Awaited are the peers that unfinished operations need, in order, after AnySource if any would do.
	Awaited []int
	// Connections has each peer that has had one.
	Connections []PeerCounters
}

// PeerCounters are the totals of all the connections to a peer.
type PeerCounters struct {
	Peer int
	verbs.Counters
	// RoundTrip is that of the first connection that has one, or zero.
	RoundTrip time.Duration
}

// Census takes time in proportion to the peers and the unfinished operations.
func (d *Device) Census() Census {
	c, qps := d.census()
	for i := range c.Connections {
		p := &c.Connections[i]
		for _, qp := range qps[i] {
			counters := qp.Counters()
			p.Add(&counters)
			if meter, ok := qp.(verbs.RoundTripMeter); ok && p.RoundTrip == 0 {
				p.RoundTrip = meter.RoundTrip()
			}
		}
	}
	slices.Sort(c.Awaited)
	c.Awaited = slices.Compact(c.Awaited)
	return c
}

// census is the part that needs the engine. It returns the queue pairs of each connection, which enter it themselves.
func (d *Device) census() (c Census, qps [][]verbs.QP) {
	defer d.enter().leave()
	c.Collectives = d.running.Len()
	await := func(p *peer) {
		if p == nil {
			c.Awaited = append(c.Awaited, AnySource)
		} else {
			c.Awaited = append(c.Awaited, p.number)
		}
	}
	for _, q := range [...]*queues{&d.pointToPoint, &d.collectives} {
		c.Posted, c.Unexpected = c.Posted+q.posted.Len(), c.Unexpected+q.unexpected.Len()
		for o := range q.posted.All {
			await(o.peer)
		}
	}
	for _, b := range d.probes {
		await(b.peer)
	}
	for o := range d.transfers.all {
		await(o.peer)
	}
	for _, w := range d.windowList {
		for p := range w.awaited {
			await(p)
		}
	}
	for _, p := range d.known {
		c.Held, c.Sending = c.Held+p.held.Len(), c.Sending+max(p.outstanding.Len()-p.unsignalled, 0)
		if p.held.Len() > 0 || p.owesReply() {
			await(p)
		}
		if p.isTwin() || p.qp == nil {
			continue
		}
		var own []verbs.QP
		for connection := range p.connections {
			own = append(own, connection.qp)
		}
		c.Connections, qps = append(c.Connections, PeerCounters{Peer: p.number}), append(qps, own)
	}
	return c, qps
}
