package verbs

import (
	"net/netip"
	"time"
)

// An Engine is the inside of a [Device]: the goroutine that holds it has the device's one lock. Handlers, jobs and timers
// run there, on whichever goroutine is driving the device, so protocols written as handlers advance while the program
// computes, and need no lock of their own.
//
// A device has one Engine, which may be kept but used only inside: in a handler, or between [Device.Enter] and Leave.
// Code inside must not block, and must not call the methods of the device or its objects, which enter by themselves.
// It must recover from its own panics: one that passes through the engine leaves the device stuck, even for Close.
type Engine interface {
	// Leave sends what was posted and gives up the engine. Only the goroutine that entered calls it.
	Leave()
	// Wait drives the device until c is signalled, or parks while another goroutine drives it. Others may enter
	// meanwhile. It fails only with [ErrClosed]. Handlers must not call it.
	Wait(c *Cond) error
	// Poll drives the device for one step, unless another goroutine is driving it. Others may enter meanwhile. Handlers
	// must not call it.
	Poll()
	// Handoff says that the caller is about to leave work unfinished, so that the background takes over within
	// microseconds rather than milliseconds.
	Handoff()
	// Closed reports whether the device is. No handler, job or timer runs any more then.
	Closed() bool

	// Now is the device's monotonic time. It is read once for a batch of work.
	Now() time.Duration
	// SinceSend is how long ago a caller last left the engine with something to send.
	SinceSend() time.Duration
	// Defer runs j once, before the device next sends or sleeps. A job that defers itself runs again after the next poll,
	// which is how long work proceeds in slices.
	Defer(j Job)
	// NewTimer returns a stopped timer that runs j.
	NewTimer(j Job) Timer
	// Go runs f outside the engine, where it may block.
	Go(f func())

	// CreateQP is [PD.CreateQP].
	CreateQP(pd PD, config QPConfig) (QP, error)
	// ModifyQP is [QP.Modify].
	ModifyQP(qp QP, attr QPAttr) error
	// DestroyQP is [QP.Close].
	DestroyQP(qp QP)
	// Connect starts [QP.Connect]. The outcome is an [Event].
	Connect(qp QP, to netip.AddrPort, params ConnParams) error
	// Accept starts [QP.Accept]. The outcome is an [Event], and sends that are posted meanwhile wait for it.
	//
	// The queue pair may itself be dialling the requester. Two devices that know each other for Verbena's then agree on
	// one connection between their two queue pairs, so that peers may dial each other at once.
	Accept(qp QP, request ConnRequest, params ConnParams) error
	// Reject is [Device.Reject].
	Reject(request ConnRequest, privateData []byte) error
	// Lookup starts [Device.Lookup]. Its outcome goes to done, once and inside the engine, unless cancel is called there first.
	Lookup(to netip.AddrPort, service uint16, privateData []byte, done func(AH, []byte, error)) (cancel func(), err error)
	// Disconnect starts [QP.Disconnect]. Its end is an [Event].
	Disconnect(qp QP)
	// Steer makes another of a connection's rails its own, for both ends. It moves there, with a [PathMigrated] event, once
	// that rail has been seen to work.
	Steer(qp QP, rail int) error

	// PostSend is [QP.PostSend] with the doorbell deferred: requests leave together, when the device next sends. One
	// that needs no system call may leave at once.
	PostSend(qp QP, wr *SendWR) error
	// SendAndKeep is PostSend for a SEND whose one buffer ends in room for a copy of tail. The device sends what it can at
	// once, straight from tail, and only then fills the room, if the request still needs it. Handlers must not call it.
	SendAndKeep(qp QP, wr *SendWR, tail []byte) error
	// PostRecv is [RecvQueue.PostRecv].
	PostRecv(q RecvQueue, wr *RecvWR) error

	// Enable releases the n oldest requests that a managed queue holds, or for zero, all of them. The error is [ErrInvalid]
	// if the queue is not managed or holds fewer, and [Flushed] if the queue pair's state has flushed them.
	Enable(qp QP, side Side, n int) error
	// Inspect describes a queue pair.
	Inspect(qp QP) (QPInfo, error)
	// Counters is [QP.Counters]. Those of another device's queue pair are zero.
	Counters(qp QP) Counters
	// Claim shares a queue pair with one claimant at a time. The error is [ErrBusy] if it has one.
	Claim(qp QP, claimant Claimant) (Claim, error)
	// Tally returns a completion queue as a counter.
	Tally(cq CQ) (Tally, error)

	// RegisterMR is [PD.RegisterMR].
	RegisterMR(pd PD, buf []byte, access Access) (MR, error)
	// DeregisterMR is [MR.Close].
	DeregisterMR(mr MR)
	// Bind is [MR.Bind].
	Bind(mr MR, buf []byte, access Access, qp QP) (RKey, error)
	// Invalidate is [PD.Invalidate].
	Invalidate(pd PD, window RKey) error
	// Divert lets the device offer a sink what peers write to a window, for as long as that is open. It promises nothing:
	// any piece may go straight to the window's memory, as all do but those that come through a ring in shared memory.
	Divert(pd PD, window RKey, sink Sink) error
}

// A Job is work that runs inside an [Engine].
type Job interface {
	Run()
}

// JobFunc makes a function a [Job].
type JobFunc func()

// Run calls f.
func (f JobFunc) Run() { f() }

// A Timer runs a job on time, whether or not a caller is driving the device. It is used inside the engine.
type Timer interface {
	// Reset makes the job run once, d from now, in place of any run that was due.
	Reset(d time.Duration)
	// Stop cancels the run that is due, if there is one.
	Stop()
}
