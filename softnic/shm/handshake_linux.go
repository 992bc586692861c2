//go:build linux && !verbena_portable

package shm

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/shm/internal/unixsock"
	"github.com/verbena-mpi/verbena/verbs"
)

// A handshake is a queue pair's part in making a connection: the dialler sends a hello with the segment, the listener
// answers with a hello, and the dialler knocks.
type handshake struct {
	peer     netip.AddrPort
	dialled  bool
	nonce    uint64
	params   verbs.ConnParams
	peerData []byte
}

func (c *conn) checkFree() error { return c.qp.CheckFree(c.route != undecided) }

func (c *conn) Connect(to netip.AddrPort, params verbs.ConnParams) error {
	if err := c.checkFree(); err != nil {
		return err
	}
	params.PrivateData = bytes.Clone(params.PrivateData)
	c.handshake = handshake{peer: to, dialled: true, nonce: c.port.core.Rand().Uint64(), params: params}
	if c.qp.Type != verbs.RC || !c.dial() {
		return c.dialNetwork()
	}
	c.qp.Enter(verbs.Init, nil)
	return nil
}

// dial reports whether the peer is on this host, and has been sent a request.
func (c *conn) dial() bool {
	p := c.port
	fd, err := unixsock.Dial(socketName(c.peer, p.hub.Limits.Features))
	if err != nil {
		return false
	}
	s := p.newSocket(fd, dialling)
	if s == nil {
		return false
	}
	memory, file, err := newSegment(ringFor(p.config.Peers))
	if err != nil {
		s.close()
		return false
	}
	defer unix.Close(file)
	c.adopt(p.newLink(s, memory, dialler))
	h := c.terms(&c.params)
	h.Nonce, h.Service, h.Ring = c.nonce, c.params.Service, uint32(memory.data)
	return fd.Send(p.encode(h, c.peer, c.params.PrivateData), file) == nil
}

func (c *conn) dialNetwork() error {
	c.dropLink()
	err := c.Conn.Connect(c.peer, c.params)
	if err == nil {
		c.setRoute(wired)
	}
	return err
}

// onAnswer gets nil if the listener has hung up.
func (c *conn) onAnswer(message []byte) {
	switch g, proven := c.port.decode(message); {
	case !proven || g.Nonce != c.nonce || g.from != c.peer:
		if err := c.dialNetwork(); err != nil {
			c.qp.Enter(verbs.Error, err)
		}
	case g.Reason != 0:
		c.link.socket.close()
		c.link.fail(&verbs.RejectError{From: c.peer, Reason: g.Reason, PrivateData: g.privateData})
	default:
		c.agree(&g)
		c.link.socket.knock()
		c.establish()
	}
}

func (c *conn) Accept(id uint64, params verbs.ConnParams) error {
	if !isShared(id) {
		return c.acceptNetwork(id, params)
	}
	r := c.port.requests[id]
	switch {
	case r == nil:
		return cm.ErrRequestGone
	case c.qp.Type != verbs.RC:
		return fmt.Errorf("%w: the request is for RC, and the queue pair is %v", verbs.ErrInvalid, c.qp.Type)
	case !c.dialled || r.from != c.peer || r.Nonce == c.nonce || c.qp.Attr.State == verbs.Error:
		if err := c.checkFree(); err != nil {
			return err
		}
	case !c.isDialling() || r.Nonce < c.nonce:
		// Both sides have dialled. Each ranks the two requests alike, one on the network above all, and only the greater
		// is answered. Its dialler closes the other.
		r.forget()
		return nil
	}
	if !r.answer(c.terms(&params), params.PrivateData) {
		r.link.socket.close()
		return cm.ErrRequestGone
	}
	c.dropLink()
	c.handshake = handshake{peer: r.from, params: params}
	c.adopt(r.take())
	c.link.socket.enter(accepting)
	c.agree(&r.greeting)
	return nil
}

func (c *conn) acceptNetwork(id uint64, params verbs.ConnParams) error {
	if c.route == shared && !c.isDialling() {
		return c.checkFree()
	}
	err := c.Conn.Accept(id, params)
	if err == nil {
		c.dropLink()
		c.setRoute(wired)
	}
	return err
}

func (c *conn) isDialling() bool { return c.link != nil && c.link.socket.phase == dialling }

func (c *conn) terms(params *verbs.ConnParams) hello {
	return hello{
		QP: c.qp.Num, PathMTU: uint32(cmp.Or(params.PathMTU, c.port.hub.Limits.MTU)), RNRRetry: params.RNRRetry,
		Priority: c.qp.Priority, Rail: uint8(params.Rail),
		InitiatorDepth: uint32(params.InitiatorDepth), ResponderResources: uint32(params.ResponderResources),
	}
}

// agree makes the queue pair ready. Its sends wait until it is established.
func (c *conn) agree(g *greeting) {
	attr, own := &c.qp.Attr, c.terms(&c.params)
	attr.Peer, attr.PeerQP, attr.PathMTU = g.from, g.QP, int(min(own.PathMTU, g.PathMTU))
	attr.InitiatorDepth = int(min(own.InitiatorDepth, g.ResponderResources))
	attr.ResponderResources = int(min(own.ResponderResources, g.InitiatorDepth))
	attr.RNRDelay, attr.RNRRetry = c.params.RNRDelay, g.RNRRetry
	attr.AckTimeout, attr.RetryCount = c.params.AckTimeout, c.params.RetryCount
	c.peerData, c.link.rnrRetry = g.privateData, own.RNRRetry
	c.qp.Enter(verbs.RTS, nil)
}

func (c *conn) establish() {
	c.link.socket.enter(established)
	c.link.open()
	c.qp.Owner.Notify(verbs.Event{Kind: verbs.Established, PrivateData: c.peerData})
	c.params.PrivateData, c.peerData = nil, nil
}
