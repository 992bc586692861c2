package sim

import (
	"net/netip"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/udp"
)

const (
	batchRuns   = 16
	mergeChance = 0.75
	mergeLimit  = 64 // datagrams in a received run, as in Linux
)

// A socket is a receive buffer with a descriptor. A link has one for its own address, and one for each group.
type socket struct {
	*adapter
	fd     int
	group  *netip.AddrPort // nil for the link's own
	closed bool

	unread      fifo.Queue[*datagram]
	unreadBytes int
}

func (a *adapter) newSocket(group *netip.AddrPort) *socket {
	s := &socket{adapter: a, group: group}
	s.fd = a.host.newFD(s)
	return s
}

func (s *socket) readable() bool { return s.unread.Len() > 0 }

// accept puts d in the buffer, and reports whether there was room.
func (s *socket) accept(d *datagram) bool {
	bytes := s.unreadBytes + udp.Footprint(len(d.data))
	if bytes > s.host.net.config.ReceiveBuffer {
		return false
	}
	s.unread.Push(d)
	s.unreadBytes = bytes
	s.host.notify(s.fd)
	return true
}

// read moves datagrams to batch, and appends their runs to runs, which is empty.
func (s *socket) read(batch *batchBuffer, runs []udp.Run) []udp.Run {
	merge, used := s.unread.Len() > 1 && s.host.net.chance(mergeChance), 0
	for s.readable() && len(runs) < batchRuns && used+len((*s.unread.At(0)).data) <= len(batch) {
		d := s.unread.Pop()
		size := copy(batch[used:], d.data)
		used += size
		switch last := len(runs) - 1; {
		case size == 0: // a run cannot describe it
		case merge && last >= 0 && extends(runs[last], d):
			runs[last].Data = batch[used-size-len(runs[last].Data) : used : used]
		default:
			data := batch[used-size : used : used]
			runs = append(runs, udp.Run{Addr: d.from, Data: data, Segment: size, Group: s.group, Congested: d.congested})
		}
		s.unreadBytes -= udp.Footprint(size)
		d.free()
	}
	return runs
}

// extends reports whether receive offload could add d to the end of run.
func extends(run udp.Run, d *datagram) bool {
	return d.from == run.Addr && d.congested == run.Congested && len(d.data) <= run.Segment &&
		len(run.Data)%run.Segment == 0 && len(run.Data) < mergeLimit*run.Segment
}

func (s *socket) close() {
	for s.readable() {
		s.unread.Pop().free()
	}
	s.closed = true
}
