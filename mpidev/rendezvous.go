package mpidev

import (
	"errors"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/verbs"
)

// A large message is announced by its envelope. The receive that matches it opens its buffer to that one peer, through
// the registration cache, and answers with the key (CTS). The sender writes the data straight there, and says so (FIN),
// since a WRITE is silent at its target: in the immediate data of the last one if it can, which saves a packet.

const (
	// Data goes to the NIC in chunks, a few at a time, so that a record never queues behind a whole large message.
	chunkSize  = 1 << 20
	maxWriting = 2 * chunkSize
	// A CTS waits behind its sender's own data, so two opposite streams of blocking sends could take turns for ever, each
	// cleared as the other's message ends. A send that has waited through such a message writes only a lead until that is
	// acknowledged, which leaves time to clear the peer's next one.
	leadSize = 64 << 10
)

var errWithdrawn = errors.New("it withdrew the message")

// A writer is the sends to one peer whose receives are ready.
type writer struct {
	cleared fifo.Queue[*op]
	offset  int // of the next chunk of the first
	writing int // bytes posted and not acknowledged

	lateCTS bool // the last one left behind data
	outrun  bool // and its message has ended while the only send was waiting to be cleared
}

// announce adds o's envelope to the open bundle, as a rendezvous.
func (p *peer) announce(o *op, v *envelope) {
	p.d.transfers.add(o)
	v.kind, v.size, v.id = v.kind|isRendezvous, len(o.buf), o.id
	p.put(v)
}

// clearToSend asks for as many bytes as o's buffer now has, from an offset in the message on.
func (p *peer) clearToSend(o *op, sendID uint64, offset int) {
	err := p.err
	if err == nil && len(o.buf) > 0 {
		err = p.openBuffer(o)
	}
	if err != nil || len(o.buf) == 0 {
		p.decline(sendID)
		o.finish(err)
		return
	}
	p.lateCTS = p.writing > 0
	p.control(cts, sendID, o.id, uint64(o.key), uint64(len(o.buf)), uint64(offset))
}

// openBuffer readies a receive for data that is certain to come.
func (p *peer) openBuffer(o *op) error {
	err := p.expose(o)
	if err == nil {
		o.begin(receiving)
	}
	return err
}

// expose gives a receive the id and the key that the peer needs.
func (p *peer) expose(o *op) (err error) {
	if o.layout == nil {
		if o.key, err = p.d.registrations.Acquire(o.buf, verbs.RemoteWrite, p.qp); err != nil {
			return err
		}
	}
	p.d.transfers.add(o)
	return nil
}

// decline ends a send without its data.
func (p *peer) decline(sendID uint64) { p.control(cts, sendID, 0, 0, 0, 0) }

func (p *peer) onCTS(sendID, recvID uint64, key verbs.RKey, n, offset uint64) bool {
	switch o := p.d.transfers.find(sendID, p); {
	case o == nil:
		if n > 0 {
			p.control(fin, recvID, word(false))
		}
	case o.state != announced || n > uint64(len(o.buf)) || offset > uint64(len(o.buf))-n || offset > 0 && o.layout != nil:
		return false
	case n == 0:
		o.finish(nil)
	default:
		o.buf = o.buf[offset:][:n]
		p.startWriting(o, recvID, key)
	}
	return true
}

func (p *peer) startWriting(o *op, recvID uint64, key verbs.RKey) {
	if o.unlist(); o.id == 0 {
		p.d.transfers.add(o)
	}
	p.outrun = p.outrun && o.state == announced && o.collective == nil && !o.oneSided
	o.state, o.remoteID, o.key = writing, recvID, key
	p.cleared.Push(o)
	p.write()
}

func (p *peer) write() {
	for p.cleared.Len() > 0 && p.writing < maxWriting {
		o := *p.cleared.At(0)
		if p.postBundle(); o.layout != nil || o.key == 0 {
			p.writePiece(o)
			continue
		}
		if p.d.rails.cq != nil && p.canStripe(o) {
			if p.offset > 0 && p.writing > 0 {
				return // until the chunks that it began with have completed
			}
			p.stripe(o)
			continue
		}
		if p.outrun && len(o.buf) > 2*leadSize {
			p.writeChunk(o, leadSize)
			return
		}
		p.writeChunk(o, chunkSize)
	}
}

// writeChunk sends at most limit bytes of the first send that is cleared.
func (p *peer) writeChunk(o *op, limit int) {
	t := p.outstanding.Add()
	t.op, t.offset, t.weight = o, p.offset, min(limit, len(o.buf)-p.offset)
	p.offset, p.writing, p.outrun = p.offset+t.weight, p.writing+t.weight, false
	if p.post(t, true); t.isLast() {
		p.cleared.Pop()
		if p.offset = 0; !p.finishesByWrite() {
			p.control(fin, o.remoteID, word(true))
		}
	}
}

func (p *peer) finishesByWrite() bool { return p.d.hasImmediate && !p.isSelf() }

// onLastWrite is FIN in the immediate data, which has room only for the slot of the receive's id.
func (p *peer) onLastWrite(slot uint32, n int) {
	switch p.heard = true; {
	case p.err != nil:
	case p.ready != nil && uint32(p.ready.id) == slot:
		p.hit(n).finish(nil)
	case !p.onFIN(p.d.transfers.idAt(slot), true):
		p.breakOff(errMalformed)
	}
}

func (p *peer) wrote(t transmission) {
	if p.writing -= t.weight; t.isLast() {
		t.op.finish(nil)
	}
	p.write()
}

func (p *peer) onFIN(recvID uint64, came bool) bool {
	switch o := p.d.transfers.find(recvID, p); {
	case o == nil || o.state != receiving:
		return false
	case came:
		p.outrun = p.lateCTS && p.sends == 1 && p.writing == 0
		o.finish(nil)
	case p.d.isRevoked(o.Key.Context):
		o.finish(ErrRevoked)
	default:
		o.finish(&PeerError{p.number, errWithdrawn})
	}
	return true
}
