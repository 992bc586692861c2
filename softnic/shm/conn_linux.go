//go:build linux && !verbena_portable

package shm

import (
	"fmt"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/verbs"
)

// A conn routes a queue pair. The network's half gives it its number, and lies idle while it has a link.
type conn struct {
	transport.Conn
	port  *port
	qp    *queue.Pair
	route route
	link  *link // nil unless the route is shared
	handshake
	saidDisconnected bool
}

type route uint8

const (
	undecided route = iota
	wired
	shared
)

func (c *conn) setRoute(r route) {
	if c.route == wired {
		c.port.wired.Add(-1)
	}
	if c.route, c.qp.Local = r, r == shared; r == wired {
		c.port.wired.Add(1)
	}
}

func (c *conn) adopt(l *link) {
	c.link, l.qp, l.peerAddr, l.socket.conn = l, c.qp, c.peer, c
	l.turn.Priority = c.qp.Priority
	c.setRoute(shared)
}

// dropLink leaves the peer of an established connection to find out when it next sends, as on the network.
func (c *conn) dropLink() {
	if l := c.link; l != nil {
		l.hangUp(destroyed)
		l.release()
		c.link, c.saidDisconnected = nil, false
		c.setRoute(undecided)
	}
}

func (c *conn) Ring() {
	if c.link == nil {
		c.Conn.Ring()
	} else {
		c.link.sendAtOnce()
		c.link.ring()
	}
}

func (c *conn) CanModify(to verbs.State) error {
	if c.isDialling() && to == verbs.RTR {
		return fmt.Errorf("%w: queue pair %d is dialling", verbs.ErrBusy, c.qp.Num)
	}
	return c.Conn.CanModify(to)
}

func (c *conn) Modified(from, to verbs.State) {
	switch l := c.link; {
	case to == verbs.Reset:
		c.Conn.Modified(from, to)
		if c.dropLink(); c.qp.Type.Connected() {
			c.setRoute(undecided)
		}
		c.handshake = handshake{}
	case l == nil:
		if c.Conn.Modified(from, to); to == verbs.RTR {
			c.setRoute(wired)
		}
	case to == verbs.Error:
		l.collectLast()
		if l.halt(); l.socket.phase != established {
			l.socket.close()
		}
	case to == verbs.SQD:
		c.qp.CheckDrained()
		l.ring()
	default:
		l.ring()
	}
}

func (c *conn) Disconnect() {
	if c.link == nil {
		c.Conn.Disconnect()
		return
	}
	c.link.hangUp(disconnected)
	if !c.saidDisconnected {
		c.saidDisconnected = true
		c.qp.Owner.Notify(verbs.Event{Kind: verbs.Disconnected})
	}
}

// onHangUp ends the connection as the peer meant to, once all that it sent has taken effect.
func (c *conn) onHangUp() {
	l := c.link
	if l.socket.phase != established {
		l.socket.close()
		l.fail(fmt.Errorf("%w: the dialler has gone", verbs.ErrDisconnected))
		return
	}
	if l.drain(); c.link != l { // a handler has let go of it
		return
	}
	switch l.peer.ending.Load() {
	case disconnected:
		l.fail(nil)
		c.Disconnect()
	case destroyed:
		l.socket.close()
		l.ring()
	default:
		l.socket.close()
		l.giveUp(l.departure())
	}
}

func (c *conn) Close() {
	c.dropLink()
	c.setRoute(undecided)
	c.Conn.Close()
}

func (c *conn) RoundTrip() time.Duration { return transport.RoundTrip(c.Conn) }
