package udp

import (
	"fmt"
	"iter"
	"syscall"
)

// lone reports whether r is a single datagram. A run that gives no segment size is one.
func (r *Run) lone() bool { return r.Segment <= 0 || r.Segment >= len(r.Data) }

// Datagrams yields each datagram of r with its index.
func (r Run) Datagrams() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i := 0; ; i++ {
			if r.lone() {
				yield(i, r.Data)
				return
			}
			if !yield(i, r.Data[:r.Segment:r.Segment]) {
				return
			}
			r.Data = r.Data[r.Segment:]
		}
	}
}

// plainlyAdmit is Check for the commonest run, in few enough instructions to be inlined.
func (l *Limits) plainlyAdmit(r *Run) bool {
	return len(r.Data) == r.Segment && r.Segment <= l.Datagram && r.Addr.Addr().Is4() && r.Addr.Port() != 0
}

// Check returns the error with which a link of these limits refuses to send r, or nil. It is for implementations of
// [Link]: the kernel answers several of these mistakes with the EINVAL that also means a path without offload.
func (l *Limits) Check(r *Run) error {
	size := r.Segment
	if r.lone() {
		size = len(r.Data)
	}
	switch {
	case !r.Addr.Addr().Is4() || r.Addr.Port() == 0:
		return fmt.Errorf("udp: cannot send to %v: the destination needs an IPv4 address and a port", r.Addr)
	case size > l.Datagram:
		return fmt.Errorf("udp: a datagram of %d bytes is over the limit of %d: %w", size, l.Datagram, syscall.EMSGSIZE)
	case r.lone():
		return nil
	case l.Segments == 1:
		return ErrNoSegmentation
	case len(r.Data) > min(MaxRun, l.Segments*size):
		return fmt.Errorf("udp: a run of %d bytes in segments of %d is over the limit of %d bytes or %d segments: %w",
			len(r.Data), size, MaxRun, l.Segments, syscall.EMSGSIZE)
	}
	return nil
}
