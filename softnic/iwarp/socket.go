package iwarp

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"syscall"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/udp/tcp"
	"github.com/verbena-mpi/verbena/verbs"
)

// A phase is what a socket is waiting for.
type phase uint8

const (
	greeting  phase = iota // the dialler's request
	doubted                // a second request, after one whose proof was wrong
	offered                // the program's answer to that
	dialling               // the listener's reply
	streaming              // FPDUs
	closing                // the end of the peer's stream, after that of ours
	closed
)

// A socket is a TCP connection. It may outlive its queue pair, to deliver what that had sent.
type socket struct {
	port  *tcpPort
	conn  tcp.Conn
	peer  netip.AddrPort // where the other device listens, once that is known
	seen  mad.Route      // the connection as the listener sees it, if this is a dialler and a NAT lies between
	token tcp.Token
	turn  transport.Turn
	timer *timer.Timer // ends the phase, or nudges the peer of an established connection

	phase     phase
	stranger  *list.Element // its place among the port's
	shut, eof bool          // our stream has ended, and the peer's
	broken    bool          // a write has failed, so its requests must not complete
	owner     *tcpConn
	request   *request

	unread, unsent []byte
	kept           []byte // what unsent was when a write fell short
}

func (p *tcpPort) newSocket(conn tcp.Conn, token tcp.Token, phase phase, patience time.Duration) *socket {
	s := &socket{port: p, conn: conn, token: token}
	s.turn.Sender, s.timer, p.sockets[token] = s, p.core.NewTimer(verbs.JobFunc(s.onTimeout)), s
	_ = conn.SetPatience(p.config.Patience) // where the system lacks it, its own applies
	s.enter(phase, patience)
	return s
}

func (s *socket) enter(phase phase, patience time.Duration) {
	if s.phase = phase; phase == streaming || phase == closed {
		s.timer.Stop()
	} else {
		s.wait(patience)
	}
}

func (s *socket) wait(patience time.Duration) {
	s.timer.Set(timer.After(s.port.core.Now(), patience))
}

func (s *socket) onTimeout() {
	switch s.phase {
	case streaming:
		if s.owner.established {
			s.owner.nudge()
		} else {
			s.giveUp()
		}
	case offered:
		s.reject(verbs.RejectConsumer, []byte("the listener gave no answer"))
	case dialling:
		s.giveUp()
	default:
		s.close()
	}
}

func (s *socket) giveUp() {
	s.lost(transport.Silence(s.conn.Remote(), s.port.config.Patience))
}

func (s *socket) ring() { s.port.Ring(&s.turn) }

// onReady reads once, and acts on the frames that are whole.
func (s *socket) onReady() {
	p := s.port
	if len(s.unsent) > 0 {
		s.ring()
	}
	kept := copy(p.in, s.unread)
	n, err := s.conn.Read(p.in[kept:])
	p.counters.BytesReceived += uint64(n)
	if n > 0 {
		data := p.in[:kept+n]
		for used := s.consume(data); used > 0; used = s.consume(data) {
			data = data[used:]
			p.hub.Dispatch()
		}
		s.unread = p.spares.keep(s.unread, data)
	}
	if err != nil && !errors.Is(err, tcp.ErrBusy) && s.phase != closed {
		s.onEnd(err)
	}
}

// consume acts on the frame at the start of data, and returns its length. That is zero if it is not whole.
func (s *socket) consume(data []byte) int {
	switch {
	case len(data) == 0:
		return 0
	case s.phase == streaming:
		return s.owner.onFrame(data)
	case s.phase == greeting || s.phase == doubted:
		return s.onRequest(data)
	case s.phase == dialling:
		return s.owner.onReply(data)
	case s.phase == offered:
		s.port.counters.Malformed++ // a dialler must wait for the reply
		s.close()
	}
	return len(data)
}

// onEnd handles the end of the peer's stream, or the failure of the connection.
func (s *socket) onEnd(err error) {
	switch s.eof = errors.Is(err, io.EOF); {
	case s.phase == streaming:
		s.owner.onEnd(err)
	case s.phase == dialling && errors.Is(err, syscall.ECONNREFUSED):
		s.lost(&verbs.RejectError{From: s.conn.Remote(), Reason: verbs.RejectNoListener})
	case s.phase == dialling:
		s.lost(lossOf(s.conn.Remote(), err))
	case s.phase != closing || !s.eof || s.shut:
		s.close()
	}
}

// lossOf describes the end of a connection that the peer did not announce.
func lossOf(peer netip.AddrPort, err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("%w from %v, as the connection is lost: %w", verbs.RetryExceeded, peer, err)
}

// lost closes the socket and fails its queue pair.
func (s *socket) lost(cause error) {
	c := s.owner
	s.close()
	c.fail(cause)
}

// Transmit takes the socket's turn.
func (s *socket) Transmit() {
	switch {
	case s.phase == closed || s.broken || len(s.unsent) > 0 && !s.write(s.unsent):
	case s.phase == streaming:
		s.owner.transmit()
	case s.phase == closing && !s.shut:
		if s.shut = true; s.conn.CloseWrite() != nil || s.eof {
			s.close()
		}
	}
	s.port.SetBlocked(&s.turn, s.phase != closed && len(s.unsent) > 0)
}

// write reports whether all of data has gone. The rest goes when the link says that there is room.
func (s *socket) write(data []byte) bool {
	n, err := s.conn.Write(data)
	s.port.counters.BytesSent += uint64(n)
	if err != nil && !errors.Is(err, tcp.ErrBusy) {
		// The socket is ready from now on. What the peer sent before must be read first, and may say why it left.
		s.port.counters.SendErrors++
		s.unsent, s.broken = nil, true
		return false
	}
	if len(s.unsent) > 0 && n < len(data) {
		s.unsent = s.unsent[n:]
	} else {
		s.kept = s.port.spares.keep(s.kept, data[n:])
		s.unsent = s.kept
	}
	return n == len(data)
}

// linger ends our stream after what is unsent, and closes when the peer has ended its own. To close at once would reset
// the connection if anything came, and could lose what was sent.
func (s *socket) linger() {
	s.forgetRequest()
	s.enter(closing, s.port.config.Patience)
	s.ring()
}

func (s *socket) forgetRequest() {
	if s.request != nil {
		delete(s.port.requests, s.request.id)
		s.request = nil
	}
}

// adopt gives the socket to a queue pair.
func (s *socket) adopt(c *tcpConn) {
	s.owner, c.socket, s.turn.Priority = c, s, c.qp.Priority
	if dscp := s.port.marks.Of(c.qp.Priority); dscp != 0 {
		_ = s.conn.SetDSCP(dscp) // unmarked, it still works
	}
	s.befriend()
}

func (s *socket) befriend() {
	if s.forgetRequest(); s.stranger != nil {
		s.port.strangers.Remove(s.stranger)
		s.stranger = nil
	}
}

func (s *socket) close() {
	p := s.port
	s.befriend()
	s.enter(closed, 0)
	_ = s.conn.Close() // there is nothing to do about an error
	delete(p.sockets, s.token)
	p.SetBlocked(&s.turn, false)
	if c := s.owner; c != nil {
		s.owner, c.socket = nil, nil
		c.checkDisconnected()
	}
}
