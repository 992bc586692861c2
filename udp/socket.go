package udp

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/udp/internal/inet"
)

const (
	// maxDatagram is the most that macOS sends by default, and more than a jumbo frame holds.
	maxDatagram = 9216
	batchRuns   = 16 // the most runs in one Receive or one system call
)

// A Socket is a [Link] on a UDP socket. It stays unconnected, because only then does Linux send predictable IP IDs.
type Socket struct {
	fd     int
	addr   netip.AddrPort
	limits Limits
	out    sender
	receiver

	dev    netdev
	roster *roster // the latest
	fds    []int
}

var _ Link = (*Socket)(nil)

// Listen opens a socket at addr, which must name one address of this machine. A link-local IPv6 address may have a zone,
// and needs one if several interfaces hold it. Port 0 picks a free port.
func Listen(addr netip.AddrPort) (*Socket, error) {
	s, err := listen(addr.Addr().Unmap(), addr.Port())
	if err != nil {
		return nil, fmt.Errorf("udp: listen on %v: %w", addr, err)
	}
	return s, nil
}

func listen(ip netip.Addr, port uint16) (*Socket, error) {
	if !ip.IsValid() || ip.IsUnspecified() {
		return nil, errors.New("the address must be specific, as checksums cover the source of each datagram")
	}
	found, err := inet.Find(ip)
	if err != nil {
		return nil, err
	}
	dev := netdev{familyOf(ip), found}
	fd, err := dev.open(netip.AddrPortFrom(dev.IP, port), dev.markCapable())
	if err != nil {
		return nil, err
	}
	s := &Socket{fd: fd, dev: dev, roster: new(roster), fds: []int{fd}}
	if err := s.setUp(); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return s, nil
}

func (s *Socket) setUp() error {
	growBuffer(s.fd, unix.SO_SNDBUF)
	granted, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	if err != nil {
		return fmt.Errorf("read the size of the receive buffer: %w", err)
	}
	if s.addr, err = inet.Local(s.fd); err != nil {
		return err
	}
	if err := errors.Join(s.dev.carryMulticast(s.fd), reportAll(s.fd, s.dev.family)); err != nil {
		return err
	}
	s.limits = Limits{
		IPv6:          s.dev.IP.Is6(),
		Datagram:      min(s.dev.MTU-s.dev.overhead, maxDatagram),
		Segments:      s.out.init(s.fd, &s.dev),
		ReceiveBuffer: granted,
	}
	s.receiver.fd = s.fd
	return s.init(s.dev.family)
}

// Addr returns the address and port that the socket is bound to.
func (s *Socket) Addr() netip.AddrPort { return s.addr }

// Limits returns what the interface and the kernel allow.
func (s *Socket) Limits() Limits { return s.limits }

// FDs returns the socket's descriptor, followed by one for each group.
func (s *Socket) FDs() []int { return s.fds }

// Pin makes all that the socket sends leave by the interface that holds its address. Otherwise the routing table
// chooses, and of two interfaces on one subnet it always takes the same. Pin needs no privilege, and on Linux the socket
// still receives from any interface.
func (s *Socket) Pin() error {
	if err := setOptions(s.fd, s.dev.leaveBy()); err != nil {
		return fmt.Errorf("udp: pin %v: %w", s.addr, err)
	}
	return nil
}

// Send sends runs in order, as [Link] describes.
func (s *Socket) Send(runs []Run) (n int, err error) {
	for n < len(runs) {
		batch := runs[n:min(n+batchRuns, len(runs))]
		for i := range batch {
			if s.limits.plainlyAdmit(&batch[i]) {
				continue
			}
			if err := s.limits.Check(&batch[i]); err != nil {
				if i == 0 {
					return n, err
				}
				batch = batch[:i] // the next round reports it
				break
			}
		}
		sent, err := s.out.send(s.fd, batch)
		if err != nil {
			return n, s.refusal(runs[n], err)
		}
		n += sent
	}
	return n, nil
}

// refusal interprets the kernel's error for run.
func (s *Socket) refusal(run Run, err error) error {
	switch {
	case s.fd < 0:
		return os.ErrClosed
	case errors.Is(err, unix.EAGAIN):
		return ErrBusy
	case !run.lone() && s.dev.refusesOffload(&run, err):
		s.limits.Segments = 1
		return ErrNoSegmentation
	}
	return fmt.Errorf("udp: send to %v: %w", run.Addr, err)
}

// Close releases the socket, its groups and its buffers.
func (s *Socket) Close() error {
	fd := s.fd
	if fd < 0 {
		return os.ErrClosed
	}
	s.fd = -1
	err := errors.Join(unix.Close(fd), s.close())
	if groups := s.groups.Swap(nil); groups != nil {
		err = errors.Join(err, groups.close())
	}
	return err
}
