package mpidev

import (
	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/mpidev/internal/stripe"
	"github.com/verbena-mpi/verbena/verbs"
)

// A rendezvous is striped by WRITEs whose immediate data names the receive. In place of FIN, a record on the peer's own queue
// pair says how many bytes the stripes have. It keeps the message's place among the other records, and the stripes may come
// before or after it. The receive ends when the two counts meet, and the send when every stripe has completed.

// minStriped is the least that is worth more than one WRITE.
const minStriped = 8 * stripe.Min

// A striper is what a peer has once either side has wanted to stripe.
type striper struct {
	rails   []*rail
	usable  []*rail // kept for its memory
	dialled bool

	queue   fifo.Queue[*stripedSend] // that have bytes to deal
	waiting int                      // those bytes
	spare   freeList[stripedSend]

	unplaced map[uint64]int // by the receive's id; negative until the record has come
}

type stripedSend struct {
	op         *op
	offset     int // of the next stripe
	unfinished int // bytes
}

type sentStripe struct {
	send  *stripedSend
	bytes int
}

func (p *peer) stripes() *striper {
	if p.striper == nil {
		p.striper = &striper{unplaced: map[uint64]int{}}
		for i := range p.d.rails.count {
			p.striper.rails = append(p.striper.rails, &rail{p: p, index: i})
		}
	}
	return p.striper
}

// canStripe is for the rest of the first send that is cleared. Until a rail is connected, it is false.
func (p *peer) canStripe(o *op) bool {
	if len(o.buf)-p.offset < minStriped || p.isSelf() {
		return false
	}
	s := p.stripes()
	if !s.dialled {
		s.dialled = true
		p.dialRails()
	}
	return len(p.usableRails()) > 0
}

// stripe takes over that rest. None of the send's chunks may be under way, since its last stripe ends it.
func (p *peer) stripe(o *op) {
	s, n := p.striper, len(o.buf)-p.offset
	send := s.spare.get()
	*send = stripedSend{o, p.offset, n}
	s.queue.Push(send)
	p.cleared.Pop()
	s.waiting, p.offset = s.waiting+n, 0
	p.record(striped, 0, o.remoteID, uint64(n))
	p.carriesData = true
	p.postBundle()
	p.pour()
}

// pour gives the rails the stripes that they have room for.
func (p *peer) pour() {
	if s := p.striper; s.waiting > 0 {
		rails := p.usableRails()
		p.noteSpeeds(rails)
		stripe.Deal(rails, s.waiting, p.d.e.Now(), (*rail).send)
	}
}

// send posts a stripe of at most n bytes from the oldest send, and returns its length.
func (r *rail) send(n int) int {
	d, s := r.p.d, r.p.striper
	send := *s.queue.At(0)
	o := send.op
	n = min(n, len(o.buf)-send.offset)
	d.wr = verbs.SendWR{
		Opcode: verbs.WriteWithImm, Buf: o.buf[send.offset:][:n], RKey: o.key, RemoteAddr: uint64(send.offset),
		Imm: uint64(uint32(o.remoteID)),
	}
	if err := d.e.PostSend(r.qp, &d.wr); err != nil {
		r.p.failSoon(err)
	}
	d.wr.Buf = nil
	r.sent.Push(sentStripe{send, n})
	if s.waiting, send.offset = s.waiting-n, send.offset+n; send.offset == len(o.buf) {
		s.queue.Drop()
	}
	return n
}

func (d *Device) onStripeCompletion(_ verbs.Engine, c *verbs.Completion) {
	switch p := d.peerAt(peerKey(c.Context) & (1<<peerKeyBits - 1)); {
	case p.err != nil || c.Status != verbs.Success: // an event follows a failure
	case c.Opcode < verbs.Recv:
		p.striper.rails[c.Context>>peerKeyBits].onSent()
	case c.Opcode != verbs.RecvWrite || !p.onStripe(uint32(c.Imm), c.Len):
		p.breakOff(errMalformed)
	}
	if c.Opcode >= verbs.Recv {
		d.inbox.recycle(c.ID)
	}
}

func (r *rail) onSent() {
	p, t := r.p, r.sent.Pop()
	r.meter.Done(p.d.e.Now())
	p.pour()
	if t.send.unfinished -= t.bytes; t.send.unfinished == 0 {
		o := t.send.op
		t.send.op = nil
		p.striper.spare.put(t.send)
		o.finish(nil)
	}
}

// onStripe follows a stripe's data. A receive that is ready may get that before it knows of its message.
func (p *peer) onStripe(slot uint32, n int) bool {
	p.heard = true
	o := p.d.transfers.find(p.d.transfers.idAt(slot), p)
	if o == nil || o.state != receiving && o != p.ready || n == 0 {
		return false
	}
	p.tallyStripes(o, -n)
	return true
}

func (p *peer) onStriped(recvID, n uint64) bool {
	o := p.d.transfers.find(recvID, p)
	if o == nil || p.striper == nil || n == 0 || n > uint64(len(o.buf)) {
		return false
	}
	if o == p.ready {
		p.hit(int(n)).urge()
	}
	if o.state != receiving {
		return false
	}
	p.tallyStripes(o, int(n))
	return true
}

func (p *peer) tallyStripes(o *op, n int) {
	unplaced := p.striper.unplaced
	if unplaced[o.id] += n; unplaced[o.id] == 0 {
		delete(unplaced, o.id)
		o.finish(nil)
	}
}
