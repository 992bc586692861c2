package mpidev

import (
	"fmt"
	"time"

	"github.com/verbena-mpi/verbena/verbs"
)

// Over TCP, a completion says only that the bytes have left, and the kernel of a peer that hangs goes on acknowledging
// them. So on a NIC without [verbs.HasRemoteCompletion] the device asks for receipts, with each probe and when it closes.
// A receipt is an empty READ, which the peer's NIC answers only after all that came before it.

// receipts is what a peer has been asked to vouch for.
type receipts struct {
	receipt uint64        // the number of the latest, among the transmissions
	silence time.Duration // since the peer was last heard, while it owed an answer
}

// askReceipt asks for one, unless the latest covers all that was sent.
func (p *peer) askReceipt() {
	if !p.d.needsReceipts || !p.posting || p.err != nil {
		return
	}
	if p.postBundle(); p.posted == p.receipt {
		return
	}
	p.outstanding.Add()
	if p.posted++; p.lastData > p.receipt {
		p.lastData = p.posted // the messages are in doubt for as long as their receipt is
	}
	p.receipt, p.unsignalled = p.posted, 0
	p.d.wr = verbs.SendWR{ID: p.posted, Opcode: verbs.Read}
	if err := p.d.e.PostSend(p.qp, &p.d.wr); err != nil {
		p.failSoon(err)
	}
}

// lacksReceipt reports whether a message has left that the peer has not vouched for.
func (p *peer) lacksReceipt() bool {
	return p.d.needsReceipts && p.lastData > min(p.receipt, p.retired())
}

// watch gives up on a peer that has owed an answer for too long, and asks any other for its next receipt. It counts
// probes rather than time, so that a rank which was stopped itself blames nobody.
func (p *peer) watch() {
	d := p.d
	switch owes := p.linked && !p.connected || p.retired() < p.receipt; {
	case !d.needsReceipts || p.err != nil:
	case !owes:
		p.silence = 0
		p.askReceipt()
	case p.heard:
		p.silence = 0
	default:
		if p.silence += keepaliveInterval; p.silence > d.config.Patience {
			p.breakOff(fmt.Errorf("%w for %v", verbs.RetryExceeded, d.config.Patience))
		}
	}
}
