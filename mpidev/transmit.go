package mpidev

import (
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/verbs"
)

// A transmission is one work request: a bundle, or a chunk of a rendezvous. They finish in the order of posting.
type transmission struct {
	records     []byte
	carriesData bool

	op        *op
	offset, n int
}

func (t *transmission) chunk() offload.Buffer { return t.op.buf[t.offset:][:t.n] }
func (t *transmission) isLast() bool          { return t.offset+t.n == len(t.op.buf) }

func (p *peer) post(t transmission) {
	d := p.d
	p.outstanding.Push(t)
	if p.isSelf() {
		if p.outstanding.Len() == 1 {
			d.e.Defer(p.loopJob)
		}
		return
	}
	wr := verbs.SendWR{Opcode: verbs.Send, Buf: t.records, Flags: verbs.Unhurried}
	if t.op != nil {
		wr.Opcode, wr.Buf, wr.RKey, wr.RemoteAddr = verbs.Write, t.chunk(), t.op.key, uint64(t.offset)
	}
	if t.op != nil || d.closing.begun {
		wr.Flags = 0
	}
	if err := d.e.PostSend(p.qp, wr); err != nil {
		// Not at once: the caller may be in the middle of an operation that the failure ends.
		d.e.Defer(verbs.JobFunc(func() { p.onEvent(d.e, verbs.Event{Kind: verbs.Failed, Err: err}) }))
	}
}

// retire ends the oldest transmission.
func (p *peer) retire() {
	t := p.outstanding.Pop()
	if t.op == nil {
		p.d.buffers.put(t.records)
	} else {
		p.wrote(t)
	}
	if p.d.closing.begun {
		p.d.closing.progress.Signal()
	}
}

// loopBack stands in for the NIC when the device sends to itself, so that one set of protocols serves. It copies at most
// one chunk at a time.
func (p *peer) loopBack() {
	for p.outstanding.Len() > 0 {
		t := *p.outstanding.At(0)
		if t.op == nil {
			p.receive(t.records)
		} else {
			copy(p.d.transfers.find(t.op.remoteID, p).buf[t.offset:], t.chunk())
		}
		// If the queue empties, the next post defers this job again.
		more := p.outstanding.Len() > 1
		if p.retire(); !more {
			return
		}
		if t.op != nil {
			p.d.e.Defer(p.loopJob)
			return
		}
	}
}
