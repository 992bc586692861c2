// Package datagram is what the transports on a [udp.Link] share: the gathering of packets into runs, multicast groups, and
// the answer to congestion notices. It is used inside the engine.
package datagram

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	maxRuns = 64
	// maxSegments bounds the packets of a run. RoCE's receivers accept no more IP IDs.
	maxSegments = 128
	// controlRoom lies past a full outbox, so that an acknowledgement never waits for the data before it.
	controlRoom = 1024
	busyRetry   = 50 * time.Microsecond
	// jam is how long an expendable link may take nothing.
	jam = 50 * time.Millisecond
)

// An Outbox gathers packets into runs, for one system call, and lets their senders take turns. It holds one full run, so
// that the kernel reads the bytes from the cache that they were just written to.
type Outbox struct {
	// Scratch has room for a payload that spans several buffers.
	Scratch []byte
	// Unsegment, if set, corrects a packet that was made to be a run's i-th, and will now leave alone.
	Unsegment func(packet []byte, i int)
	// Expendable says that the device has other links. If this one jams, its runs count as lost, so that their senders get
	// their turns, notice, and leave.
	Expendable bool

	link     udp.Link
	core     transport.Core
	counters *verbs.Counters
	buf      []byte
	used     int
	runs     []udp.Run
	packets  int  // in the last run
	segments int  // the most that a run may have
	overflow bool // a packet did not fit

	transport.Turns

	stalled     bool          // the link has no room for the runs
	busySince   time.Duration // or zero, if the link took the latest
	retry       *timer.Timer
	lastError   error // the latest that lost a run
	lastErrorTo netip.AddrPort
}

// NewOutbox returns an empty outbox, which counts what it sends.
func NewOutbox(link udp.Link, core transport.Core, counters *verbs.Counters) Outbox {
	limits := link.Limits()
	return Outbox{
		Scratch: make([]byte, limits.Datagram), link: link, core: core, counters: counters,
		buf: make([]byte, udp.MaxRun+controlRoom), segments: min(limits.Segments, maxSegments),
		// The engine calls Transmit after any timer.
		retry: core.NewTimer(verbs.JobFunc(func() {})),
	}
}

// Divert makes the runs leave by a link that wraps the outbox's own, or by that one again.
func (o *Outbox) Divert(link udp.Link) { o.link = link }

// Pending reports whether there is anything for Transmit to do.
func (o *Outbox) Pending() bool { return o.Waiting() > 0 || o.used > 0 }

// Full reports whether a packet did not fit. Its sender should ring for another turn.
func (o *Outbox) Full() bool { return o.overflow }

// Fits reports whether there is room for a packet of up to n bytes. If not, the outbox is full until it is flushed.
func (o *Outbox) Fits(n int) bool {
	if o.used+n > udp.MaxRun || len(o.runs) >= maxRuns {
		o.overflow = true
	}
	return !o.overflow
}

// FitsControl is Fits for a short packet, which may go into a full outbox. It fails only if the link is far behind.
func (o *Outbox) FitsControl(n int) bool {
	if full := o.overflow; o.used+n > len(o.buf) {
		if !o.flush() {
			return false
		}
		o.overflow = full // it is how a sender whose data did not fit gets another turn
	}
	return true
}

// Add returns a new packet of n bytes for the caller to fill, and its index in its run. It must fit. It also counts for
// its sender, unless that is nil.
func (o *Outbox) Add(to *netip.AddrPort, dscp uint8, n int, sender *verbs.Counters) (packet []byte, i int) {
	packet = o.buf[o.used : o.used+n]
	o.used += n
	if run := o.extensible(to, n); run != nil && run.DSCP == dscp {
		run.Data = run.Data[:len(run.Data)+n]
	} else {
		o.runs = slices.Grow(o.runs, 1)[:len(o.runs)+1]
		run = &o.runs[len(o.runs)-1]
		run.Addr, run.Data, run.Segment, run.DSCP = *to, packet, n, dscp
		o.packets = 0
	}
	o.count(1, n, sender)
	return packet, o.packets - 1
}

// Room follows Add, and returns how many more packets of n bytes the run can take.
func (o *Outbox) Room(n int) int {
	if run := &o.runs[len(o.runs)-1]; run.Segment != n || len(run.Data) != o.packets*n {
		return 0
	}
	return max(min(o.segments-o.packets, (udp.MaxRun-o.used)/n), 0)
}

// Extend is Add for some of the packets that there is Room for. It returns them end to end, with the index of the first.
func (o *Outbox) Extend(count int, sender *verbs.Counters) (packets []byte, i int) {
	run := &o.runs[len(o.runs)-1]
	n := count * run.Segment
	packets, run.Data = o.buf[o.used:o.used+n], run.Data[:len(run.Data)+n]
	o.used += n
	o.count(count, n, sender)
	return packets, o.packets - count
}

func (o *Outbox) count(packets, bytes int, sender *verbs.Counters) {
	o.packets += packets
	o.counters.PacketsSent += uint64(packets)
	o.counters.BytesSent += uint64(bytes)
	if sender != nil {
		sender.PacketsSent += uint64(packets)
		sender.BytesSent += uint64(bytes)
	}
}

// MarkFull makes the outbox full until it is flushed.
func (o *Outbox) MarkFull() { o.overflow = true }

// extensible returns the last run if a packet of n bytes can join it.
func (o *Outbox) extensible(to *netip.AddrPort, n int) *udp.Run {
	if len(o.runs) == 0 || o.packets >= o.segments {
		return nil
	}
	run := &o.runs[len(o.runs)-1]
	if n > run.Segment || len(run.Data) != o.packets*run.Segment || len(run.Data)+n > udp.MaxRun || run.Addr != *to {
		return nil
	}
	return run
}

// Transmit fills and sends the outbox at most twice, so that a message of 64 KiB leaves in one call, and a long one
// lets the engine poll.
func (o *Outbox) Transmit() {
	for range 2 {
		if !o.Pending() || o.stalled && !o.flush() {
			return
		}
		for o.Waiting() > 0 && !o.overflow {
			o.Serve()
		}
		if !o.flush() {
			return
		}
	}
}

// Backlog says what is left to send.
func (o *Outbox) Backlog() transport.Backlog {
	if o.stalled {
		return transport.Blocked
	}
	return o.Turns.Backlog()
}

// flush sends the runs, and reports whether the outbox is empty.
func (o *Outbox) flush() bool {
	for len(o.runs) > 0 {
		sent, err := o.link.Send(o.runs)
		if err == nil {
			o.busySince = 0
			break
		}
		if !o.cope(sent, err) {
			return false
		}
	}
	o.runs, o.used, o.overflow, o.stalled = o.runs[:0], 0, false, false
	return true
}

// cope keeps the runs that are still to go after an error, and reports whether to go on at once.
func (o *Outbox) cope(sent int, err error) bool {
	o.runs = slices.Delete(o.runs, 0, sent)
	switch {
	case errors.Is(err, udp.ErrBusy) && !o.jammed(sent):
		o.stalled = true
		o.retry.Advance(o.core.Now() + busyRetry)
		return false
	case errors.Is(err, udp.ErrNoSegmentation) && o.segments > 1:
		o.runs, o.segments = o.unsegmented(), 1
	default:
		o.lastError, o.lastErrorTo = err, o.runs[0].Addr
		o.runs = slices.Delete(o.runs, 0, 1)
		o.counters.SendErrors++
	}
	return true
}

// jammed follows a send that found the link busy after so many runs.
func (o *Outbox) jammed(sent int) bool {
	now := o.core.Now()
	if sent > 0 || o.busySince == 0 {
		o.busySince = now
	}
	return o.Expendable && now-o.busySince > jam
}

// unsegmented gives each packet a run of its own.
func (o *Outbox) unsegmented() []udp.Run {
	var singles []udp.Run
	for _, run := range o.runs {
		for i, packet := range run.Datagrams() {
			if o.Unsegment != nil {
				o.Unsegment(packet, i)
			}
			singles = append(singles, udp.Run{Addr: run.Addr, Data: packet, Segment: len(packet), DSCP: run.DSCP})
		}
	}
	return singles
}

// Silence is the error for a peer that does not answer, with what the link has said of it.
func (o *Outbox) Silence(peer netip.AddrPort, waited time.Duration) error {
	err := transport.Silence(peer, waited)
	if o.lastErrorTo == peer {
		return fmt.Errorf("%w (an earlier send failed: %w)", err, o.lastError)
	}
	return err
}
