//go:build linux && !verbena_portable

package shm

import (
	"fmt"

	"github.com/verbena-mpi/verbena/softnic/internal/memory"
	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/softnic/shm/internal/ring"
	"github.com/verbena-mpi/verbena/verbs"
)

// A responder is the half of a link that carries out the peer's requests. A cell stays in the ring until it has had all
// of its effect, so nothing is queued here.
type responder struct {
	requestsIn ring.Reader
	answersOut ring.Writer
	placed     int  // bytes of the oldest request, or of its answer
	cold       bool // its target is not in the cache
	awaitsPeer bool // it is stalled until the peer's status changes

	rnrTimer *timer.Timer
	rnrTries int
	rnrRetry verbs.Retries

	serving transfer // the oldest request, if it is direct
	loan    memory.Loan
}

// turnCells bounds the handlers that run in one turn.
const turnCells = 64

// respond takes only one cell if that has just come. To look for the next would fetch a line from the peer's cache, while
// the program is waiting.
func (l *link) respond() {
	cells := turnCells
	if l.port.caughtUp {
		cells = 1
	}
	l.respondTo(cells, turnBytes)
}

func (l *link) respondTo(cells, bytes int) {
	for in := &l.requestsIn; cells > 0 && bytes > 0 && !l.halted && !l.stalled; cells-- {
		cell := in.Peek()
		if cell == nil {
			return
		}
		payload, ok := in.Payload(cell)
		if !ok {
			l.refuse(verbs.RemoteInvalidRequest, "the payload lies outside the ring")
		}
		if !ok || !l.take(cell, payload) {
			l.port.hub.Dispatch()
			return
		}
		in.Drop()
		l.announce()
		l.qp.Counters.SharedBytesReceived += uint64(len(payload))
		bytes, l.rnrTries = bytes-len(payload), 0
		l.port.hub.Dispatch()
	}
}

// take carries out a cell, and reports whether it has finished with it.
func (l *link) take(cell *ring.Cell, payload []byte) bool {
	opcode, flags := cell.Opcode, cell.Flags
	if opcode == verbs.Send {
		return l.takeSend(opcode, flags, nil, payload)
	}
	params := cell.Params
	switch {
	case l.serving.active():
		return l.continueServing(opcode, flags, &params)
	case opcode == verbs.SendWithImm || opcode == verbs.SendWithInvalidate:
		return l.takeSend(opcode, flags, &params, payload)
	case isWrite(opcode):
		return l.takeWrite(opcode, flags, &params, payload)
	case opcode == verbs.Read:
		return l.takeRead(flags, &params)
	case opcode == verbs.FetchAdd || opcode == verbs.CompareSwap:
		return l.takeAtomic(opcode, &params)
	}
	return l.refuse(verbs.RemoteInvalidRequest, "the opcode is unknown")
}

func (l *link) takeSend(opcode verbs.Opcode, flags ring.Flags, params *ring.Params, payload []byte) bool {
	qp, last := l.qp, flags&ring.Last != 0
	switch {
	case !qp.TakeRecv():
		return l.awaitReceive()
	case len(payload) > qp.Recv.Len-l.placed:
		qp.FailRecv(verbs.LocalLengthError)
		return l.refuse(verbs.RemoteInvalidRequest, "the message is longer than its receive")
	case last && opcode == verbs.SendWithInvalidate && !qp.Invalidate(params.Key):
		return l.refuse(verbs.RemoteAccessError, "the key to invalidate is not that of a window")
	}
	qp.Recv.Scatter(l.placed, payload)
	if l.placed += len(payload); last {
		l.finishRecv(verbs.Recv, opcode, flags, params)
	}
	return true
}

func (l *link) finishRecv(as, opcode verbs.Opcode, flags ring.Flags, params *ring.Params) {
	c := l.qp.FinishRecv(as, l.placed, flags&ring.Solicited != 0)
	switch l.placed = 0; opcode {
	case verbs.SendWithImm, verbs.WriteWithImm:
		c.Imm, c.Flags = params.Operand, c.Flags|verbs.WithImm
	case verbs.SendWithInvalidate:
		c.Invalidated, c.Flags = params.Key, c.Flags|verbs.WithInvalidate
	}
}

// takeWrite checks the whole range for each cell: a write that overruns changes nothing, and a revoked key stops it.
func (l *link) takeWrite(opcode verbs.Opcode, flags ring.Flags, params *ring.Params, payload []byte) bool {
	dst, ok := l.access(params, int(params.Len), verbs.RemoteWrite)
	switch {
	case !ok:
		return false
	case len(payload) > len(dst)-l.placed:
		return l.refuse(verbs.RemoteInvalidRequest, "the payload passes the request's length")
	case opcode == verbs.WriteWithImm && !l.qp.TakeRecv():
		return l.awaitReceive()
	}
	if l.placed == 0 && len(dst) >= long {
		l.cold = l.port.targets.isCold(dst)
	}
	if flags&ring.Direct != 0 {
		return l.startServing(opcode, flags, params, dst)
	}
	if len(payload) > 0 {
		l.place(dst, payload, flags, params)
	}
	if l.placed += len(payload); flags&ring.Last != 0 {
		l.finishWrite(opcode, flags, params)
	}
	return true
}

func (l *link) finishWrite(opcode verbs.Opcode, flags ring.Flags, params *ring.Params) {
	if opcode == verbs.WriteWithImm {
		l.finishRecv(verbs.RecvWrite, opcode, flags, params)
	}
	l.placed = 0
}

func (l *link) takeRead(flags ring.Flags, params *ring.Params) bool {
	src, ok := l.access(params, int(params.Len), verbs.RemoteRead)
	switch {
	case !ok:
		return false
	case flags&ring.Direct != 0:
		return l.startServing(verbs.Read, flags, params, src)
	}
	if l.placed < len(src) {
		cell, payload := l.reserveAnswer(len(src) - l.placed)
		if cell == nil {
			return false
		}
		l.placed += copy(payload, src[l.placed:])
		l.qp.Counters.SharedBytesSent += uint64(len(payload))
		if l.answersOut.Publish(cell); l.placed < len(src) {
			l.announce()
			return false
		}
	}
	l.placed = 0
	return true
}

func (l *link) takeAtomic(opcode verbs.Opcode, params *ring.Params) bool {
	if params.Addr%memory.WordLen != 0 {
		return l.refuse(verbs.RemoteInvalidRequest, "the address is not a multiple of 8")
	}
	word, ok := l.access(params, memory.WordLen, verbs.RemoteAtomic)
	if !ok {
		return false
	}
	cell, _ := l.reserveAnswer(0)
	switch {
	case cell == nil:
		return false
	case opcode == verbs.FetchAdd:
		cell.Params.Operand = memory.FetchAdd(word, params.Operand)
	default:
		cell.Params.Operand = memory.CompareSwap(word, params.Compare, params.Operand)
	}
	l.answersOut.Publish(cell)
	return true
}

// reserveAnswer stalls if the ring is full.
func (l *link) reserveAnswer(n int) (*ring.Cell, []byte) {
	l.answersOut.Free(l.peer.answersTaken.Load())
	cell, payload := l.answersOut.Reserve(n)
	if cell == nil {
		l.awaitPeer()
	} else {
		cell.Params.Addr = uint64(l.requestsIn.Taken)
	}
	return cell, payload
}

// awaitPeer stalls until the status differs from the one last seen, which is older than whatever the caller looked at.
func (l *link) awaitPeer() {
	l.stalled, l.awaitsPeer = true, true
	l.watch(true)
}

// access refuses the request unless it may touch n bytes.
func (l *link) access(params *ring.Params, n int, right verbs.Access) ([]byte, bool) {
	if l.qp.Attr.Deny&right != 0 {
		return nil, l.refuse(verbs.RemoteInvalidRequest, "the queue pair denies the operation")
	}
	buf, denial := l.qp.Memory(params.Key, params.Addr, n, right)
	if denial != memory.Granted {
		why := fmt.Sprintf("the key %#x does not allow it for %d bytes at %#x", params.Key, n, params.Addr)
		return nil, l.refuse(verbs.RemoteAccessError, why)
	}
	return buf, true
}

// awaitReceive tries the oldest cell again later, as often as a peer on the network would.
func (l *link) awaitReceive() bool {
	const why = "no receive is posted, or the completion queue is full"
	if !l.port.hub.Limits.Features.Has(verbs.HasRNR) {
		l.qp.Counters.Unreceived++
		return l.refuse(verbs.RNRRetryExceeded, why)
	}
	l.qp.Counters.RNRsSent++
	l.own.rnrs.Add(1)
	l.announce()
	if l.rnrTries++; transport.RefusedTooOften(l.rnrTries, l.rnrRetry) {
		return l.refuse(verbs.RNRRetryExceeded, why)
	}
	if l.stalled = true; l.rnrTimer == nil {
		l.rnrTimer = l.port.core.NewTimer(verbs.JobFunc(func() {
			l.stalled = false
			l.respond()
		}))
	}
	l.rnrTimer.Set(l.port.core.Now() + l.qp.Attr.RNRDelay)
	return false
}

// refuse fails the connection at both ends, and returns false.
func (l *link) refuse(status verbs.Status, why string) bool {
	switch status {
	case verbs.RemoteAccessError:
		l.qp.Counters.AccessErrors++
	case verbs.RemoteInvalidRequest:
		l.qp.Counters.InvalidRequests++
	}
	l.collectLast()
	l.own.fault.Store(uint32(status))
	l.socket.knock()
	l.fail(fmt.Errorf("refused a request of %v: %w: %s", l.peerAddr, status, why))
	return false
}
