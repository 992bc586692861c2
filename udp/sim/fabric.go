package sim

import (
	"cmp"
	"math"
	"net/netip"
	"sync"
	"time"
)

const (
	frameOverhead = 8 + 14 + 4 + 12 // Ethernet's preamble, header, checksum and gap

	loopbackDelay = time.Microsecond
)

// entry returns a host's in a table that grows with the network.
func entry[T any](table *[]T, of *Host) *T {
	if missing := len(of.net.hosts) - len(*table); missing > 0 {
		*table = append(*table, make([]T, missing)...)
	}
	return &(*table)[of.index]
}

func (h *Host) cutFrom(to *Host) bool { return to.index < len(h.cut) && h.cut[to.index] }

// A datagram is in flight or in a receive buffer. Between hosts it has an event at each switch, where it joins the
// queue of a port, which takes datagrams from all senders in order of time, and one when it reaches the host.
type datagram struct {
	hop       event
	from      netip.AddrPort
	by, to    *adapter
	port      uint16
	member    *socket // its destination, if it was sent to a group
	congested bool
	stage     stage
	way       way
	class     uint8
	via       *gate // that it last left, under flow control
	data      []byte
}

// datagrams is shared by all networks, as most are too short-lived to fill a pool of their own.
var datagrams = sync.Pool{New: func() any {
	d := new(datagram)
	d.hop.owner = d
	return d
}}

func (d *datagram) free() {
	d.by, d.to, d.member, d.via = nil, nil, nil, nil
	datagrams.Put(d)
}

// wireTime is how long a link is busy with the given bytes.
func wireTime(bytes int, rate int64) time.Duration {
	return time.Duration(float64(bytes) * float64(8*time.Second) / float64(rate))
}

func (n *Network) frameBytes(data []byte) int { return len(data) + n.family.overhead + frameOverhead }

// frameTime is how long a link is busy with a datagram.
func (n *Network) frameTime(data []byte, rate int64) time.Duration {
	return wireTime(n.frameBytes(data), rate)
}

// occupy keeps a cable busy for d after what is queued for it, and returns when it is free again.
func (n *Network) occupy(free *time.Duration, d time.Duration) time.Duration {
	*free = max(n.now, *free) + d
	return *free
}

// transmit sends p, and returns when it will have left its host. Under flow control that is unknown, and the result is now.
func (n *Network) transmit(from *adapter, p Packet) time.Duration {
	n.counters.Sent++
	n.trace.add(p)
	to, left := n.adapterAt(p.To.Addr()), n.now
	if from.bytesSent += len(p.Data); !n.lossless() && (to == nil || to.host != from.host) {
		left = n.occupy(&from.up.free, n.frameTime(p.Data, from.rate))
	}
	switch {
	case n.config.Tap != nil && !n.config.Tap(p):
		n.counters.TapDrops++
	case to != nil:
		n.route(from, to, nil, p, left)
	case len(n.groups[p.To]) > 0:
		n.counters.Copied += len(n.groups[p.To]) - 1
		for _, member := range n.groups[p.To] {
			n.route(from, member.adapter, member, p, left)
		}
	default:
		n.counters.AddressDrops++
	}
	return left
}

// route sends p towards one host, with the faults that drop or double it. The member is nil for unicast.
func (n *Network) route(from, to *adapter, member *socket, p Packet, left time.Duration) {
	switch {
	case from.host.cutFrom(to.host) || from.host != to.host && (from.mute || to.deaf):
		n.counters.PartitionDrops++
	case n.chance(n.config.Faults.Loss):
		n.counters.Lost++
	default:
		n.launch(from, to, member, p, left)
		if n.chance(n.config.Faults.Duplicate) {
			n.counters.Duplicated++
			n.launch(from, to, member, p, left)
		}
	}
}

// launch puts a copy of p on its first hop, with the faults that delay or damage it.
func (n *Network) launch(from, to *adapter, member *socket, p Packet, left time.Duration) {
	d := datagrams.Get().(*datagram)
	d.from, d.by, d.to, d.port, d.member = p.From, from, to, p.To.Port(), member
	d.stage, d.congested = firstStage(from.host, to.host), false
	d.data = append(d.data[:0], p.Data...)
	if d.way, d.class = n.wayOf(p.From, p.To), p.DSCP>>3%classes; n.config.Racks.Spray {
		d.way = way(n.random.Uint32())
	}

	faults := &n.config.Faults
	if len(d.data) > 0 && n.chance(faults.Corrupt) {
		n.counters.Corrupted++
		bit := n.random.IntN(8 * len(d.data))
		d.data[bit/8] ^= 1 << (bit % 8)
	}
	if n.chance(faults.Mark) {
		n.mark(d)
	}

	delay := n.config.Delay
	if from.host == to.host {
		left, delay = n.now, loopbackDelay // a group's own copy does not wait for the cable
	}
	at := left + delay + n.upTo(faults.Jitter)
	if n.lossless() && from.host != to.host {
		d.stage, at = atSender, at-delay
	}
	last := new(time.Duration)
	if faults.Jitter > 0 || from.arrivals != nil {
		last = entry(&from.arrivals, to.host)
	}
	at = max(*last, at)
	if n.chance(faults.Reorder) {
		// From just behind the next datagram of a burst to more than a round trip late.
		n.counters.Reordered++
		frame := n.frameTime(d.data, from.rate)
		at += frame + n.upTo(4*(delay+frame+faults.Jitter))
	} else {
		*last = at
	}
	if d.stage == atSender && at == n.now {
		n.forward(d) // at once, so that it counts against the send buffer
		return
	}
	n.timeline.set(&d.hop, at)
}

func (n *Network) mark(d *datagram) {
	if !d.congested {
		d.congested = true
		n.counters.Marked++
	}
}

func (d *datagram) fire(n *Network) {
	if d.stage != atHost {
		n.forward(d)
		return
	}
	switch s := cmp.Or(d.member, d.to.ports[d.port]); {
	case len(d.data)+n.family.overhead > d.to.mtu:
		n.counters.MTUDrops++
	case s == nil || s.closed:
		n.counters.AddressDrops++
	case !s.accept(d):
		n.counters.BufferDrops++
	default:
		n.counters.Delivered++
		return
	}
	d.free()
}

// forward queues d at the port towards its destination.
func (n *Network) forward(d *datagram) {
	o := n.outlet(d.stage, d.by, d.to, d.way)
	if n.lossless() {
		n.enqueue(d, o)
		return
	}
	done := max(n.now, o.free) + n.frameTime(d.data, o.rate)
	if done-n.now > wireTime(o.queue, o.rate) {
		n.counters.QueueDrops++
		d.free()
		return
	}
	if o.free > n.now {
		n.meetQueue(d, int(math.Ceil(float64(o.free-n.now)*float64(o.rate)/float64(8*time.Second))))
	}
	o.free = done
	n.moveOn(d, done+o.delay)
}

// meetQueue may mark a datagram that finds so many bytes before it.
func (n *Network) meetQueue(d *datagram, bytes int) {
	n.peakQueue = max(n.peakQueue, bytes)
	switch c := &n.config; {
	case c.MarkAbove == 0 || bytes <= c.MarkAbove:
	case bytes > c.MarkAll || n.chance(c.MarkChance*float64(bytes-c.MarkAbove)/float64(c.MarkAll-c.MarkAbove)):
		n.mark(d)
	}
}

func (n *Network) moveOn(d *datagram, arrival time.Duration) {
	d.stage = d.stage.next(d.by.host, d.to.host)
	n.timeline.set(&d.hop, arrival)
}
