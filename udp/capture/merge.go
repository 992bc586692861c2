package capture

import (
	"bytes"
	"container/heap"
	"fmt"
	"io"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const (
	// patience is how long a packet waits, by the ranks' clocks, for word that it has arrived. Without any it waits for
	// longPatience while there is room, as its receiver may only be slow.
	patience     = time.Second
	longPatience = 30 * time.Second
	// maxHeld bounds the bytes of the packets that wait, each counted with heldOverhead.
	maxHeld      = 64 << 20
	heldOverhead = 256

	unreceived = "lost: not received within 1s"
)

// Counters say what a [Merger] has written.
type Counters struct {
	Packets int
	// Disordered counts the packets that follow a later one, and Unmarked the faults that their packets do not show. Both
	// stay zero unless one rank's records lag far behind another's.
	Disordered, Unmarked int
}

// A Merger writes the records of all ranks as one file in order of time, in bounded memory. A packet between two ranks
// appears once, as it was sent, and its remark says what the receiver's faults did to it, or that it never arrived.
type Merger struct {
	writer  *Writer
	until   []int64 // by rank: no record to come is earlier
	local   map[netip.AddrPort]bool
	held    queue
	bytes   int
	added   uint64
	known   int64 // no record to come is earlier
	settled int64 // all ranks have reported on the packets up to this time
	written int64 // the latest time
	arrivals
	counters Counters
}

// NewMerger returns that of a job of so many ranks.
func NewMerger(out io.Writer, ranks int, comments ...string) *Merger {
	return &Merger{writer: NewWriter(out, comments...), until: make([]int64, ranks), local: map[netip.AddrPort]bool{}}
}

// Add takes a copy of a rank's next record of the kind [Feed].
func (m *Merger) Add(rank int, record []byte) error {
	if len(record) > 0 && record[0] == linkRecord {
		addrs := parseLink(record)
		for _, addr := range addrs {
			m.local[addr] = true
		}
		m.writer.AddRank(rank, addrs...)
		return nil
	}
	p, err := parsePacket(record)
	if err != nil {
		return fmt.Errorf("rank %d: %w", rank, err)
	}
	p.Rank = rank
	var a *arrival
	switch {
	case !p.Inbound && p.Flags&syn != 0:
		m.local[p.Src] = true
	case p.Inbound && p.Protocol != TCP:
		a = m.note(&p, m.local[p.Src])
	}
	if p.Inbound && m.local[p.Src] {
		return nil
	}
	p.Data = bytes.Clone(p.Data)
	m.added, m.bytes = m.added+1, m.bytes+len(p.Data)+heldOverhead
	heap.Push(&m.held, &entry{Packet: p, at: p.Time.UnixNano(), order: m.added, arrival: a})
	for m.bytes > maxHeld && err == nil {
		err = m.writeOldest()
	}
	return err
}

// NoteGap says that some records are missing. From then on, no packet is called lost for want of one.
func (m *Merger) NoteGap() { m.incomplete = true }

// Advance says that none of a rank's records to come precedes a time in Unix nanoseconds, and writes what is then settled.
func (m *Merger) Advance(rank int, until int64) error {
	m.until[rank] = max(m.until[rank], until)
	m.known = slices.Min(m.until)
	m.settled = m.known - int64(patience)
	for len(m.held) > 0 && m.isDue(m.held[0]) {
		if err := m.writeOldest(); err != nil {
			return err
		}
	}
	written := m.settled
	if len(m.held) > 0 {
		written = min(written, m.held[0].at)
	}
	m.age(written)
	return m.writer.Flush()
}

// isDue lets a datagram go as soon as its place and its fate are known, so that a fast job leaves little to hold.
func (m *Merger) isDue(e *entry) bool {
	if !m.shouldArrive(e) {
		return e.at <= m.settled
	}
	return e.at <= m.settled-int64(longPatience) || e.at <= m.known && m.has(&e.Packet)
}

// shouldArrive reports whether a datagram is lost unless a rank says that it came.
func (m *Merger) shouldArrive(e *entry) bool {
	return !e.Inbound && e.Protocol != TCP && m.local[e.Dst] && !m.incomplete
}

// End says that a rank has no more records.
func (m *Merger) End(rank int) error { return m.Advance(rank, math.MaxInt64) }

// Close writes the rest, and leaves the output open.
func (m *Merger) Close() (Counters, error) {
	for len(m.held) > 0 && m.writeOldest() == nil {
		continue
	}
	m.forget()
	m.forget()
	m.counters.Unmarked = m.unclaimed
	return m.counters, m.writer.finish(0)
}

func (m *Merger) writeOldest() error {
	e := heap.Pop(&m.held).(*entry)
	m.bytes -= len(e.Data) + heldOverhead
	switch {
	case e.Inbound && (m.local[e.Src] || e.arrival != nil && e.arrival.claimed):
		return nil
	case !e.Inbound && e.Protocol != TCP:
		fates, arrived := m.claim(&e.Packet)
		if e.Remark = strings.Join(fates, "; "); !arrived && e.at <= m.settled && m.shouldArrive(e) {
			e.Remark = unreceived
		}
	}
	if m.counters.Packets++; e.at < m.written {
		m.counters.Disordered++
	}
	m.written = max(m.written, e.at)
	return m.writer.Write(&e.Packet)
}

type entry struct {
	Packet
	at      int64
	order   uint64   // among those of one time
	arrival *arrival // of an inbound datagram, which a rank behind a NAT may have sent
}

type queue []*entry

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(e any)   { *q = append(*q, e.(*entry)) }

func (q queue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].order < q[j].order
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return e
}
