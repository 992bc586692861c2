package queue

import (
	"cmp"
	"fmt"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/memory"
	"github.com/verbena-mpi/verbena/verbs"
)

// A Pair is a queue pair's queues and state. The core posts requests to it, and a transport carries them out.
type Pair struct {
	PairConfig
	Num   verbs.QPN
	Local bool // as in verbs.QPInfo
	// Attr's State changes only through [Pair.Enter].
	Attr     verbs.QPAttr
	Counters verbs.Counters
	Windows  memory.Scope

	Lane

	lent     int // requests that are in other lanes
	hub      *Hub
	held     *held     // nil unless a queue is managed
	claim    *claim    // nil until the first
	opcodes  opcodeSet // that may be posted in this state
	unheld   opcodeSet // those of them that go straight to the transport
	draining bool      // a Drained event is due
}

// PairConfig is what never changes about a queue pair.
type PairConfig struct {
	Type           verbs.QPType
	Priority       verbs.Priority
	Shared         bool    // Recvs is a shared receive queue
	Managed        [2]bool // by verbs.Side
	Context        uint64
	MaxSend        int
	MessageTimeout time.Duration
	Recvs          *Recvs
	SendCQ, RecvCQ *Completions
	Domain         *memory.Domain
	Owner          Owner
}

// An Owner takes a queue's events to the program.
type Owner interface {
	Notify(event verbs.Event)
}

// Init readies a zero Pair.
func (p *Pair) Init(hub *Hub, config PairConfig) {
	if p.hub, p.PairConfig, p.pair = hub, config, p; p.Managed != [2]bool{} {
		p.held = new(held)
	}
}

// Enter changes the state, and gives back the requests that the new one has no use for. The transport must have let go
// of them. A cause makes it a failure, which the program is told of.
func (p *Pair) Enter(state verbs.State, cause error) {
	from := p.Attr.State
	p.Attr.State, p.opcodes = state, 0
	p.draining = state == verbs.SQD && (from != verbs.SQD || p.draining)
	if state >= verbs.RTS {
		p.opcodes = opcodesOf(p.Type, p.hub.Limits.Features)
	}
	if p.unheld = p.opcodes; p.Managed[verbs.Sends] {
		p.unheld = 0
	}
	switch state {
	case verbs.Reset:
		p.discard()
	case verbs.SQE, verbs.Error:
		p.flush()
	}
	if stopped(state) && !stopped(from) {
		p.reportStop(cmp.Or(cause, verbs.ErrDisconnected))
	}
	if cause != nil {
		p.Owner.Notify(verbs.Event{Kind: verbs.Failed, Err: cause})
	}
	if p.Shared && state == verbs.Error && from != verbs.Error {
		p.Owner.Notify(verbs.Event{Kind: verbs.LastReceive})
	}
}

func stopped(state verbs.State) bool { return state == verbs.Reset || state == verbs.Error }

// reportStop tells those who count on the pair, as it may have had no request whose completion would.
func (p *Pair) reportStop(cause error) {
	if p.claim != nil {
		p.claim.stop(p.hub, cause)
	}
	p.SendCQ.Fail(p.hub, p.Num, cause)
	p.RecvCQ.Fail(p.hub, p.Num, cause)
}

// flushIfStopped follows the posting of a request.
func (p *Pair) flushIfStopped() {
	if p.Attr.State >= verbs.SQE {
		p.flush()
	}
}

func (p *Pair) flush() {
	p.enable(verbs.Sends, p.Held(verbs.Sends))
	if p.FlushSends(); p.Attr.State != verbs.Error {
		return
	}
	p.FlushRecv()
	p.enable(verbs.Recvs, p.Held(verbs.Recvs))
	for !p.Shared && p.Recvs.Len() > 0 {
		p.Recv = p.Recvs.queue.Pop()
		p.FailRecv(verbs.Flushed)
	}
}

func (p *Pair) discard() {
	if p.Discard(); !p.Shared {
		p.Recvs.Clear()
	}
	if p.Attr = (verbs.QPAttr{}); p.held != nil {
		*p.held = held{}
	}
}

// CheckDrained reports once that no request is under way in SQD. A transport calls it when requests have ended.
func (p *Pair) CheckDrained() {
	if p.draining {
		p.checkDrained()
	}
}

func (p *Pair) checkDrained() {
	if p.lent == 0 && (p.Sends.Len() == 0 || !p.Sends.At(0).Begun()) {
		p.draining = false
		p.Owner.Notify(verbs.Event{Kind: verbs.Drained})
	}
}

// Memory returns the bytes that the peer names, as [memory.Domain.Access] does. An empty range needs no key.
func (p *Pair) Memory(key verbs.RKey, addr uint64, n int, right verbs.Access) ([]byte, memory.Denial) {
	if n == 0 {
		return nil, memory.Granted
	}
	return p.Domain.Access(&p.Windows, key, addr, n, right)
}

// CheckFree refuses to connect a pair that has not been reset, or that its transport knows to be connecting.
func (p *Pair) CheckFree(connecting bool) error {
	if connecting || p.Attr.State > verbs.Init {
		return fmt.Errorf("%w: queue pair %d is connecting, or in the state %v and not reset", verbs.ErrInvalid, p.Num, p.Attr.State)
	}
	return nil
}

// Receives reports whether the state is one that serves peers.
func (p *Pair) Receives() bool { return p.Attr.State >= verbs.RTR && p.Attr.State != verbs.Error }

// Invalidate closes a window that the pair can use, and reports whether there was one.
func (p *Pair) Invalidate(key verbs.RKey) bool { return p.Domain.InvalidateFor(&p.Windows, key) }
