package mpidev

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/verbena-mpi/verbena/offload"
)

// A partitioned send begins with a header, which matches by rank, tag and order, and names a run of tags. From then on each
// partition is an ordinary message with a tag of its own. Both travel in shadows of the context, which no receive of the
// program's can match.

const (
	headerShadow = (1 + iota) << 61
	partShadow

	shadows   = headerShadow | partShadow
	headerLen = 4 * 8 // the first tag, the partitions, the bytes, the signature
)

// A Partitioned is one end of a persistent message whose parts travel as they become ready.
type Partitioned struct {
	context    *Context // the shadow for the parts
	data       Data
	peer, tag  int
	partitions int
	isSend     bool

	// The rest belongs to the engine.
	header   [headerLen]byte
	firstTag int
	parts    []bool // the sender's partitions, once they are known: whether each is ready there, or has arrived here
	err      error  // that every start ends with
	failure  error  // of the latest round that has ended
	request  *op    // of the start that is under way
	pending  int
	place    int // among the device's rounds
}

func (c *Context) shadow(bits uint64) *Context {
	shadow := &Context{d: c.d, id: c.id | bits, numbering: c.numbering, class: c.class}
	shadow.closed = c.closed
	return shadow
}

func (c *Context) newPartitioned(buf offload.Buffer, typ Type, partitions, peer, tag int, role string) (*Partitioned, error) {
	if err := c.check(role, peer, tag); err != nil {
		return nil, err
	}
	if elements := typ.count(len(buf)); partitions < 1 || partitions > MaxPartitions || elements%partitions != 0 {
		return nil, fmt.Errorf("%w: %d elements cannot be cut into %d equal partitions, of which there may be %d",
			ErrInvalid, elements, partitions, MaxPartitions)
	}
	return &Partitioned{context: c.shadow(partShadow), data: Data{Buf: buf, Type: typ}, peer: peer, tag: tag, partitions: partitions}, nil
}

// MaxPartitions bounds those of a message.
const MaxPartitions = 1 << 20

// PsendInit returns the sending end. It matches the receiving end that was made in the same place of the order, among those
// with this tag between the two ranks.
func (c *Context) PsendInit(buf offload.Buffer, typ Type, partitions, dest, tag int) (*Partitioned, error) {
	defer c.d.enter().leave()
	p, err := c.newPartitioned(buf, typ, partitions, dest, tag, "destination")
	if err != nil {
		return nil, err
	}
	if partitions > MaxTag-c.partTags {
		return nil, fmt.Errorf("%w: the communicator has had 2³¹ partitions", ErrInvalid)
	}
	p.isSend, p.firstTag, p.parts = true, c.partTags, make([]bool, partitions)
	c.partTags += partitions
	header := p.header[:0]
	for _, word := range [...]int{p.firstTag, partitions, len(buf), int(typ.Signature)} {
		header = binary.BigEndian.AppendUint64(header, uint64(word))
	}
	// If the header fails, so do the partitions.
	c.shadow(headerShadow).startSend(&Data{Buf: header, Type: ByteType}, dest, tag, Standard).adopt(nobody{})
	return p, nil
}

// PrecvInit returns the receiving end, which must have as many bytes as the other, in any number of partitions.
func (c *Context) PrecvInit(buf offload.Buffer, typ Type, partitions, source, tag int) (*Partitioned, error) {
	defer c.d.enter().leave()
	p, err := c.newPartitioned(buf, typ, partitions, source, tag, "source")
	if err != nil {
		return nil, err
	}
	c.wantsHeaders = true
	o := c.d.opFor(&Data{Buf: p.header[:], Type: ByteType})
	c.shadow(headerShadow).startRecv(o, source, tag).adopt((*headerWait)(p))
	return p, nil
}

type headerWait Partitioned

func (h *headerWait) partEnded(o *op) {
	p := (*Partitioned)(h)
	status, err := o.release()
	word := func(i int) uint64 { return binary.BigEndian.Uint64(p.header[8*i:]) }
	sent := Envelope{p.peer, status.Tag, int(word(2)), Signature(word(3)), isMailbox(p.context.id)}
	switch p.firstTag, p.parts = int(word(0)), []bool{}; {
	case err != nil || p.peer == ProcNull:
		p.err = err
	case word(1) < 1 || word(1) > MaxPartitions || word(2)%word(1) != 0:
		p.err = &PeerError{p.context.Member(p.context.firstRemote + p.peer), errMalformed}
	default:
		p.parts = make([]bool, word(1))
		if _, p.err = sent.Count(p.data.Type); p.err == nil && sent.Bytes != len(p.data.Buf) {
			p.err = fmt.Errorf("%w: %s sends %d bytes in partitions with tag %d, and the buffer holds %d",
				ErrMismatch, sent.sender(), sent.Bytes, sent.Tag, len(p.data.Buf))
		}
	}
	if p.request != nil {
		p.begin()
	}
}

// Start begins a round. A send then waits for each partition to be ready.
func (p *Partitioned) Start() Request {
	d := p.context.d
	defer d.enter().leave()
	switch {
	case d.contexts[p.context.id&^shadows] == nil || d.closing.begun:
		return d.ended(ErrClosed)
	case d.isRevoked(p.context.id):
		return d.ended(ErrRevoked)
	case p.request != nil:
		return d.ended(errMessageActive)
	}
	p.request = d.newOp()
	request := p.request.request()
	p.request.state, p.request.whole = running, p
	if p.isSend {
		p.place, d.rounds = len(d.rounds), append(d.rounds, p)
	}
	if p.parts != nil {
		p.begin()
	}
	return request
}

func (p *Partitioned) begin() {
	clear(p.parts)
	p.request.err, p.pending = p.err, len(p.parts)+1
	for i := 0; i < len(p.parts) && !p.isSend; i++ {
		// After a mismatch the partitions are still taken, so that their sender can end.
		data := Data{Type: ByteType}
		if p.err == nil {
			data.Buf = p.part(i)
		}
		o := p.context.startRecv(p.context.d.opFor(&data), p.peer, p.firstTag+i)
		o.index = i
		o.adopt(p)
	}
	p.countDown()
}

func (p *Partitioned) part(i int) offload.Buffer {
	n := len(p.data.Buf) / len(p.parts)
	return p.data.Buf[i*n:][:n]
}

func (p *Partitioned) partEnded(o *op) {
	if !p.isSend {
		p.parts[o.index] = o.err == nil
	}
	p.request.err = cmp.Or(p.request.err, o.err)
	o.free()
	p.countDown()
}

func (p *Partitioned) countDown() {
	if p.pending--; p.pending > 0 {
		return
	}
	request, d := p.request, p.context.d
	if last := len(d.rounds) - 1; p.isSend {
		d.rounds[last].place, d.rounds[p.place] = p.place, d.rounds[last]
		d.rounds = slices.Delete(d.rounds, last, last+1)
	}
	switch p.request, p.failure = nil, request.err; {
	case p.isSend || request.err != nil:
	case p.peer == ProcNull:
		request.status = Status{Source: ProcNull, Tag: AnyTag}
	default:
		request.status = Status{Source: p.peer, Tag: p.tag, Count: p.data.Type.count(len(p.data.Buf))}
	}
	request.finish(nil)
}

// cancel does nothing, as the other end could not know how many rounds there have been.
func (*Partitioned) cancel(error) {}

// Ready sends the partitions from lo up to hi, of a round that has started.
func (p *Partitioned) Ready(lo, hi int) error {
	defer p.context.d.enter().leave()
	switch {
	case p.context.d.closing.begun:
		p.abandon(ErrClosed)
		return ErrClosed
	case p.context.d.isRevoked(p.context.id):
		return ErrRevoked
	case !p.isSend || p.request == nil:
		return fmt.Errorf("%w: no partitioned send is under way", ErrInvalid)
	case lo < 0 || lo > hi || hi > p.partitions:
		return fmt.Errorf("%w: partitions %d up to %d are not among %d", ErrInvalid, lo, hi, p.partitions)
	case slices.Contains(p.parts[lo:hi], true):
		return fmt.Errorf("%w: partition %d is ready already", ErrInvalid, lo+slices.Index(p.parts[lo:hi], true))
	}
	for i := lo; i < hi; i++ {
		p.parts[i] = true
		p.context.startSend(&Data{Buf: p.part(i), Type: ByteType}, p.peer, p.firstTag+i, Standard).adopt(p)
	}
	return nil
}

// abandon ends a send's round as soon as the partitions that were ready have, since no other can follow.
func (p *Partitioned) abandon(why error) {
	for i := 0; i < len(p.parts) && p.isSend && p.request != nil; i++ {
		if !p.parts[i] {
			p.parts[i], p.request.err = true, cmp.Or(p.request.err, why)
			p.countDown()
		}
	}
}

// Arrived drives the NIC for a step, and reports whether a partition of the latest round is in the buffer.
func (p *Partitioned) Arrived(partition int) (bool, error) {
	d := p.context.d
	defer d.enter().leave()
	if p.isSend || partition < 0 || partition >= p.partitions {
		return false, fmt.Errorf("%w: there is no partition %d to receive", ErrInvalid, partition)
	}
	if d.endBurst(); !p.has(partition) {
		d.e.Poll()
	}
	if p.has(partition) {
		return true, nil
	}
	if p.request != nil {
		return false, p.request.err
	}
	return false, cmp.Or(p.err, p.failure, fmt.Errorf("%w: no partitioned receive is under way", ErrInvalid))
}

func (p *Partitioned) has(partition int) bool {
	n, ours := uint64(len(p.parts)), uint64(p.partitions)
	lo, hi := uint64(partition)*n/ours, (uint64(partition+1)*n+ours-1)/ours
	return p.parts != nil && p.err == nil && !slices.Contains(p.parts[lo:hi], false)
}
