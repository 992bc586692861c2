package sim

import (
	"fmt"
	"math"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/udp"
)

const firstPort = 49152 // of the dynamic range

var errDown = fmt.Errorf("sim: the interface is down: %w", syscall.ENETUNREACH)

// A batchBuffer holds the bytes that one Receive returns.
type batchBuffer [udp.MaxRun]byte

var batchBuffers = sync.Pool{New: func() any { return new(batchBuffer) }}

// A charge is the part of a send buffer that a run takes until it has left the host.
type charge struct {
	until time.Duration
	bytes int
}

type link struct {
	*adapter
	addr   netip.AddrPort
	limits udp.Limits

	sockets []*socket // its own, then those of its groups
	fds     []int     // theirs
	turn    int       // the socket that was read last

	unsent      fifo.Queue[charge]
	unsentBytes int

	batch *batchBuffer // lent to the caller of Receive, or nil
	runs  []udp.Run
}

// Listen opens a link at the host's next free port.
func (h *Host) Listen() udp.Link { return h.ListenAt(0) }

// ListenAt opens a link at the given port, or at the next free one for port 0. A port that is in use fails the network.
func (h *Host) ListenAt(port uint16) udp.Link { return h.Interface(0).ListenAt(port) }

// Listen is [Host.Listen] on the interface.
func (i Interface) Listen() udp.Link { return i.ListenAt(0) }

// ListenAt is [Host.ListenAt] on the interface.
func (i Interface) ListenAt(port uint16) udp.Link {
	a := i.a
	n, addr := a.host.net, a.bind(port, a.ports[port] != nil)
	l := &link{adapter: a, addr: addr, limits: udp.Limits{
		IPv6:          n.config.IPv6,
		Datagram:      a.mtu - n.family.overhead,
		Segments:      n.config.Segments,
		ReceiveBuffer: n.config.ReceiveBuffer,
	}}
	l.setSockets([]*socket{a.newSocket(nil)})
	a.ports[addr.Port()] = l.sockets[0]
	return l
}

// bind returns the interface's address with the given port, which must not be taken, or with a free one for port 0.
func (a *adapter) bind(port uint16, taken bool) netip.AddrPort {
	if port == 0 {
		port = a.freePort()
	}
	addr := netip.AddrPortFrom(a.addr, port)
	if taken {
		a.host.net.fail(fmt.Errorf("sim: %v is already in use", addr))
	}
	return addr
}

// freePort never returns a port twice, so that late datagrams for a closed link find nobody.
func (a *adapter) freePort() uint16 {
	h := a.host
	for h.nextPort <= math.MaxUint16 {
		port := uint16(h.nextPort)
		if h.nextPort++; a.ports[port] == nil && h.tcpPorts[port] == nil {
			return port
		}
	}
	h.net.fail(fmt.Errorf("sim: %v has run out of ports", h.addr))
	return 0
}

func (l *link) setSockets(sockets []*socket) {
	l.sockets, l.fds = sockets, nil
	for _, s := range sockets {
		l.fds = append(l.fds, s.fd)
	}
}

func (l *link) Addr() netip.AddrPort { return l.addr }
func (l *link) Limits() udp.Limits   { return l.limits }
func (l *link) FDs() []int           { return l.fds }
func (l *link) closed() bool         { return l.sockets[0].closed }

// WatchCongestion does nothing: marks cost nothing to read here.
func (l *link) WatchCongestion() {}

func (l *link) Send(runs []udp.Run) (int, error) {
	if l.closed() {
		return 0, os.ErrClosed
	}
	n := l.host.net
	for l.unsent.Len() > 0 && l.unsent.At(0).until <= n.now {
		l.unsentBytes -= l.unsent.Pop().bytes
	}
	for i, run := range runs {
		if err := l.limits.Check(&run); err != nil {
			return i, err
		}
		if l.refusal != nil {
			return i, l.refusal
		}
		// As in Linux, a run is admitted whole while there is any room.
		if l.unsentBytes+l.up.backlog() >= n.config.SendBuffer {
			return i, udp.ErrBusy
		}
		var c charge
		for id, data := range run.Datagrams() {
			c.until = n.transmit(l.adapter, Packet{Time: n.now, From: l.addr, To: run.Addr, ID: uint16(id), DSCP: run.DSCP, Data: data})
			c.bytes += udp.Footprint(len(data))
		}
		if c.until > n.now {
			l.unsent.Push(c)
			l.unsentBytes += c.bytes
		}
	}
	return len(runs), nil
}

// Receive reads the next socket in turn that has something.
func (l *link) Receive() []udp.Run {
	for range l.sockets {
		l.turn = (l.turn + 1) % len(l.sockets)
		if s := l.sockets[l.turn]; s.readable() {
			if l.batch == nil {
				l.batch = batchBuffers.Get().(*batchBuffer)
			}
			l.runs = s.read(l.batch, l.runs[:0])
			return l.runs
		}
	}
	l.returnBatch()
	return nil
}

func (l *link) returnBatch() {
	if l.batch != nil {
		batchBuffers.Put(l.batch)
		l.batch = nil
	}
}

func (l *link) Close() error {
	if l.closed() {
		return os.ErrClosed
	}
	for len(l.sockets) > 1 {
		l.leave(l.sockets[1])
	}
	l.sockets[0].close()
	l.host.release(l.sockets[0])
	delete(l.ports, l.addr.Port())
	l.returnBatch()
	return nil
}
