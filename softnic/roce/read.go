package roce

import (
	"time"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

// Nobody acknowledges a READ's responses, so the responder cannot pace them. The requester does: it asks for a long READ
// in pieces that fit its windows, and asks again for what is missing.

const (
	readDepth = 16
	// maxReadJobs leaves room for repeated requests beside the first ones. Any more are dropped, and will be repeated.
	maxReadJobs = 16 * readDepth
)

// requestPieces asks for more of w, and reports whether it has all been asked for.
func (c *conn) requestPieces(w *wqe) bool {
	own := c.port.budget.Window(c.port.core.Now(), c.datagram)
	for seq := c.sender.Next(); seq < w.end; seq = c.sender.Next() {
		window := min(c.sender.Window(), own)
		n := min(int(w.end-seq), max(window/4, 1))
		room := min(c.sender.Room(), own-int(seq-c.sender.Oldest()))
		if room < n || c.reads.Len() >= readDepth || !c.port.out.fits(c.datagram) {
			return false
		}
		piece := span{seq, seq + recovery.Seq(n)}
		c.reads.Push(piece)
		c.sender.Request(n)
		c.sendReadRequest(w, piece)
	}
	return true
}

// requestAgain asks for the missing responses around seq. It stays within their piece: if the first request was lost,
// they are the whole piece, and otherwise the responder takes this one for a duplicate.
func (c *conn) requestAgain(now time.Duration, w *wqe, seq recovery.Seq) {
	i := 0
	for c.reads.At(i).end <= seq {
		i++
	}
	first, end := c.sender.Missing(seq, c.reads.At(i).first, c.reads.At(i).end)
	c.sender.Resend(now, first, end)
	c.sendReadRequest(w, span{first, end})
}

func (c *conn) sendReadRequest(w *wqe, piece span) {
	offset := int(piece.first-w.first) * c.payload
	c.port.out.add(&c.peer, &wire.Packet{
		Opcode: wire.ReadRequest, DestQP: c.peerQP, PSN: uint32(piece.first), AckReq: true,
		RETH: wire.RETH{
			Addr: w.RemoteAddr + uint64(offset), Key: uint32(w.RKey), Len: uint32(min(piece.len()*c.payload, len(w.Buf)-offset)),
		},
	})
}

// onReadResponse places a response by its PSN, so responses may come in any order.
func (c *conn) onReadResponse(now time.Duration, packet *wire.Packet) {
	seq := unwrap(packet.PSN, c.sender.Oldest())
	if !c.sender.Awaits(seq) {
		return
	}
	w := c.owner(seq)
	dst := c.piece(verbs.Read, w.Buf, int(seq-w.first))
	if len(dst) != len(packet.Payload) {
		c.failRequest(seq, verbs.BadResponse)
		return
	}
	copy(dst, packet.Payload)
	c.sender.Answered(now, seq)
	c.retire()
}

// responses are the READs that the responder has accepted and not finished answering.
type responses struct {
	fifo.Queue[readJob]
}

type readJob struct {
	wire.RETH
	span
	next recovery.Seq
}

// serveRead queues the answer to a request, new or repeated, and returns how many packets that is.
func (c *conn) serveRead(seq recovery.Seq, packet *wire.Packet) (int, wire.Syndrome) {
	if len(packet.Payload) > 0 || int64(packet.RETH.Len) > verbs.MaxMessage {
		return 0, wire.NAKInvalidRequest
	}
	if _, ok := c.memory(packet.RETH, verbs.RemoteRead); !ok {
		return 0, wire.NAKAccess
	}
	n := c.packets(verbs.Read, int(packet.RETH.Len))
	if c.responses.Len() < maxReadJobs {
		c.responses.Push(readJob{RETH: packet.RETH, span: span{seq, seq + recovery.Seq(n)}, next: seq})
	}
	return n, wire.ACK
}

// sendResponses reports whether they have all gone.
func (c *conn) sendResponses() bool {
	for ; c.responses.Len() > 0; c.responses.Drop() {
		job := c.responses.At(0)
		// The region may have gone since the last turn: rightly so, if this is a stray copy of an answered request.
		src, ok := c.memory(job.RETH, verbs.RemoteRead)
		if !ok {
			c.sendAETH(uint32(job.next), wire.NAKAccess)
			continue
		}
		for ; job.next < job.end; job.next++ {
			if !c.port.out.fits(c.datagram) {
				return false
			}
			i := int(job.next - job.first)
			c.port.out.add(&c.peer, &wire.Packet{
				Opcode: wire.ReadResponses.At(i, job.len()), DestQP: c.peerQP, PSN: uint32(job.next),
				AETH: wire.AETH{Syndrome: wire.ACK, MSN: c.msn}, Payload: c.piece(verbs.Read, src, i),
			})
		}
	}
	return true
}
