//go:build linux && !verbena_portable

package udp

import (
	"errors"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/udp/internal/raw"
)

// maxSegments is what every kernel with segmentation offload accepts.
const maxSegments = 64

// A segmentControl is the control message that gives a run's segment size.
type segmentControl struct {
	unix.Cmsghdr
	segment uint16
}

// An outboundControl holds the control messages of one run, which needs either, both or neither.
type outboundControl struct {
	segmentControl
	class classControl
}

// attach points header at the messages that run needs.
func (c *outboundControl) attach(header *mmsghdr, run *Run, preset int) {
	start, size := unsafe.Pointer(&c.class), 0
	if segment := segmentOf(run); segment != preset {
		c.segment = uint16(segment)
		start, size = unsafe.Pointer(c), int(unsafe.Sizeof(c.segmentControl))
	}
	if run.DSCP != 0 {
		size += len(c.class.set(run.DSCP))
	}
	header.Control = (*byte)(start)
	header.SetControllen(size)
}

// segmentOf is the size that the kernel is told, which is zero for a lone datagram.
func segmentOf(run *Run) int {
	if run.lone() {
		return 0
	}
	return run.Segment
}

// presetAfter is how many sends in a row make their segment size the socket's own.
const presetAfter = 8

// A sender hands the kernel a batch of runs in one system call.
type sender struct {
	// A run that needs no control message goes by sendto, which spares the kernel the copying of a header. So the socket's
	// own segment size, the preset, follows that of the traffic.
	preset, candidate, streak int

	headers   [batchRuns]mmsghdr
	envelopes [batchRuns]envelope[outboundControl]
}

// init returns the most datagrams in a run.
func (s *sender) init(fd int, dev *netdev) (segments int) {
	for i := range s.envelopes {
		e := &s.envelopes[i]
		e.attach(&s.headers[i])
		e.addr = sockaddr{family: uint16(dev.Domain()), scope: uint32(dev.Index)}
		e.control.Level, e.control.Type = unix.SOL_UDP, unix.UDP_SEGMENT
		e.control.SetLen(unix.CmsgLen(int(unsafe.Sizeof(e.control.segment))))
		e.control.class.init(dev.family)
	}
	// A kernel without the option would ignore the control message, and send a run as one datagram.
	if _, err := unix.GetsockoptInt(fd, unix.SOL_UDP, unix.UDP_SEGMENT); err != nil {
		return 1
	}
	return maxSegments
}

// send sends at least one of runs, or returns the error of the first.
func (s *sender) send(fd int, runs []Run) (int, error) {
	for i := range runs {
		if to := &s.envelopes[i].addr; to.family == unix.AF_INET {
			to.set4(runs[i].Addr)
		} else {
			to.set6(runs[i].Addr)
		}
	}
	if run := &runs[0]; len(runs) == 1 && segmentOf(run) == s.preset && run.DSCP == 0 {
		s.streak = 0
		to := &s.envelopes[0].addr
		data, size := unsafe.Pointer(unsafe.SliceData(run.Data)), uintptr(len(run.Data))
		result := raw.Syscall(unix.SYS_SENDTO, uintptr(fd), data, size, 0, unsafe.Pointer(to), sockaddrSize)
		if result < 0 {
			return 0, unix.Errno(-result)
		}
		return 1, nil
	}
	for i := range runs {
		run, e := &runs[i], &s.envelopes[i]
		e.data.Base = unsafe.SliceData(run.Data)
		e.data.SetLen(len(run.Data))
		e.control.attach(&s.headers[i], run, s.preset)
	}
	sent := raw.Syscall(unix.SYS_SENDMMSG, uintptr(fd), unsafe.Pointer(&s.headers), uintptr(len(runs)), 0, nil, 0)
	if sent < 0 {
		return 0, unix.Errno(-sent)
	}
	if len(runs) == 1 {
		s.follow(fd, segmentOf(&runs[0]))
	}
	return sent, nil
}

func (s *sender) follow(fd, segment int) {
	if s.streak++; segment != s.candidate {
		s.candidate, s.streak = segment, 1
	}
	if s.streak == presetAfter && segment != s.preset && unix.SetsockoptInt(fd, unix.SOL_UDP, unix.UDP_SEGMENT, segment) == nil {
		s.preset = segment
	}
}

// refusesOffload reports whether the error for a run means that its datagrams would go singly. EINVAL is also the answer
// of a blackhole route, and in older kernels that to a segment which is over the path's MTU. Those concern one peer, and
// may pass. A socket that connects tells them apart, and sends nothing.
func (d *netdev) refusesOffload(run *Run, err error) bool {
	if !errors.Is(err, unix.EINVAL) {
		return errors.Is(err, unix.EIO)
	}
	fd, err := d.open(netip.AddrPortFrom(d.IP, 0))
	if err != nil {
		return true // which costs only speed
	}
	defer unix.Close(fd)
	if err := unix.Connect(fd, d.Sockaddr(run.Addr)); err != nil {
		return false
	}
	name := unix.IP_MTU
	if d.IP.Is6() {
		name = unix.IPV6_MTU
	}
	mtu, err := unix.GetsockoptInt(fd, d.level, name)
	return err != nil || d.overhead+run.Segment <= mtu
}
