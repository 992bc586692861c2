package udp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// maxDatagram is the most that macOS sends by default, and more than a jumbo frame holds.
	maxDatagram = 9216
	ipOverhead  = 20 + 8 // the IPv4 and UDP headers

	wantedBuffer = 4 << 20
	batchRuns    = 16 // the most runs in one Receive or one system call
)

// A Socket is a [Link] on a UDP socket. It stays unconnected, because only then does Linux send predictable IP IDs.
type Socket struct {
	fd     int
	addr   netip.AddrPort
	limits Limits
	out    sender
	receiver
}

var _ Link = (*Socket)(nil)

// Listen opens a socket at addr, which must name one IPv4 address of this machine. Port 0 picks a free port.
func Listen(addr netip.AddrPort) (*Socket, error) {
	s, err := listen(addr.Addr().Unmap(), addr.Port())
	if err != nil {
		return nil, fmt.Errorf("udp: listen on %v: %w", addr, err)
	}
	return s, nil
}

func listen(ip netip.Addr, port uint16) (*Socket, error) {
	if !ip.Is4() {
		return nil, errors.New("the address is not IPv4")
	}
	if ip.IsUnspecified() {
		return nil, errors.New("the address must be specific, as checksums cover the source of each datagram")
	}
	mtu, err := interfaceMTU(ip)
	if err != nil {
		return nil, err
	}
	fd, err := openSocket()
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	s := &Socket{fd: fd, limits: Limits{Datagram: min(mtu-ipOverhead, maxDatagram)}}
	if err := s.setUp(ip, port); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return s, nil
}

func (s *Socket) setUp(ip netip.Addr, port uint16) (err error) {
	if err := forbidFragments(s.fd); err != nil {
		return fmt.Errorf("forbid fragmentation: %w", err)
	}
	growBuffer(s.fd, unix.SO_SNDBUF)
	growBuffer(s.fd, unix.SO_RCVBUF)
	if s.limits.ReceiveBuffer, err = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUF); err != nil {
		return fmt.Errorf("read the size of the receive buffer: %w", err)
	}
	if err := unix.Bind(s.fd, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(port)}); err != nil {
		return os.NewSyscallError("bind", err)
	}
	bound, err := unix.Getsockname(s.fd)
	if err != nil {
		return os.NewSyscallError("getsockname", err)
	}
	s.addr = addrPort(bound)
	s.limits.Segments = s.out.init(s.fd)
	return s.init(s.fd)
}

// growBuffer gets as much of wantedBuffer as it may. Linux cuts a request down to its limit, but macOS refuses it.
func growBuffer(fd, option int) {
	for size := wantedBuffer; size > MaxRun; size /= 2 {
		if unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, size) == nil {
			return
		}
	}
}

// interfaceMTU returns the MTU of the interface that holds ip.
func interfaceMTU(ip netip.Addr) (int, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return 0, err
	}
	want := net.IP(ip.AsSlice())
	for _, candidate := range interfaces {
		// Loopback may answer for all of 127.0.0.0/8, though it lists one address.
		if ip.IsLoopback() && candidate.Flags&net.FlagLoopback != 0 {
			return candidate.MTU, nil
		}
		addrs, err := candidate.Addrs()
		if err != nil {
			return 0, err
		}
		for _, addr := range addrs {
			if held, ok := addr.(*net.IPNet); ok && held.IP.Equal(want) {
				return candidate.MTU, nil
			}
		}
	}
	return 0, errors.New("no interface has the address")
}

func addrPort(addr unix.Sockaddr) netip.AddrPort {
	if v4, ok := addr.(*unix.SockaddrInet4); ok {
		return netip.AddrPortFrom(netip.AddrFrom4(v4.Addr), uint16(v4.Port))
	}
	return netip.AddrPort{}
}

// Addr returns the address and port that the socket is bound to.
func (s *Socket) Addr() netip.AddrPort { return s.addr }

// Limits returns what the interface and the kernel allow.
func (s *Socket) Limits() Limits { return s.limits }

// FD returns the socket's descriptor.
func (s *Socket) FD() int { return s.fd }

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
	case !run.lone() && (errors.Is(err, unix.EIO) || errors.Is(err, unix.EINVAL)):
		s.limits.Segments = 1
		return ErrNoSegmentation
	}
	return fmt.Errorf("udp: send to %v: %w", run.Addr, err)
}

// Close releases the socket and its buffers.
func (s *Socket) Close() error {
	fd := s.fd
	if fd < 0 {
		return os.ErrClosed
	}
	s.fd = -1
	return errors.Join(unix.Close(fd), s.close())
}
