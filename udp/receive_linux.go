//go:build linux && !verbena_portable

package udp

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// slotSize holds any run. The odd cache lines keep the starts of the slots out of each other's cache sets.
	slotSize    = 1<<16 + 3*64
	controlSize = int(unsafe.Sizeof(envelope[int32]{}.control))

	// A run of largeRun bytes pays for its own system call, and is best read into the slot that is already in cache.
	largeRun = 16 << 10
	// batchStreak is how many small runs must come without a pause before the receiver asks for several. A batch ends
	// with a failed attempt inside the kernel, which a lone datagram should not wait for.
	batchStreak = 2
)

// A receiver reads runs that the kernel has merged, one at a time or in batches as the traffic suggests.
type receiver struct {
	gro       groSwitch
	streak    int // reads of small runs since the socket was last all but empty
	slots     []byte
	headers   [batchRuns]mmsghdr
	envelopes [batchRuns]envelope[int32]
	runs      [batchRuns]Run
}

func (r *receiver) init(fd int) (err error) {
	// Outside Go's heap, only the pages that datagrams reach become resident, and the collector is not paced by the rest.
	r.slots, err = unix.Mmap(-1, 0, batchRuns*slotSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return fmt.Errorf("map the receive buffers: %w", err)
	}
	_ = unix.Madvise(r.slots, unix.MADV_NOHUGEPAGE) // fails only where there are no huge pages
	r.gro.init(fd)

	for i := range r.envelopes {
		e := &r.envelopes[i]
		e.attach(&r.headers[i])
		e.data.Base = &r.slots[i*slotSize]
		e.data.SetLen(slotSize)
		r.headers[i].SetControllen(controlSize)
	}
	return nil
}

func (r *receiver) receive(fd int) []Run {
	count := r.read(fd)
	if count == 0 {
		r.streak = 0
		r.gro.idle(fd)
		return nil
	}
	runs, largest, merged := r.runs[:0], 0, false
	for i := range count {
		if run, ok := r.take(i); ok {
			runs = append(runs, run)
			largest, merged = max(largest, len(run.Data)), merged || !run.lone()
		}
	}
	if largest >= largeRun || r.streak >= batchStreak && count == 1 {
		r.streak = 0
	} else {
		r.streak = min(r.streak+1, batchStreak)
	}
	r.gro.read(fd, merged || largest >= bulkDatagram || count == batchRuns)
	return runs
}

// read fills the first count headers, by the cheapest system call that will do.
func (r *receiver) read(fd int) (count int) {
	first := &r.headers[0]
	var result uintptr
	var errno unix.Errno
	switch {
	case r.streak >= batchStreak:
		result, _, errno = unix.RawSyscall6(unix.SYS_RECVMMSG, uintptr(fd), uintptr(unsafe.Pointer(first)), batchRuns, 0, 0, 0)
		count = int(result)
	case r.gro.on:
		result, _, errno = unix.RawSyscall6(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(first)), 0, 0, 0, 0)
		count, first.size = 1, uint32(result)
	default:
		result, _, errno = unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(first.Iov.Base)), slotSize,
			0, uintptr(unsafe.Pointer(first.Name)), uintptr(unsafe.Pointer(&first.Namelen)))
		count, first.size, first.Flags = 1, uint32(result), 0 // a slot cannot truncate a lone datagram
	}
	if errno != 0 {
		return 0
	}
	return count
}

// take returns the run in slot i unless it is empty or truncated, and readies the slot for the next read.
func (r *receiver) take(i int) (run Run, ok bool) {
	header, e := &r.headers[i], &r.envelopes[i]
	size := int(header.size)
	run = Run{Addr: e.addr.get(), Data: r.slots[i*slotSize:][:size:size], Segment: size}
	if e.control.Level == unix.SOL_UDP && e.control.Type == unix.UDP_GRO {
		run.Segment, e.control.Type = int(e.control.segment), 0
	}
	header.SetControllen(controlSize) // the one field that the kernel both reads and changes
	return run, size > 0 && header.Flags&(unix.MSG_TRUNC|unix.MSG_CTRUNC) == 0
}

func (r *receiver) close() error { return unix.Munmap(r.slots) }
