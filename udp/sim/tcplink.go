package sim

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/udp/tcp"
)

type tcpLink struct {
	host   *Host
	addr   netip.AddrPort
	fds    []int
	closed bool

	backlog fifo.Queue[*conn]
	conns   []*conn // accepted or dialled, and not closed
	ready   []*conn // those of them that Poll returns
	tokens  []tcp.Token
}

// ListenTCP opens a TCP link at the given port, or at the next free one for port 0. A port that is in use fails the
// network.
//
// The link models what a program sees of TCP, not its packets. Bytes share the cables with datagrams, and arrive in
// pieces cut at random places; neither [Faults] nor the tap touch them. A connection without patience waits for ever.
func (h *Host) ListenTCP(port uint16) tcp.Link {
	l := &tcpLink{host: h, addr: h.bind(port, h.tcpPorts[port] != nil)}
	l.fds = []int{h.newFD(l)}
	h.tcpPorts[l.addr.Port()] = l
	return l
}

func (l *tcpLink) Addr() netip.AddrPort { return l.addr }
func (l *tcpLink) FDs() []int           { return l.fds }
func (l *tcpLink) readable() bool       { return l.backlog.Len() > 0 || len(l.ready) > 0 }

func (l *tcpLink) Poll() []tcp.Token {
	l.tokens = l.tokens[:0]
	if l.backlog.Len() > 0 {
		l.tokens = append(l.tokens, tcp.Listener)
	}
	for _, c := range l.ready {
		l.tokens = append(l.tokens, c.token)
	}
	return l.tokens
}

// setReady adds c to what Poll returns, or removes it.
func (l *tcpLink) setReady(c *conn, ready bool) {
	if !ready {
		l.ready = without(l.ready, c)
		return
	}
	l.ready = append(l.ready, c)
	l.host.notify(l.fds[0])
}

// enqueue leaves c for Accept.
func (l *tcpLink) enqueue(c *conn) {
	l.backlog.Push(c)
	l.host.notify(l.fds[0])
}

func (l *tcpLink) Accept(token tcp.Token) (tcp.Conn, error) {
	if err := l.admit(token); err != nil {
		return nil, fmt.Errorf("sim: accept on %v: %w", l.addr, err)
	}
	if l.backlog.Len() == 0 {
		return nil, tcp.ErrBusy
	}
	return l.adopt(l.backlog.Pop(), token), nil
}

func (l *tcpLink) Dial(to netip.AddrPort, token tcp.Token) (tcp.Conn, error) {
	remote := netip.AddrPortFrom(to.Addr().Unmap().WithZone(""), to.Port())
	err := l.admit(token)
	if err == nil && remote.Addr().BitLen() != l.addr.Addr().BitLen() {
		err = syscall.EAFNOSUPPORT
	}
	if err != nil {
		return nil, fmt.Errorf("sim: dial %v: %w", to, err)
	}
	c := l.host.newConnection(l.host.bind(0, false), remote)
	c.out.send(dialPiece, nil, 0)
	return l.adopt(c, token), nil
}

// admit returns why there can be no new connection with the given token, or nil.
func (l *tcpLink) admit(token tcp.Token) error {
	switch {
	case l.closed:
		return os.ErrClosed
	case token == tcp.Listener:
		return tcp.ErrToken
	}
	return nil
}

func (l *tcpLink) adopt(c *conn, token tcp.Token) *conn {
	c.link, c.token = l, token
	l.conns = append(l.conns, c)
	c.update()
	return c
}

func (l *tcpLink) Close() error {
	if l.closed {
		return os.ErrClosed
	}
	l.closed = true
	delete(l.host.tcpPorts, l.addr.Port())
	l.host.release(l)
	for l.backlog.Len() > 0 {
		l.backlog.Pop().abort()
	}
	for _, c := range slices.Clone(l.conns) {
		c.Close()
	}
	return nil
}
