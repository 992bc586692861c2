//go:build !linux || verbena_portable

package udp

import (
	"net/netip"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/udp/internal/inet"
)

// anyReady polls fds without waiting.
func anyReady(fds []unix.PollFd) bool {
	ready, err := unix.Poll(fds, 0)
	return err == nil && ready > 0
}

// reportAll readies a new socket for a receiver.
func reportAll(fd int, f *family) error { return setOptions(fd, f.reportMarks(1)) }

// A sender makes one system call for each datagram.
type sender struct {
	dev      *netdev
	to       netip.AddrPort // the latest destination
	sockaddr unix.Sockaddr  // the same, kept because it is allocated
	class    classControl
}

// init returns the most datagrams in a run.
func (s *sender) init(_ int, dev *netdev) (segments int) {
	s.dev = dev
	s.class.init(dev.family)
	return 1
}

// send sends the first of runs.
func (s *sender) send(fd int, runs []Run) (int, error) {
	run := &runs[0]
	if run.Addr != s.to {
		s.to, s.sockaddr = run.Addr, s.dev.Sockaddr(run.Addr)
	}
	var err error
	if run.DSCP == 0 {
		err = unix.Sendto(fd, run.Data, 0, s.sockaddr)
	} else {
		err = unix.Sendmsg(fd, run.Data, s.class.set(run.DSCP), s.sockaddr, 0)
	}
	if err != nil {
		return 0, err
	}
	return 1, nil
}

// refusesOffload is never so, as the sender uses none.
func (*netdev) refusesOffload(*Run, error) bool { return false }

// A receiver makes one system call for each datagram.
type receiver struct {
	fd      int
	groups  atomic.Pointer[groupReceiver] // nil until the link joins one
	buffer  []byte
	control []byte // for the one message that a socket is asked for: the traffic class
	run     [1]Run
}

// init readies r to read sockets that [reportAll] has prepared.
func (r *receiver) init(*family) error {
	r.buffer = make([]byte, maxDatagram+1) // the spare byte reveals truncation
	r.control = make([]byte, unix.CmsgSpace(4))
	return nil
}

// WatchCongestion does nothing: this socket always reads the marks.
func (*receiver) WatchCongestion() {}

// Receive returns one datagram of a socket at most, since to look for a second would delay the first. It is valid until
// the next Receive. Empty and truncated datagrams are dropped.
func (r *receiver) Receive() []Run {
	size, controlSize, _, from, err := unix.Recvmsg(r.fd, r.buffer, r.control, 0)
	if err != nil || size == 0 || size > maxDatagram {
		return r.withGroups(nil)
	}
	r.run[0] = Run{Addr: inet.AddrPort(from), Data: r.buffer[:size:size], Segment: size}
	if controlSize > 0 {
		_, class, _, err := unix.ParseOneSocketControlMessage(r.control[:controlSize])
		r.run[0].Congested = err == nil && congested(class)
	}
	return r.withGroups(r.run[:])
}

func (r *receiver) close() error {
	r.fd = -1
	return nil
}
