package iwarp

import (
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

// An rcConn is an RC queue pair over UDP: one association, which the connection manager or the program sets up.
type rcConn struct {
	udpConn
	a association
	// settled says that no packet can be the first: see first.
	settled bool
}

func newRCConn(p *udpPort, qp *queue.Pair) *rcConn {
	c := &rcConn{udpConn: udpConn{port: p, qp: qp}}
	c.Handshake = p.NewHandshake(qp, c)
	c.a.turn, c.a.rail = transport.Turn{Sender: &c.a, Priority: qp.Priority}, p.outlet(qp.Priority)
	c.renew()
	return c
}

func (c *rcConn) renew() {
	c.a = association{port: c.port, rail: c.a.rail, owner: c, turn: c.a.turn, stream: stream{qp: c.qp, lane: &c.qp.Lane}}
	c.settled = false
}

func (c *rcConn) Ring()              { c.a.Ring() }
func (c *rcConn) broken(cause error) { c.qp.Enter(verbs.Error, cause) }
func (c *rcConn) retired()           {}

func (c *rcConn) receive(in *arrival) {
	if in.run.Addr != c.a.peer && !c.OnAnyRail(in.run.Addr) || in.SrcQP != c.a.header.DestQP {
		c.qp.Counters.Strays++
		return
	}
	if c.arrived(in); !c.settled {
		c.first()
	}
	c.a.take(in)
}

// first handles the first packet, which may show that the peer has the connection before anything else does.
func (c *rcConn) first() {
	if c.settled = true; c.Accepting() {
		c.Establish()
	} else if c.qp.Attr.State == verbs.RTR {
		c.qp.Owner.Notify(verbs.Event{Kind: verbs.Established})
	}
}

func (c *rcConn) Modified(from, to verbs.State) {
	switch attr := &c.qp.Attr; {
	case to == verbs.Reset:
		c.a.answerAll()
		c.Halt()
		c.Reset()
		c.renew()
	case to == verbs.Error:
		c.a.answerAll()
		c.Withdraw()
		c.Halt()
	case to == verbs.RTR:
		// Responses are numbered as requests are, and may have to go before the program has chosen a number. So both
		// sides start from zero, whatever the PSNs. The peer's buffer is unknown, and ours is as good a guess as any.
		datagram := attr.PathMTU + headroom
		c.connect(datagram, 0, 0, c.port.rails[0].Reliable.Window(datagram))
		c.a.open = true
	case to == verbs.RTS && from == verbs.RTR:
		c.a.Retime(attr)
	case to == verbs.SQD:
		c.a.rail.Reliable.Settle()
		c.a.Awaited = c.a.Sender.Next()
		c.qp.CheckDrained()
	case to == verbs.RTS:
		c.Ring()
	}
}

func (c *rcConn) Close() {
	c.Modified(verbs.Error, verbs.Reset)
	c.port.conns.Close(c)
}

func (c *rcConn) Terms(limit int) (mad.Block, int) {
	datagram := c.port.link.Limits().Datagram
	if limit != 0 {
		datagram = limit + headroom
	}
	return mad.Block{Datagram: datagram, Window: c.port.rails[c.Rail()].Reliable.Window(datagram)}, pathMTU(datagram)
}

func (c *rcConn) Agree(block mad.Block) {
	attr := &c.qp.Attr
	attr.PathMTU = pathMTU(block.Datagram)
	c.connect(block.Datagram, recovery.Seq(attr.RecvPSN), recovery.Seq(attr.SendPSN), block.Window)
}

func (c *rcConn) connect(datagram int, expected, first recovery.Seq, window int) {
	a, attr := &c.a, &c.qp.Attr
	c.follow()
	a.header.DestQP = uint32(attr.PeerQP)
	a.listen(datagram, expected)
	a.Start(first, window, attr, false)
}

func (c *rcConn) Open() {
	c.a.open = true
	c.Ring()
}

func (c *rcConn) Expected() uint32  { return c.a.Ack().Next() }
func (c *rcConn) Taken(next uint32) { c.a.Taken(next) }
func (c *rcConn) Halt()             { c.a.halt() }

func (c *rcConn) RoundTrip() time.Duration { return c.a.Sender.RoundTrip() }
