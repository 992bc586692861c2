// Package reliable ties package recovery to the NIC's timers and turns, for any transport that numbers its packets. It is
// used inside the engine.
package reliable

import (
	"cmp"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

// stall is the silence from which a channel counts as stalled.
const stall = 10 * time.Millisecond

// A Port is what the channels on one link share.
type Port struct {
	Budget        *recovery.Budget
	core          transport.Core
	patience      time.Duration
	timeout       time.Duration
	newController func() recovery.Controller
	unsettled     *Channel // whose bookkeeping has been put off
	classes       classes
	bulk          recovery.Census // of the channels that send in bulk
	exchangeUntil time.Duration   // till when bulk data counts as arriving
}

// leastTries is how many fixed timeouts fit in the patience, however long one was asked to be.
const leastTries = 8

// NewPort returns that of a link. A timeout replaces the tail probe, and a nil newController means the default.
func NewPort(core transport.Core, limits udp.Limits, patience, timeout time.Duration, newController func() recovery.Controller) Port {
	if newController == nil {
		newController = recovery.NewController
	}
	timeout = min(max(timeout, 0), patience/leastTries)
	return Port{Budget: recovery.NewBudget(limits), core: core, patience: patience, timeout: timeout, newController: newController}
}

// Window is how many datagrams of a size one peer may have on their way.
func (p *Port) Window(datagram int) int { return p.Budget.Window(p.core.Now(), datagram) }

// An Owner is the transport's side of a channel.
type Owner interface {
	// Retire ends what has been acknowledged.
	Retire()
	// WantsToSend reports whether there is new data.
	WantsToSend() bool
	Ring()
	// Stalled is told, with each probe, that the oldest packet has gone unanswered for longer than loss would explain.
	Stalled()
}

// A Channel is both directions of a reliable flow of packets.
type Channel struct {
	Sender   recovery.Sender
	Receiver recovery.Receiver
	// Awaited is the end of the last packets whose acknowledgement someone waits for.
	Awaited recovery.Seq

	port      *Port
	owner     Owner
	timer     *timer.Timer
	probeSeq  recovery.Seq
	unread    unreadAck
	datagram  int32
	counted   recovery.Epoch // among the port's bulk senders
	lastAsked uint16         // the low bits of the packet that was expected when the peer last asked
	window    Window         // that the peer is offered
	timerRan  bool
	probeDue  bool
	enrolled  bool

	// Priority may be set before Start. While a port has a channel of a higher one, this one keeps queues shorter.
	Priority verbs.Priority
}

// Open readies a zero channel to receive, from the packet first on.
func (c *Channel) Open(port *Port, owner Owner, datagram int, first recovery.Seq) {
	c.port, c.owner, c.datagram = port, owner, int32(datagram)
	c.lastAsked = uint16(first)
	c.timer = port.core.NewTimer(verbs.JobFunc(c.onTimer))
	c.Receiver, c.window = recovery.NewReceiver(port.Budget, first), WindowOf(port.Window(datagram))
}

// Start readies the channel to send, from the packet first on, with the timer that attr asks for.
func (c *Channel) Start(first recovery.Seq, window int, attr *verbs.QPAttr, goBackN bool) {
	c.Sender = recovery.NewSender(recovery.SenderConfig{
		First: first, Window: window, Controller: c.port.newController(),
		Patience: c.port.Patience(attr), Timeout: cmp.Or(ackTimeout(attr), c.port.timeout), GoBackN: goBackN, Sharer: c,
		Datagram: int(c.datagram),
	})
	c.enrol(true)
}

// Retime gives a channel that has started the timer that attr asks for.
func (c *Channel) Retime(attr *verbs.QPAttr) {
	c.Sender.SetTimer(c.port.Patience(attr), cmp.Or(ackTimeout(attr), c.port.timeout))
}

// Moved takes a channel that is open to another port of the same device. It forgets what it has learnt of the old path, and
// in its next turn repeats all that is outstanding and its acknowledgement. Its patience keeps running.
func (c *Channel) Moved(port *Port) {
	c.port.Settle()
	started, now := c.enrolled, port.core.Now()
	c.enrol(false)
	c.port, c.counted = port, 0
	c.enrol(started)
	c.Receiver.Move(port.Budget)
	c.Sender.Moved(now, port.newController())
	c.probeDue = false
	c.Hurry(now)
	c.owner.Ring()
}

// ackTimeout is cut to some decades, which sums of times can hold.
func ackTimeout(attr *verbs.QPAttr) time.Duration { return min(attr.AckTimeout, host.Never/16) }

// Patience is how long a queue pair waits for an answer.
func (p *Port) Patience(attr *verbs.QPAttr) time.Duration {
	if timeout := ackTimeout(attr); timeout != 0 {
		return timeout * time.Duration(attr.RetryCount.Count()+1)
	}
	return p.patience
}

// Halt lets go of the packets that are held, and of the timer. The channel may never have been opened.
func (c *Channel) Halt() {
	if c.port != nil {
		c.port.Settle()
		c.Receiver.Discard()
		c.timer.Stop()
		c.enrol(false)
	}
}

func (c *Channel) onTimer() {
	c.timerRan = true
	c.owner.Ring()
}

// Ack is the acknowledgement of what has been taken.
func (c *Channel) Ack() Ack { return NewAck(c.Receiver.Next(), c.window) }

// Hurry makes an acknowledgement due at once, with a window that is up to date.
func (c *Channel) Hurry(now time.Duration) {
	c.Receiver.Hurry(now)
	c.noteIntake(now)
	c.window = WindowOf(c.port.Budget.Window(now, int(c.datagram)))
}

// OnAck reads an acknowledgement, and the bitmap of the packets that the peer holds.
func (c *Channel) OnAck(now time.Duration, ack Ack, held []byte) {
	c.Sender.SetWindow(ack.Window().Packets())
	c.Sender.Ack(now, Unwrap(ack.Next(), c.Sender.Oldest()), held)
	c.owner.Retire()
}

// Taken is OnAck for the last word of a peer that has disconnected.
func (c *Channel) Taken(next uint32) {
	c.port.Settle()
	c.OnAck(c.port.core.Now(), Ack(next&Mask), nil)
}

// OnNotReady records that the peer had no receive for a packet, and reports whether that was once too often.
func (c *Channel) OnNotReady(now time.Duration, seq recovery.Seq, pause time.Duration, retries verbs.Retries) bool {
	return transport.RefusedTooOften(c.Sender.Refused(now, seq, pause), retries)
}

// Received follows each packet that arrives. In an exchange of single messages, that leaves nothing to send.
func (c *Channel) Received(wantsToSend bool) {
	switch due := c.Receiver.Due(); {
	case due == 0 || wantsToSend || c.Sender.Troubled():
		c.owner.Ring()
	case c.unread.valid:
		c.timer.Advance(due)
	default:
		c.timer.Advance(min(due, c.Sender.Deadline()))
	}
}

// Troubled reports whether a turn must begin with Update. Otherwise it need not read the clock.
func (c *Channel) Troubled() bool { return c.timerRan || c.probeDue || c.Sender.Troubled() }

// Update looks for losses and silence. It returns the time, and false if the peer has been silent for too long.
func (c *Channel) Update() (now time.Duration, alive bool) {
	c.timerRan, now = false, c.port.core.Now()
	c.port.Settle()
	action, seq := c.Sender.Update(now)
	if action == recovery.Probe {
		if c.probeDue, c.probeSeq = true, seq; c.Sender.Silence() >= stall {
			c.owner.Stalled()
		}
	}
	return now, action != recovery.GiveUp
}

// NextResend names the probe that is due, or else the first packet that is lost, and counts it. The caller must resend it.
func (c *Channel) NextResend(counters *verbs.Counters) (seq recovery.Seq, ok bool) {
	if seq, ok = c.probeSeq, c.probeDue && c.probeSeq >= c.Sender.Oldest(); ok {
		counters.Probes++
	} else {
		seq, ok = c.Sender.NextLost()
	}
	if c.probeDue = false; ok {
		counters.Retransmissions++
	}
	return seq, ok
}
