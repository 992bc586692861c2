package cache

import (
	"cmp"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

// A pool decides which of a server's clients have a connection.
type pool struct {
	server  *Server
	members []*member
	waiting []verbs.ConnRequest // for large values, oldest first
}

// A member is a client's connection. It keeps alive at most one value that is lent, and one that is being read.
type member struct {
	*channel
	used     time.Duration
	requests int  // in this tick
	swept    bool // it has been here for all of this tick
	draining bool
}

func (p *pool) hasRoom() bool { return len(p.members) < p.server.config.Connections }

// request handles a dial. Only one for a large value may displace a member, as datagrams serve the others well enough.
func (p *pool) request(r verbs.ConnRequest, needed bool) {
	if !p.hasRoom() && !needed || len(p.waiting) >= cm.Backlog {
		_ = p.server.engine.Reject(r, []byte("no connection is free")) // a request that has just come can be answered
		return
	}
	p.waiting = append(p.waiting, r)
	p.Run()
}

// Run admits those who wait while there is room. For each of the rest, it drains the member that has been idle longest.
func (p *pool) Run() {
	for len(p.waiting) > 0 && p.hasRoom() {
		p.admit(p.waiting[0])
		p.waiting = p.waiting[1:]
	}
	if len(p.waiting) == 0 {
		return
	}
	staying := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return m.draining })
	slices.SortStableFunc(staying, func(a, b *member) int { return cmp.Compare(a.used, b.used) })
	for _, m := range staying[:max(0, min(len(staying), len(p.waiting)-(len(p.members)-len(staying))))] {
		m.drain()
	}
}

func (p *pool) admit(r verbs.ConnRequest) {
	s, e := p.server, p.server.engine
	m := &member{used: e.Now()}
	var err error
	m.channel, err = s.newConnection(func(request *message, _ verbs.AH) { p.serve(m, request) }, func() {
		p.members = slices.DeleteFunc(p.members, func(other *member) bool { return other == m })
		s.counters.Demotions++
		e.Defer(p)
	})
	if err != nil {
		_ = e.Reject(r, []byte(err.Error())) // it fails only if the dialler has gone
		return
	}
	p.members = append(p.members, m)
	s.counters.Promotions++
	m.check(e.Accept(m.qp, r, verbs.ConnParams{}))
}

func (p *pool) serve(m *member, request *message) {
	s := p.server
	client := s.session(request.session)
	if client == nil || !request.kind.isRequest() {
		m.hangUp()
		return
	}
	m.reclaim() // the client has finished its last call
	m.used = s.engine.Now()
	m.requests++
	s.counters.ByConnection++
	if reply, ok := s.execute(client, request); ok {
		m.send(reply, verbs.AH{})
	}
}

// sweep demotes the members that are no longer busy. One that is silent has nothing to drain, or has died.
func (p *pool) sweep() {
	for _, m := range slices.Clone(p.members) {
		switch silent := m.silent(); {
		case !m.swept:
		case silent:
			m.hangUp()
		case m.requests < p.server.config.Busy/2:
			m.drain()
		}
		m.requests, m.swept = 0, true
	}
}

func (m *member) drain() {
	if !m.draining {
		m.draining = true
		m.send(message{kind: drain}, verbs.AH{})
	}
}

func (p *pool) close() {
	p.waiting = nil
	for _, m := range slices.Clone(p.members) {
		m.hangUp()
	}
}
