package queue

import (
	"errors"
	"fmt"
	"math"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/softnic/internal/memory"
	"github.com/verbena-mpi/verbena/verbs"
)

// PostSend checks a request and queues a copy.
func (p *Pair) PostSend(wr *verbs.SendWR) (err error) {
	if !p.unheld.has(wr.Opcode) || p.Sends.Len()+p.lent >= p.MaxSend || p.SendCQ.Full() {
		return p.holdOrRefuse(wr)
	}
	b := Buffers{first: wr.Buf, Len: len(wr.Buf)}
	if len(wr.SGL) > 0 || wr.Flags >= verbs.Inline || wr.Opcode > verbs.Read || !p.Type.Connected() ||
		int64(b.Len) > p.hub.Limits.MaxMessage || wr.Imm > math.MaxUint32 {
		if b, err = p.prepare(wr); err != nil {
			return err
		}
	}
	// Field by field, as a wide copy would have to wait for the caller's stores.
	s := p.Sends.Add()
	s.ID, s.first, s.Len, s.extra, s.Opcode, s.Flags = wr.ID, b.first, b.Len, b.extra, wr.Opcode, wr.Flags
	s.RemoteAddr, s.RKey, s.Imm, s.Operand, s.Compare = wr.RemoteAddr, wr.RKey, wr.Imm, wr.Operand, wr.Compare
	p.flushIfStopped()
	return nil
}

// Lend makes the newest request read the end of its one buffer from tail, until Unlend.
func (p *Pair) Lend(tail []byte) {
	b := &p.Sends.At(p.Sends.Len() - 1).Buffers
	x := p.hub.extend(b)
	b.first, x.rest = b.first[:b.Len-len(tail)], append(x.rest, tail)
}

// Unlend copies the tail to its place, unless the request has ended. Nothing may have been posted since.
func (p *Pair) Unlend() {
	if p.Sends.Len() == 0 {
		return
	}
	b := &p.Sends.At(p.Sends.Len() - 1).Buffers
	b.first = append(b.first, b.extra.rest[0]...)
	b.extra.rest[0], b.extra.rest = nil, b.extra.rest[:0]
}

func (p *Pair) holdOrRefuse(wr *verbs.SendWR) error {
	if !p.Managed[verbs.Sends] || p.SendCQ.Full() {
		return p.refuseSend(wr.Opcode)
	}
	_, err := p.admitSend(wr, &p.held.sends)
	p.flushIfStopped()
	return err
}

// admitSend is PostSend without its short cuts, for any of the pair's queues. It ignores the completion queue, which a
// claimant's request never reaches.
func (p *Pair) admitSend(wr *verbs.SendWR, to *fifo.Queue[Send]) (*Send, error) {
	if !p.opcodes.has(wr.Opcode) || p.Active(verbs.Sends)+p.Held(verbs.Sends) >= p.MaxSend {
		return nil, p.refuseSend(wr.Opcode)
	}
	b, err := p.prepare(wr)
	if err != nil {
		return nil, err
	}
	s := to.Add()
	*s = Send{
		ID: wr.ID, Buffers: b, Opcode: wr.Opcode, Flags: wr.Flags,
		RemoteAddr: wr.RemoteAddr, RKey: wr.RKey, Imm: wr.Imm, Operand: wr.Operand, Compare: wr.Compare,
	}
	return s, nil
}

func (p *Pair) refuseSend(opcode verbs.Opcode) error {
	switch {
	case !opcodesByType[p.Type].has(opcode):
		return fmt.Errorf("%w: %v in the send queue of a %v queue pair", verbs.ErrInvalid, opcode, p.Type)
	case p.Attr.State < verbs.RTS:
		return fmt.Errorf("%w: queue pair %d is in the state %v, and sends need RTS", verbs.ErrInvalid, p.Num, p.Attr.State)
	case !p.opcodes.has(opcode):
		return fmt.Errorf("%v: %w", opcode, errors.ErrUnsupported)
	case p.SendCQ.Full():
		return p.SendCQ.refusal()
	}
	return fmt.Errorf("%w: %d sends are unfinished", verbs.ErrQueueFull, p.MaxSend)
}

func (c *Completions) refusal() error {
	return fmt.Errorf("%w: %d completions have not been polled", verbs.ErrQueueFull, c.Len())
}

// prepare checks a request that is more than one buffer for the peer, and copies what it only points to.
func (p *Pair) prepare(wr *verbs.SendWR) (b Buffers, err error) {
	h := p.hub
	if b.Len, err = h.measure(wr.Buf, wr.SGL); err == nil {
		err = checkShape(wr, b.Len, &h.Limits)
	}
	if err != nil {
		return b, err
	}
	if !p.Type.Connected() && wr.Opcode != verbs.LocalInvalidate {
		to, err := p.destination(wr.To)
		if err != nil {
			return b, err
		}
		h.extend(&b).to = to
	}
	if b.first = wr.Buf; wr.Flags&verbs.Inline != 0 {
		x := h.extend(&b)
		x.inline = append(x.inline[:0], wr.Buf...)
		for _, more := range wr.SGL {
			x.inline = append(x.inline, more...)
		}
		b.first = x.inline
	} else if len(wr.SGL) > 0 {
		h.chain(&b, wr.SGL)
	}
	return b, nil
}

func checkShape(wr *verbs.SendWR, n int, limits *verbs.Limits) error {
	switch inline := wr.Flags&verbs.Inline != 0; {
	case wr.Flags >= verbs.Inline<<1:
		return fmt.Errorf("%w: unknown flags %#x", verbs.ErrInvalid, wr.Flags)
	case int64(n) > limits.MaxMessage:
		return fmt.Errorf("%w: a message of %d bytes, where the most is %d", verbs.ErrInvalid, n, limits.MaxMessage)
	case wr.Imm>>limits.ImmBits != 0 && (wr.Opcode == verbs.SendWithImm || wr.Opcode == verbs.WriteWithImm):
		return fmt.Errorf("%w: the immediate data %#x has more than %d bits", verbs.ErrInvalid, wr.Imm, limits.ImmBits)
	case inline && !outbound.has(wr.Opcode):
		return fmt.Errorf("%w: %v has no data to put inline", verbs.ErrInvalid, wr.Opcode)
	case inline && n > limits.MaxInline:
		return fmt.Errorf("%w: %d bytes inline, where the most is %d", verbs.ErrInvalid, n, limits.MaxInline)
	case atomics.has(wr.Opcode) && n != 0 && n != memory.WordLen:
		return fmt.Errorf("%w: %v returns %d bytes, not %d", verbs.ErrInvalid, wr.Opcode, memory.WordLen, n)
	}
	return nil
}

func (p *Pair) destination(ah *verbs.AH) (to verbs.AH, err error) {
	const useOwnKey = 1 << 31
	if ah == nil {
		return to, fmt.Errorf("%w: a %v request needs an address handle", verbs.ErrInvalid, p.Type)
	}
	if to = *ah; to.QKey&useOwnKey != 0 {
		to.QKey = p.Attr.QKey
	}
	if p.Type == verbs.UD && to.Addr.Addr().IsMulticast() {
		to.Addr, err = p.hub.Reachable(to.Addr)
		return to, err
	}
	to.Addr, err = p.hub.Peer(to.Addr)
	return to, errors.Join(err, CheckQPN(to.QP))
}

// CheckQPN refuses a number that no program's queue pair can have.
func CheckQPN(number verbs.QPN) error {
	const lowest, highest = 2, 1<<24 - 2
	if number < lowest || number > highest {
		return fmt.Errorf("%w: the queue-pair number %#x is not from %#x to %#x", verbs.ErrInvalid, number, lowest, highest)
	}
	return nil
}
