package cache

import (
	"cmp"
	"container/list"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/verbena-mpi/verbena/verbs"
)

// Config describes a server. A zero field takes its default.
type Config struct {
	// Memory bounds the bytes of the items, with their bookkeeping. The default is 64 MiB.
	Memory int
	// Connections bounds the clients that have one. The default is 64.
	Connections int
	// Busy is how many requests in a second earn a client a connection. Under half as many lose it. The default is 100.
	Busy int
	// Clients bounds those that the server remembers. The default is 1,048,576.
	Clients int
}

// Counters say what a server holds at one moment, and what it has done.
type Counters struct {
	Items, Bytes, Clients, Connections int

	ByDatagram, ByConnection int // requests
	Repeats                  int // those of them that had come before, or that a later one had overtaken
	Evictions                int
	Promotions, Demotions    int // connections made and ended
}

// A Server serves from the device's own goroutine until it is closed.
type Server struct {
	port
	config   Config
	listener io.Closer
	timer    verbs.Timer
	store    store
	counters Counters
	pool     pool

	// A session moves to the first map when it is used. Each sessionLife, that takes the place of the second.
	sessions, idleSessions map[uint64]*session
	ticks                  int
}

// A session is all that a client without a connection costs.
type session struct {
	addr           netip.AddrPort
	seq            uint64 // of its latest call
	tick, requests int    // the datagrams in that tick
	outcome        kind   // of that call
}

// Listen starts a server on a device, which it does not own. It serves the clients that the device admits.
func Listen(device verbs.Device, config Config) (_ *Server, err error) {
	if min(config.Memory, config.Connections, config.Busy, config.Clients) < 0 {
		return nil, fmt.Errorf("%w: a limit is negative in %+v", ErrInvalid, config)
	}
	config.Connections, config.Busy = cmp.Or(config.Connections, 64), cmp.Or(config.Busy, 100)
	config.Clients = cmp.Or(config.Clients, 1<<20)
	s := &Server{
		config: config, sessions: map[uint64]*session{},
		store: store{limit: cmp.Or(config.Memory, 64<<20), items: map[string]*list.Element{}},
	}
	s.pool.server = s
	const depth = 512 // more than a device takes from its link at once
	if err := s.open(device, depth, s.onDatagram); err != nil {
		return nil, err
	}
	if s.listener, err = device.Listen(service, s.onDial); err != nil {
		return nil, errors.Join(err, s.close(func() {}))
	}
	defer device.Enter().Leave()
	s.timer = s.engine.NewTimer(verbs.JobFunc(s.onTick))
	s.timer.Reset(tick)
	return s, nil
}

// Close stops serving, and tells the clients that have a connection.
func (s *Server) Close() error {
	return errors.Join(s.listener.Close(), s.close(func() {
		s.timer.Stop()
		s.pool.close()
	}))
}

// Counters returns the figures so far.
func (s *Server) Counters() Counters {
	defer s.device.Enter().Leave()
	counters := s.counters
	counters.Items, counters.Bytes, counters.Evictions = len(s.store.items), s.store.used, s.store.evictions
	counters.Clients, counters.Connections = s.clients(), len(s.pool.members)
	return counters
}

func (s *Server) onTick() {
	if s.ticks++; s.ticks%int(sessionLife/tick) == 0 {
		s.sessions, s.idleSessions = map[uint64]*session{}, s.sessions
	}
	s.pool.sweep()
	s.timer.Reset(tick)
}

func (s *Server) clients() int { return len(s.sessions) + len(s.idleSessions) }

func (s *Server) session(name uint64) *session {
	found := s.sessions[name]
	if found == nil {
		if found = s.idleSessions[name]; found != nil {
			s.sessions[name] = found
			delete(s.idleSessions, name)
		}
	}
	return found
}

// onDial handles a lookup or a request to connect. The device has checked the dialler's secret, and this is the only way to a
// session. An answer fails only if the dialler has gone.
func (s *Server) onDial(e verbs.Engine, r verbs.ConnRequest) {
	m, ok := parse(r.PrivateData)
	client := s.session(m.session)
	switch {
	case ok && r.Type == verbs.RC && client != nil && (m.kind == accept || m.kind == demand):
		s.pool.request(r, m.kind == demand)
	case !ok || r.Type != verbs.UD || m.kind != hello:
		_ = e.Reject(r, []byte("no such session"))
	case client == nil && s.clients() >= s.config.Clients:
		_ = e.Reject(r, fmt.Appendf(nil, "the server has its limit of %d clients", s.config.Clients))
	default:
		if client == nil {
			client = &session{seq: m.seq, outcome: notFound}
			s.sessions[m.session] = client
		}
		client.addr = r.From
		_ = e.Accept(s.ud.QP, r, verbs.ConnParams{})
	}
}

// onDatagram gives a stranger no answer.
func (s *Server) onDatagram(m *message, from verbs.AH) {
	client := s.session(m.session)
	if client == nil || client.addr != from.Addr || !m.kind.isRequest() {
		return
	}
	s.counters.ByDatagram++
	reply, ok := s.execute(client, m)
	if !ok {
		return
	}
	if reply.len() > maxDatagram {
		reply.kind, reply.value = needsConnection, nil
	}
	if client.tick != s.ticks {
		client.tick, client.requests = s.ticks, 0
	}
	if client.requests++; client.requests >= s.config.Busy && s.pool.hasRoom() {
		reply.invited, client.requests = true, 0
	}
	s.datagrams.send(reply, from)
}

// execute carries out a request and returns the reply, unless the client has gone on to a later call. A repeated write gets
// its first outcome, since to do it again could undo what another client has written meanwhile.
func (s *Server) execute(client *session, m *message) (reply message, ok bool) {
	reply = message{kind: client.outcome, session: m.session, seq: m.seq}
	if m.seq <= client.seq {
		if s.counters.Repeats++; m.seq < client.seq || m.kind != get {
			return reply, m.seq == client.seq
		}
	}
	switch now := s.engine.Now(); m.kind {
	case get:
		reply.value, reply.kind = s.store.get(m.key, now)
	case set:
		reply.kind = s.store.set(m.key, m.value, now, m.ttl)
	case remove:
		reply.kind = s.store.remove(m.key, now)
	}
	client.seq, client.outcome = m.seq, reply.kind
	return reply, true
}
