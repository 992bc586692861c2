//go:build !linux || verbena_portable

package udp

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func openSocket() (int, error) {
	// The lock keeps a child process from inheriting the socket before it is marked.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return 0, err
	}
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

// A sender makes one system call for each datagram.
type sender struct{ to unix.SockaddrInet4 }

// init returns the most datagrams in a run.
func (*sender) init(int) (segments int) { return 1 }

// send sends the first of runs.
func (s *sender) send(fd int, runs []Run) (int, error) {
	run := runs[0]
	s.to.Addr, s.to.Port = run.Addr.Addr().As4(), int(run.Addr.Port())
	if err := unix.Sendto(fd, run.Data, 0, &s.to); err != nil {
		return 0, err
	}
	return 1, nil
}

// A receiver makes one system call for each datagram.
type receiver struct {
	fd     int
	buffer []byte
	run    [1]Run
}

func (r *receiver) init(fd int) error {
	r.fd = fd
	r.buffer = make([]byte, maxDatagram+1) // the spare byte reveals truncation
	return nil
}

// Receive returns one datagram at most, since to look for a second would delay the first. It is valid until the next
// Receive. Empty and truncated datagrams are dropped.
func (r *receiver) Receive() []Run {
	size, from, err := unix.Recvfrom(r.fd, r.buffer, 0)
	if err != nil || size == 0 || size > maxDatagram {
		return nil
	}
	r.run[0] = Run{Addr: addrPort(from), Data: r.buffer[:size:size], Segment: size}
	return r.run[:]
}

func (r *receiver) close() error {
	r.fd = -1
	return nil
}
