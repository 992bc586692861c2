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
	streak    int // small runs since the socket was last empty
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
	// A kernel that lacks either of these works all the same.
	_ = unix.Madvise(r.slots, unix.MADV_NOHUGEPAGE)
	_ = unix.SetsockoptInt(fd, unix.SOL_UDP, unix.UDP_GRO, 1)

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
	count, drained := r.read(fd)
	runs := r.runs[:0]
	for i := range count {
		header, e := &r.headers[i], &r.envelopes[i]
		size := int(header.size)
		segment := size
		if header.Controllen != 0 && e.control.Level == unix.SOL_UDP && e.control.Type == unix.UDP_GRO {
			segment = int(e.control.segment)
		}
		header.SetControllen(controlSize) // the one field that the kernel both reads and changes

		r.streak = min(r.streak+1, batchStreak)
		if size >= largeRun {
			r.streak = 0
		}
		if size > 0 && header.Flags&(unix.MSG_TRUNC|unix.MSG_CTRUNC) == 0 {
			runs = append(runs, Run{Addr: e.addr.get(), Data: r.slots[i*slotSize:][:size:size], Segment: segment})
		}
	}
	if drained {
		r.streak = 0
	}
	return runs
}

// read fills the first count headers. Drained says that the socket had next to nothing to give.
func (r *receiver) read(fd int) (count int, drained bool) {
	headers := unsafe.Pointer(&r.headers)
	if r.streak < batchStreak {
		size, _, errno := unix.RawSyscall6(unix.SYS_RECVMSG, uintptr(fd), uintptr(headers), 0, 0, 0, 0)
		if errno != 0 {
			return 0, true
		}
		r.headers[0].size = uint32(size)
		return 1, false
	}
	got, _, errno := unix.RawSyscall6(unix.SYS_RECVMMSG, uintptr(fd), uintptr(headers), batchRuns, 0, 0, 0)
	if errno != 0 {
		return 0, true
	}
	return int(got), got == 1
}

func (r *receiver) close() error { return unix.Munmap(r.slots) }
