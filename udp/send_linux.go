//go:build linux && !verbena_portable

package udp

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxSegments is what every kernel with segmentation offload accepts.
const maxSegments = 64

// A sender hands the kernel a batch of runs in one system call.
type sender struct {
	headers   [batchRuns]mmsghdr
	envelopes [batchRuns]envelope[uint16]
}

// init returns the most datagrams in a run.
func (s *sender) init(fd int) (segments int) {
	for i := range s.envelopes {
		e := &s.envelopes[i]
		e.attach(&s.headers[i])
		e.control.Level, e.control.Type = unix.SOL_UDP, unix.UDP_SEGMENT
		e.control.SetLen(unix.CmsgLen(int(unsafe.Sizeof(e.control.segment))))
	}
	// A kernel without the option would ignore the control message, and send a run as one datagram.
	if _, err := unix.GetsockoptInt(fd, unix.SOL_UDP, unix.UDP_SEGMENT); err != nil {
		return 1
	}
	return maxSegments
}

// send sends at least one of runs, or returns the error of the first.
func (s *sender) send(fd int, runs []Run) (int, error) {
	if run := &runs[0]; len(runs) == 1 && run.lone() {
		// This spares the kernel the copying of a header.
		to := &s.envelopes[0].addr
		to.set(run.Addr)
		_, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(run.Data))),
			uintptr(len(run.Data)), 0, uintptr(unsafe.Pointer(to)), unix.SizeofSockaddrInet4)
		if errno != 0 {
			return 0, errno
		}
		return 1, nil
	}
	for i, run := range runs {
		e := &s.envelopes[i]
		e.addr.set(run.Addr)
		e.data.Base = unsafe.SliceData(run.Data)
		e.data.SetLen(len(run.Data))
		e.control.segment = uint16(run.Segment)
		if run.lone() {
			s.headers[i].Controllen = 0
		} else {
			s.headers[i].SetControllen(int(unsafe.Sizeof(e.control)))
		}
	}
	sent, _, errno := syscall.RawSyscall6(unix.SYS_SENDMMSG, uintptr(fd), uintptr(unsafe.Pointer(&s.headers)),
		uintptr(len(runs)), 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(sent), nil
}
