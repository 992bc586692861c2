package sim

import (
	"time"

	"github.com/verbena-mpi/verbena/internal/fifo"
)

// Priority flow control (IEEE 802.1Qbb). A switch counts the bytes of each class that it holds from each cable. Above a
// threshold it asks the port at the other end to pause that class, and below a lower one to go on. It has room for whatever
// comes meanwhile, and so drops nothing.

// classes is the number of priorities. A datagram's is the top three bits of its DSCP.
const classes = 8

// A gate is the queues of a port that can be paused. It serves its classes in turn.
type gate struct {
	outlet
	done    event     // of the datagram that is on the wire
	sending *datagram // or nil
	lanes   [classes]lane
	turn    uint8
	bytes   int // waiting or on the wire
}

// A lane is one class on one direction of a cable.
type lane struct {
	waiting fifo.Queue[*datagram]
	paused  bool
	// What the switch at the far end holds from the lane, and whether it has asked for a pause.
	held  int
	asked bool
}

func (n *Network) lossless() bool { return n.config.PauseAbove > 0 }

// backlog is the bytes in the port's gate.
func (p *port) backlog() int {
	if p.gate == nil {
		return 0
	}
	return p.gate.bytes
}

// enqueue is [Network.forward] under flow control.
func (n *Network) enqueue(d *datagram, o outlet) {
	if o.gate == nil {
		o.gate = new(gate)
		o.gate.done.owner = o.gate
	}
	g, size := o.gate, n.frameBytes(d.data)
	g.outlet = o // a host's rate may have changed
	if d.stage != atSender {
		n.meetQueue(d, g.bytes)
		n.hold(d, size)
	}
	g.bytes += size
	g.lanes[d.class].waiting.Push(d)
	g.sendNext(n)
}

// hold charges bytes to the lane by which d reached its switch, or with a negative number releases them.
func (n *Network) hold(d *datagram, bytes int) {
	l := &d.via.lanes[d.class]
	l.held += bytes
	threshold := n.config.PauseAbove
	if l.asked {
		threshold = max(threshold-2*n.config.MTU, 0)
	}
	if ask := l.held > threshold; ask != l.asked {
		if l.asked = ask; ask {
			n.counters.Pauses++
		}
		frame := &pauseFrame{to: d.via, lane: l, pause: ask}
		frame.arrival.owner = frame
		n.timeline.set(&frame.arrival, n.now+d.via.delay)
	}
}

// A pauseFrame is on its way back along a cable. It waits in no queue.
type pauseFrame struct {
	arrival event
	to      *gate
	lane    *lane
	pause   bool
}

func (f *pauseFrame) fire(n *Network) {
	f.lane.paused = f.pause
	f.to.sendNext(n)
}

func (g *gate) sendNext(n *Network) {
	for i := 0; i < classes && g.sending == nil && g.bytes > 0; i++ {
		g.turn = (g.turn + 1) % classes
		if l := &g.lanes[g.turn]; l.waiting.Len() > 0 && !l.paused {
			g.sending = l.waiting.Pop()
			n.timeline.set(&g.done, n.now+max(n.frameTime(g.sending.data, g.rate), time.Nanosecond))
		}
	}
}

// fire passes on the datagram that has left the port.
func (g *gate) fire(n *Network) {
	d, size := g.sending, n.frameBytes(g.sending.data)
	g.sending, g.bytes = nil, g.bytes-size
	if d.stage != atSender {
		n.hold(d, -size)
	}
	d.via = g
	n.moveOn(d, n.now+g.delay)
	g.sendNext(n)
}
