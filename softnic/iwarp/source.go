package iwarp

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/iwarp/rdmap"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/verbs"
)

// A source has one message open at a time. That closes when it is whole, when its time is up, or when a packet of a later
// one comes; packets of it and of all earlier ones are dropped from then on. So nothing that the network delays or repeats
// can touch memory that the program has been told of.

const (
	maxSources = 1 << 16
	spell      = horizon / 2
	// lateness is how far behind a message is taken for an old one, rather than for that of a sender which began again.
	lateness = 1 << 24
)

type sourceKey struct {
	from  verbs.AH
	group netip.AddrPort // a message to one may overtake a message to another
}

func sourceKeyOf(from verbs.AH, group *netip.AddrPort) sourceKey {
	if group == nil {
		return sourceKey{from: from}
	}
	return sourceKey{from, *group}
}

// A source is a UD queue pair's memory of one sender, which it keeps for two spells of silence. The second is for packets
// that waited in the socket while the process was stopped.
type source struct {
	conn    *udConn
	key     sourceKey
	serial  int
	timer   *timer.Timer
	heard   time.Duration
	expired bool // the first spell is over

	started bool
	number  uint32 // of the latest message
	open    bool
	outline
	valid []verbs.Range
	lane  queue.Lane // for a Send's receive
}

// An outline is what each packet says of its whole message.
type outline struct {
	opcode rdmap.Opcode
	stag   uint32
	addr   uint64
	len    int
}

// sourceOf returns nil if there are too many.
func (c *udConn) sourceOf(key sourceKey) *source {
	if c.latest != nil && c.latest.key == key {
		return c.latest
	}
	s := c.sources[key]
	if s == nil {
		if len(c.sources) >= maxSources {
			c.qp.Counters.Unreceived++
			return nil
		}
		c.serial++
		s = &source{conn: c, key: key, serial: c.serial, lane: c.qp.NewLane()}
		c.sources[key], s.timer = s, c.port.core.NewTimer(s)
	}
	c.latest = s
	return s
}

// forgetSources ends the open messages with completions, or without.
func (c *udConn) forgetSources(complete bool) {
	for _, s := range slices.SortedFunc(maps.Values(c.sources), func(a, b *source) int { return a.serial - b.serial }) {
		if complete {
			s.lane.FlushRecv()
			s.close()
		}
		s.lane.Discard()
		s.forget()
	}
}

func (s *source) forget() {
	s.timer.Stop()
	delete(s.conn.sources, s.key)
	s.conn.latest = nil
}

func (s *source) place(now time.Duration, number uint32, message outline, part verbs.Range, payload []byte) {
	qp := s.conn.qp
	if !s.started || s.number-number >= lateness {
		s.close()
		s.started, s.expired, s.number, s.outline, s.heard = true, false, number, message, now
		s.begin()
		if s.timer.Advance(s.deadline()); !s.open {
			return
		}
	}
	// The ranges before i end before the part.
	i := len(s.valid)
	for i > 0 && s.valid[i-1].To > part.From {
		i--
	}
	switch {
	case number != s.number || !s.open || i < len(s.valid) && s.valid[i].From < part.To:
		qp.Counters.Duplicates++
		return
	case message != s.outline:
		qp.Counters.Malformed++
		return
	case s.opcode != rdmap.Write:
		s.lane.Recv.Scatter(part.From, payload)
	default:
		// The key may have been revoked since the last packet.
		dst, fault := reach(qp, s.stag, s.addr+uint64(part.From), len(payload), verbs.RemoteWrite)
		if fault != rdmap.None {
			count(&qp.Counters, fault)
			return
		}
		copy(dst, payload)
	}
	if s.heard, s.valid = now, insert(s.valid, i, part); s.len == 0 || s.valid[0] == (verbs.Range{To: s.len}) {
		s.finish()
	}
}

// insert adds a range before the i-th, and joins it to those that it touches.
func insert(ranges []verbs.Range, i int, r verbs.Range) []verbs.Range {
	if r.From == r.To {
		return ranges
	}
	end := i
	if i < len(ranges) && ranges[i].From == r.To {
		r.To, end = ranges[i].To, i+1
	}
	if i > 0 && ranges[i-1].To == r.From {
		r.From, i = ranges[i-1].From, i-1
	}
	return slices.Replace(ranges, i, end, r)
}

// begin opens the message if all of it has a place.
func (s *source) begin() {
	qp := s.conn.qp
	if s.valid = s.valid[:0]; s.opcode != rdmap.Write {
		s.open = takeRecv(qp, &s.lane, s.len)
		return
	}
	_, fault := reach(qp, s.stag, s.addr, s.len, verbs.RemoteWrite)
	if fault == rdmap.None && !qp.CanRecord() {
		fault = rdmap.NoBuffer
	}
	if s.open = fault == rdmap.None; !s.open {
		count(&qp.Counters, fault)
	}
}

// finish closes a message that is whole.
func (s *source) finish() {
	if s.opcode != rdmap.Write {
		s.lane.FinishRecv(verbs.Recv, s.len, s.opcode.Solicited()).From = s.key.from
		s.open = false
	}
	s.close()
}

// close gives a Write-Record its record. The receive of a Send that is not whole serves the next one.
func (s *source) close() {
	switch qp := s.conn.qp; {
	case !s.open:
	case s.opcode == rdmap.Write:
		qp.Record(s.key.from, &verbs.Record{RKey: verbs.RKey(s.stag), Addr: s.addr, Len: s.len, Valid: append([]verbs.Range(nil), s.valid...)})
	default:
		qp.Counters.Incomplete++
		s.lane.ReturnRecv()
	}
	s.open = false
}

func (s *source) deadline() time.Duration {
	if s.open {
		return timer.After(s.heard, s.conn.qp.MessageTimeout)
	}
	return s.heard + spell
}

// Run is the timer's job. Packets do not put the timer off, so it may be early.
func (s *source) Run() {
	switch now := s.conn.port.core.Now(); {
	case now < s.deadline():
	case s.open:
		s.close()
	case !s.expired:
		s.expired, s.heard = true, now
	default:
		s.forget()
		return
	}
	s.timer.Set(s.deadline())
}
