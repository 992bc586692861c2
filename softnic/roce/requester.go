package roce

import (
	"fmt"
	"sort"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

// A requester turns work requests into packets.
type requester struct {
	sender    recovery.Sender
	sendQueue fifo.Queue[wqe]
	maxSend   int
	cursor    int // the first request with packets that were never sent
	reads     fifo.Queue[span]
	awaited   recovery.Seq // the end of the last request whose completion someone waits for

	probeDue bool
	probeSeq recovery.Seq
}

// A wqe is a work request in the send queue. It gets its sequence numbers when its turn comes.
type wqe struct {
	verbs.SendWR
	span
}

// A span is the sequence numbers [first, end).
type span struct {
	first, end recovery.Seq
}

func (s span) len() int { return int(s.end - s.first) }

func (c *conn) PostSend() (*verbs.SendWR, error) {
	if c.sendQueue.Len() >= c.maxSend {
		return nil, fmt.Errorf("%w: %d sends are unfinished", verbs.ErrQueueFull, c.maxSend)
	}
	c.wake()
	return &c.sendQueue.Add().SendWR, nil
}

// sendRequests sends a probe, lost packets and new ones, in that order, while the windows and the outbox have room.
func (c *conn) sendRequests() {
	out := &c.port.out
	if c.probeDue && out.fits(c.datagram) {
		c.probeDue = false
		if c.probeSeq >= c.sender.Oldest() {
			c.port.counters.Probes++
			c.resend(c.probeSeq)
		}
	}
	for seq, ok := c.sender.NextLost(); ok && out.fits(c.datagram); seq, ok = c.sender.NextLost() {
		c.resend(seq)
	}
	for c.cursor < c.sendQueue.Len() && c.sendNew(c.sendQueue.At(c.cursor)) {
		c.cursor++
	}
}

// sendNew sends packets of w for the first time, and reports whether they have all gone.
func (c *conn) sendNew(w *wqe) bool {
	seq := c.sender.Next()
	if w.len() == 0 {
		w.span = span{seq, seq + recovery.Seq(c.packets(w.Opcode, len(w.Buf)))}
	}
	awaited := w.Flags&(verbs.Unsignalled|verbs.Unhurried) == 0
	if awaited {
		c.awaited = w.end
	}
	if w.len() > shortMessage && c.unread.valid {
		c.port.settle() // or the window would look fuller than it is
	}
	if w.Opcode == verbs.Read {
		return c.requestPieces(w)
	}
	for room := c.sender.Room(); seq < w.end; seq, room = seq+1, room-1 {
		if room == 0 || !c.port.out.fits(c.datagram) {
			return false
		}
		c.sendData(w, seq, c.sender.Send(awaited && seq == w.end-1))
	}
	return true
}

func (c *conn) resend(seq recovery.Seq) {
	now := c.port.core.Now()
	c.port.counters.Retransmissions++
	w := c.owner(seq)
	if w.Opcode == verbs.Read {
		c.requestAgain(now, w, seq)
		return
	}
	c.sender.Resend(now, seq, seq+1)
	c.sendData(w, seq, true)
}

// owner returns the request that an outstanding packet belongs to.
func (c *conn) owner(seq recovery.Seq) *wqe {
	return c.sendQueue.At(sort.Search(c.cursor, func(i int) bool { return seq < c.sendQueue.At(i).end }))
}

func (c *conn) sendData(w *wqe, seq recovery.Seq, ackReq bool) {
	i := int(seq - w.first)
	var packet wire.Packet
	packet.Opcode, packet.DestQP, packet.PSN, packet.AckReq = wire.Sends.At(i, w.len()), c.peerQP, uint32(seq), ackReq
	packet.Payload = c.piece(w.Opcode, w.Buf, i)
	if w.Opcode == verbs.Write {
		packet.Opcode = wire.Writes.At(i, w.len())
		packet.RETH = wire.RETH{Addr: w.RemoteAddr, Key: uint32(w.RKey), Len: uint32(len(w.Buf))}
	}
	// On any packet but a message's last, a trailer would break the run.
	if seq == w.end-1 && c.has(PiggybackedAcks) {
		c.piggyback(&packet)
	}
	c.port.out.add(&c.peer, &packet)
}

// retire completes the requests whose packets are all finished.
func (c *conn) retire() {
	oldest := c.sender.Oldest()
	for c.cursor > 0 && c.sendQueue.At(0).end <= oldest {
		c.complete(verbs.Success)
	}
	for c.reads.Len() > 0 && c.reads.At(0).end <= oldest {
		c.reads.Drop()
	}
}

// complete ends the oldest request.
func (c *conn) complete(status verbs.Status) {
	switch w := c.sendQueue.At(0); {
	case status != verbs.Success:
		c.qp.Complete(w.ID, w.Opcode, status, 0)
	case w.Flags&verbs.Unsignalled == 0:
		c.qp.Complete(w.ID, w.Opcode, status, len(w.Buf))
	}
	c.sendQueue.Drop()
	c.cursor = max(c.cursor-1, 0)
}

// failRequest ends the connection because of the request that owns an outstanding packet.
func (c *conn) failRequest(seq recovery.Seq, status verbs.Status) {
	w := *c.owner(seq)
	for c.sendQueue.At(0).first != w.first {
		c.complete(verbs.Flushed)
	}
	c.complete(status)
	c.fail(fmt.Errorf("%v of %d bytes to %v: %w", w.Opcode, len(w.Buf), c.peer, status))
}
