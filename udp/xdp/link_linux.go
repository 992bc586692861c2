package xdp

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/cpu"

	"github.com/verbena-mpi/verbena/udp"
)

// A Link is a [udp.Link] that has an interface's receive queues to itself.
type Link struct {
	receiver
	_ cpu.CacheLinePad // another goroutine may be polling
	sender

	socket   *udp.Socket
	mode     Mode
	room     int // in the rings, as [udp.Limits.ReceiveBuffer] counts
	ringFDs  []int
	fds      []int
	releases []func() error // of what the link holds, in the order of taking
}

// Listen opens a link at addr, as [udp.Listen] does, and takes every receive queue of the interface that holds it. The
// kernel gives them back when the link is closed or its process ends.
//
// Besides [ErrTaken] and [ErrForeignProgram], the error may be [os.ErrPermission], which names the missing right, or
// [errors.ErrUnsupported] for an interface that is not Ethernet, such as loopback.
func Listen(addr netip.AddrPort) (*Link, error) {
	socket, err := udp.Listen(addr)
	if err != nil {
		return nil, err
	}
	l := &Link{socket: socket}
	l.hold(socket.Close)
	if err := l.open(addr.Addr().Unmap()); err != nil {
		return nil, fmt.Errorf("xdp: listen on %v: %w", addr, errors.Join(err, l.Close()))
	}
	return l, nil
}

func (l *Link) hold(release func() error) { l.releases = append(l.releases, release) }

func (l *Link) open(ip netip.Addr) error {
	dev, err := findDevice(ip)
	if err != nil {
		return err
	}
	if err := CheckRights(); err != nil {
		return err
	}
	if err := l.takeQueues(dev); err != nil {
		return fmt.Errorf("%s: %w", dev.name, err)
	}
	if l.router, err = newRouter(dev, l.Addr(), l.socket.Limits().Datagram); err != nil {
		return err
	}
	l.hold(l.router.close)

	l.receiver.init(l.socket, l.Addr())
	l.sender.init(l.socket, dev.segments && l.mode != ZeroCopy)
	l.hold(l.start(l.queues[0]))
	// Any one queue may get all the traffic, and the smallest datagram takes a whole frame.
	l.room = len(l.queues[0].rx.slots) * udp.Footprint(0)
	l.listFDs()
	return nil
}

func (l *Link) takeQueues(dev *device) error {
	claim, err := dev.claim()
	if err != nil {
		return err
	}
	l.hold(claim.Close)
	if l.bell, err = newDoorbell(); err != nil {
		return err
	}
	l.hold(l.bell.close)
	if err := l.bell.watch(l.socket.FDs()[0]); err != nil {
		return err
	}
	program, err := attach(dev, l.Addr(), l.bell)
	if err != nil {
		return err
	}
	l.hold(program.close)

	l.mode = program.mode
	for id := range dev.queues {
		q, err := openQueue(dev, id, program.mode)
		if err != nil {
			return fmt.Errorf("queue %d: %w", id, err)
		}
		l.hold(q.close)
		l.queues, l.ringFDs = append(l.queues, q), append(l.ringFDs, q.fd)
		if err := program.steer(id, q.fd); err != nil {
			return err
		}
	}
	if l.queues[0].zeroCopy() {
		l.mode = ZeroCopy
	}
	return nil
}

func (l *Link) listFDs() { l.fds = slices.Concat(l.ringFDs, l.socket.FDs()) }

// Addr returns the link's address and port.
func (l *Link) Addr() netip.AddrPort { return l.socket.Addr() }

// Mode returns the best that the interface's driver allowed.
func (l *Link) Mode() Mode { return l.mode }

// Counters may be called from any goroutine. What a Receive took from the rings counts from the next one.
func (l *Link) Counters() Counters {
	return Counters{
		RingSent: l.ringSent.Load(), RingReceived: l.ringReceived.Load(),
		SocketSent: l.socketSent.Load(), SocketReceived: l.socketReceived.Load(),
	}
}

// Limits returns what both the rings and the socket allow.
func (l *Link) Limits() udp.Limits {
	limits := l.socket.Limits()
	limits.ReceiveBuffer = min(limits.ReceiveBuffer, l.room)
	return limits
}

// FDs returns a descriptor for each queue, followed by those of the socket.
func (l *Link) FDs() []int { return l.fds }

// Pin makes all that the link sends leave by its own interface, as [udp.Socket.Pin] does.
func (l *Link) Pin() error {
	if err := l.socket.Pin(); err != nil {
		return err
	}
	l.router.pin()
	return nil
}

// WatchCongestion concerns only the socket: the rings always show the marks.
func (l *Link) WatchCongestion() { l.socket.WatchCongestion() }

// Join makes the socket join group, as [udp.Link] describes.
func (l *Link) Join(group netip.AddrPort) error {
	if err := l.socket.Join(group); err != nil {
		return err
	}
	defer l.regroup()
	for _, fd := range l.socket.FDs() {
		if slices.Contains(l.fds, fd) {
			continue
		}
		if err := l.bell.watch(fd); err != nil {
			return fmt.Errorf("xdp: join %v: %w", group, errors.Join(err, l.socket.Leave(group)))
		}
	}
	return nil
}

// Leave undoes Join, as [udp.Link] describes.
func (l *Link) Leave(group netip.AddrPort) error {
	defer l.regroup()
	return l.socket.Leave(group)
}

// regroup has the socket read once: a new group may have datagrams that rang no bell, and an old one is to be closed.
func (l *Link) regroup() {
	l.listFDs()
	l.recheck.Store(true)
}

// Close gives the interface back, and releases the link's memory.
func (l *Link) Close() (err error) {
	if l.releases == nil {
		return os.ErrClosed
	}
	l.receiver.stop()
	l.sender.stop()
	for _, release := range slices.Backward(l.releases) {
		err = errors.Join(err, release())
	}
	l.releases = nil
	return err
}
