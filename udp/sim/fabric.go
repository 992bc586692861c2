package sim

import (
	"net/netip"
	"sync"
	"time"
)

const (
	ipOverhead    = 20 + 8          // the IPv4 and UDP headers
	frameOverhead = 8 + 14 + 4 + 12 // Ethernet's preamble, header, checksum and gap

	loopbackDelay = time.Microsecond
)

// A path is the way from one host to another.
type path struct {
	cut  bool
	last time.Duration // when the latest datagram that keeps its order ends its first hop
}

func (h *Host) pathTo(to *Host) *path {
	if missing := len(h.net.hosts) - len(h.paths); missing > 0 {
		h.paths = append(h.paths, make([]path, missing)...)
	}
	return &h.paths[to.index]
}

// A datagram is in flight or in a receive buffer. Between hosts it has two events: it joins the queue of the switch's
// port, which takes datagrams from all senders in order of time, and it reaches the host.
type datagram struct {
	hop      event
	from     netip.AddrPort
	to       *Host
	fd       int
	switched bool // its next event is the arrival at the host
	data     []byte
}

// datagrams is shared by all networks, as most are too short-lived to fill a pool of their own.
var datagrams = sync.Pool{New: func() any {
	d := new(datagram)
	d.hop.owner = d
	return d
}}

func (d *datagram) free() {
	d.to = nil
	datagrams.Put(d)
}

// wireTime is how long a link is busy with the given bytes.
func (n *Network) wireTime(bytes int) time.Duration {
	return time.Duration(float64(bytes) * float64(8*time.Second) / float64(n.config.Rate))
}

// frameTime is how long a link is busy with a datagram.
func (n *Network) frameTime(data []byte) time.Duration {
	return n.wireTime(len(data) + ipOverhead + frameOverhead)
}

// transmit sends p, and returns when it will have left its host.
func (n *Network) transmit(from *Host, p Packet) time.Duration {
	n.stats.Sent++
	n.trace.add(p)
	to, left := n.hostAt(p.To.Addr()), n.now
	if to != from {
		left = max(n.now, from.uplinkFree) + n.frameTime(p.Data)
		from.uplinkFree = left
	}
	switch {
	case n.config.Tap != nil && !n.config.Tap(p):
		n.stats.TapDrops++
	case to == nil:
		n.stats.AddressDrops++
	case from.pathTo(to).cut:
		n.stats.PartitionDrops++
	case n.chance(n.config.Faults.Loss):
		n.stats.Lost++
	default:
		n.launch(from, to, p, left)
		if n.chance(n.config.Faults.Duplicate) {
			n.stats.Duplicated++
			n.launch(from, to, p, left)
		}
	}
	return left
}

// launch puts a copy of p on its first hop, with the faults that delay or damage it.
func (n *Network) launch(from, to *Host, p Packet, left time.Duration) {
	d := datagrams.Get().(*datagram)
	d.from, d.to, d.fd, d.switched = p.From, to, descriptor(p.To), from == to
	d.data = append(d.data[:0], p.Data...)

	faults := &n.config.Faults
	if len(d.data) > 0 && n.chance(faults.Corrupt) {
		n.stats.Corrupted++
		bit := n.random.IntN(8 * len(d.data))
		d.data[bit/8] ^= 1 << (bit % 8)
	}

	delay := n.config.Delay
	if from == to {
		delay = loopbackDelay
	}
	path := from.pathTo(to)
	at := max(path.last, left+delay+n.upTo(faults.Jitter))
	if n.chance(faults.Reorder) {
		// From just behind the next datagram of a burst to more than a round trip late.
		n.stats.Reordered++
		frame := n.frameTime(d.data)
		at += frame + n.upTo(4*(delay+frame+faults.Jitter))
	} else {
		path.last = at
	}
	n.timeline.set(&d.hop, at)
}

func (d *datagram) fire(n *Network) {
	if !d.switched {
		n.forward(d)
		return
	}
	switch l := d.to.linkAt(d.fd); {
	case len(d.data)+ipOverhead > d.to.mtu:
		n.stats.MTUDrops++
	case l == nil:
		n.stats.AddressDrops++
	case !l.accept(d):
		n.stats.BufferDrops++
	default:
		n.stats.Delivered++
		return
	}
	d.free()
}

// forward queues d at the switch's port for its destination. The port sends at a fixed rate, so the time until it is
// free measures its queue.
func (n *Network) forward(d *datagram) {
	done := max(n.now, d.to.downlinkFree) + n.frameTime(d.data)
	if done-n.now > n.wireTime(n.config.Queue) {
		n.stats.QueueDrops++
		d.free()
		return
	}
	d.to.downlinkFree, d.switched = done, true
	n.timeline.set(&d.hop, done)
}
