package reach

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/verbena-mpi/verbena/internal/lobby"
	"github.com/verbena-mpi/verbena/mpi/settings"
)

// A handler is given the messages that prove the secret, and may return a reply.
type handler func(message) (reply message, ok bool)

// An endpoint is a socket that passes what arrives to a handler, until its context ends.
type endpoint interface {
	port() uint16
	// send does not wait, and may lose the message.
	send(to netip.AddrPort, m message)
}

// A station is the sockets and goroutines of one side.
type station struct {
	Config
	offer     Offer
	endpoints []endpoint // by door

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// open listens at the candidates. It passes over one that cannot be bound, such as an IPv6 address that is still tentative.
// Nothing is handled until all are open.
func (s *station) open(config Config, handle func(door int, m message) (message, bool)) error {
	s.Config, s.offer = config, Offer{Station: config.Station, Host: config.Host}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	opened := make(chan struct{})
	defer close(opened)
	var failures []error
	for _, c := range config.Candidates {
		door := len(s.endpoints)
		e, err := s.listen(c.Prefix.Addr(), func(m message) (message, bool) {
			<-opened
			return handle(door, m)
		})
		if err != nil {
			failures = append(failures, err)
			continue
		}
		s.endpoints, s.offer.Doors = append(s.endpoints, e), append(s.offer.Doors, Door{c, e.port()})
	}
	if len(s.endpoints) == 0 {
		s.cancel()
		return errors.Join(failures...)
	}
	return nil
}

// Close returns when every port is free again.
func (s *station) Close() {
	s.cancel()
	s.running.Wait()
}

func (s *station) listen(addr netip.Addr, handle handler) (endpoint, error) {
	return settings.Listen(addr, s.Ports, func(at netip.AddrPort) (endpoint, error) {
		if s.TCP {
			return s.listenTCP(at, handle)
		}
		return s.listenUDP(at, handle)
	})
}

// use calls f, closes the socket when f returns or the station closes, and returns once that is done.
func (s *station) use(socket io.Closer, f func()) {
	closeOnce := sync.OnceValue(socket.Close)
	defer context.AfterFunc(s.ctx, func() { _ = closeOnce() })()
	f()
	_ = closeOnce() // a probe has nothing to flush
}

// reply returns what to send back for a line, or nil.
func (s *station) reply(line []byte, from netip.AddrPort, handle handler) []byte {
	if m, ok := s.unseal(line); ok {
		m.from = from.Addr().Unmap()
		if reply, ok := handle(m); ok {
			return s.seal(reply)
		}
	}
	return nil
}

type udpEndpoint struct {
	*station
	conn *net.UDPConn
}

// knockBuffer has room for a knock from each of some thousand hosts, if the system grants it.
const knockBuffer = 4 << 20

func (s *station) listenUDP(at netip.AddrPort, handle handler) (endpoint, error) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(knockBuffer) // what is lost comes again
	s.running.Go(func() {
		s.use(conn, func() {
			for buf := make([]byte, maxMessage); s.ctx.Err() == nil; {
				n, from, _ := conn.ReadFromUDPAddrPort(buf)
				if reply := s.reply(buf[:max(n, 0)], from, handle); reply != nil {
					_, _ = conn.WriteToUDPAddrPort(reply, from)
				}
			}
		})
	})
	return udpEndpoint{s, conn}, nil
}

func (e udpEndpoint) port() uint16 { return e.conn.LocalAddr().(*net.UDPAddr).AddrPort().Port() }

func (e udpEndpoint) send(to netip.AddrPort, m message) {
	_, _ = e.conn.WriteToUDPAddrPort(e.seal(m), to)
}

// A tcpEndpoint makes a connection for each message and the replies that follow.
type tcpEndpoint struct {
	*station
	at     netip.AddrPort
	handle handler
}

const (
	// connectionLimit rids the station of a stranger that sends nothing, and of a dial that is never answered.
	connectionLimit = 3 * time.Second
	// acceptPause lets connections end when descriptors have run out.
	acceptPause = 10 * time.Millisecond
	// knocksAtOnce need not be all that there are, as a knock that is lost comes again.
	knocksAtOnce = 768
)

func (s *station) listenTCP(at netip.AddrPort, handle handler) (endpoint, error) {
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if err != nil {
		return nil, err
	}
	listener := lobby.Limit(socket, knocksAtOnce)
	e := tcpEndpoint{s, listener.Addr().(*net.TCPAddr).AddrPort(), handle}
	s.running.Go(func() {
		s.use(listener, func() {
			for s.ctx.Err() == nil {
				if conn, err := listener.Accept(); err == nil {
					s.running.Go(func() { e.converse(conn, nil) })
				} else if s.ctx.Err() == nil {
					time.Sleep(acceptPause)
				}
			}
		})
	})
	return e, nil
}

func (e tcpEndpoint) port() uint16 { return e.at.Port() }

func (e tcpEndpoint) send(to netip.AddrPort, m message) {
	e.running.Go(func() {
		dialer := net.Dialer{Timeout: connectionLimit, LocalAddr: &net.TCPAddr{IP: e.at.Addr().AsSlice()}}
		if conn, err := dialer.DialContext(e.ctx, "tcp", to.String()); err == nil {
			e.converse(conn, e.seal(m))
		}
	})
}

// converse sends the opening, if there is one, and handles lines until one needs no reply. Any error amounts to a lost message.
func (e tcpEndpoint) converse(conn net.Conn, opening []byte) {
	e.use(conn, func() {
		_ = conn.SetDeadline(time.Now().Add(connectionLimit))
		if opening != nil {
			_, _ = conn.Write(opening)
		}
		lines := bufio.NewReaderSize(conn, maxMessage)
		for {
			line, _ := lines.ReadSlice('\n')
			reply := e.reply(line, conn.RemoteAddr().(*net.TCPAddr).AddrPort(), e.handle)
			if reply == nil {
				return
			}
			_, _ = conn.Write(reply)
		}
	})
}
