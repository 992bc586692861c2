package sim

import (
	"fmt"
	"math"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/verbena-mpi/verbena/udp"
)

const (
	firstPort = 49152 // of the dynamic range; a link's port is this plus its descriptor

	batchRuns   = 16
	mergeChance = 0.75
	mergeLimit  = 64 // datagrams in a received run, as in Linux
)

// A batchBuffer holds the bytes that one Receive returns.
type batchBuffer [udp.MaxRun]byte

var batchBuffers = sync.Pool{New: func() any { return new(batchBuffer) }}

// A charge is the part of a send buffer that a run takes until it has left the host.
type charge struct {
	until time.Duration
	bytes int
}

type link struct {
	host   *Host
	addr   netip.AddrPort
	limits udp.Limits
	alarms []*alarm
	closed bool

	unsent      fifo[charge]
	unsentBytes int
	unread      fifo[*datagram]
	unreadBytes int

	batch *batchBuffer // lent to the caller of Receive, or nil
	runs  []udp.Run
}

// Listen opens a link at the host's next port.
func (h *Host) Listen() udp.Link {
	port, config := firstPort+len(h.links), &h.net.config
	if port > math.MaxUint16 {
		h.net.fail(fmt.Errorf("sim: %v has run out of ports", h.addr))
	}
	l := &link{
		host:   h,
		addr:   netip.AddrPortFrom(h.addr, uint16(port)),
		limits: udp.Limits{Datagram: h.mtu - ipOverhead, Segments: config.Segments, ReceiveBuffer: config.ReceiveBuffer},
	}
	h.links = append(h.links, l)
	return l
}

// linkAt returns the open link with the given descriptor, or nil.
func (h *Host) linkAt(fd int) *link {
	if fd < 0 || fd >= len(h.links) {
		return nil
	}
	return h.links[fd]
}

func descriptor(addr netip.AddrPort) int { return int(addr.Port()) - firstPort }

func (l *link) Addr() netip.AddrPort { return l.addr }
func (l *link) Limits() udp.Limits   { return l.limits }
func (l *link) FD() int              { return descriptor(l.addr) }

func (l *link) Send(runs []udp.Run) (int, error) {
	if l.closed {
		return 0, os.ErrClosed
	}
	n := l.host.net
	for l.unsent.len() > 0 && l.unsent.first().until <= n.now {
		l.unsentBytes -= l.unsent.pop().bytes
	}
	for i, run := range runs {
		if err := l.limits.Check(&run); err != nil {
			return i, err
		}
		// As in Linux, a run is admitted whole while there is any room.
		if l.unsentBytes >= n.config.SendBuffer {
			return i, udp.ErrBusy
		}
		var c charge
		for id, data := range run.Datagrams() {
			c.until = n.transmit(l.host, Packet{Time: n.now, From: l.addr, To: run.Addr, ID: uint16(id), Data: data})
			c.bytes += udp.Footprint(len(data))
		}
		if c.until > n.now {
			l.unsent.push(c)
			l.unsentBytes += c.bytes
		}
	}
	return len(runs), nil
}

// accept puts d in the receive buffer, and reports whether there was room.
func (l *link) accept(d *datagram) bool {
	bytes := l.unreadBytes + udp.Footprint(len(d.data))
	if bytes > l.limits.ReceiveBuffer {
		return false
	}
	l.unread.push(d)
	l.unreadBytes = bytes
	for _, a := range l.alarms {
		a.notify()
	}
	return true
}

func (l *link) readable() bool { return l.unread.len() > 0 }

func (l *link) Receive() []udp.Run {
	if !l.readable() {
		l.returnBatch()
		return nil
	}
	if l.batch == nil {
		l.batch = batchBuffers.Get().(*batchBuffer)
	}
	merge := l.unread.len() > 1 && l.host.net.chance(mergeChance)
	runs, used := l.runs[:0], 0
	for l.readable() && len(runs) < batchRuns && used+len(l.unread.first().data) <= len(l.batch) {
		d := l.unread.pop()
		size := copy(l.batch[used:], d.data)
		used += size
		switch last := len(runs) - 1; {
		case size == 0: // a run cannot describe it
		case merge && last >= 0 && extends(runs[last], d):
			runs[last].Data = l.batch[used-size-len(runs[last].Data) : used : used]
		default:
			runs = append(runs, udp.Run{Addr: d.from, Data: l.batch[used-size : used : used], Segment: size})
		}
		l.unreadBytes -= udp.Footprint(size)
		d.free()
	}
	l.runs = runs
	return runs
}

// extends reports whether receive offload could add d to the end of run.
func extends(run udp.Run, d *datagram) bool {
	return d.from == run.Addr && len(d.data) <= run.Segment &&
		len(run.Data)%run.Segment == 0 && len(run.Data) < mergeLimit*run.Segment
}

func (l *link) returnBatch() {
	if l.batch != nil {
		batchBuffers.Put(l.batch)
		l.batch = nil
	}
}

func (l *link) Close() error {
	if l.closed {
		return os.ErrClosed
	}
	for l.readable() {
		l.unread.pop().free()
	}
	l.returnBatch()
	l.closed, l.host.links[l.FD()] = true, nil
	return nil
}
