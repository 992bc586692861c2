//go:build linux && !verbena_portable

package shm

import (
	"bytes"
	"errors"
	"math"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/shm/internal/unixsock"
	"github.com/verbena-mpi/verbena/verbs"
)

// A dialler whose socket is closed without an answer takes the network. So that is how this side meets any trouble.

// A request is a dialler's, until it has had its answer. Its ID counts down from the top, and the network's count up.
type request struct {
	greeting
	id   uint64
	link *link
}

func isShared(id uint64) bool { return id > math.MaxInt64 }

// acceptsAtOnce keeps those who connect without end from holding the engine.
const acceptsAtOnce = 64

func (s *socket) acceptNext() {
	for range acceptsAtOnce {
		fd, err := s.fd.Accept()
		if err != nil {
			if !errors.Is(err, unixsock.ErrNothing) {
				s.close() // out of descriptors, it would stay readable for ever
			}
			return
		}
		if s.port.handshakes.Load() >= cm.MaxRequests {
			s.port.refused++
			fd.Close()
		} else if stranger := s.port.newSocket(fd, greeted); stranger != nil {
			stranger.readRequest()
		}
	}
}

func (s *socket) readRequest() {
	p := s.port
	message, file, err := s.fd.Receive(p.message[:])
	if errors.Is(err, unixsock.ErrNothing) {
		return
	}
	if file != unixsock.NoFile {
		defer unix.Close(file)
	}
	if err != nil || s.fd.HungUp() || len(p.requests) >= cm.MaxRequests {
		s.close()
		return
	}
	g, proven := p.decode(message)
	if !proven {
		p.refused++
		s.close()
		return
	}
	memory, err := mapSegment(file, int(g.Ring))
	if err != nil {
		s.close()
		return
	}
	p.serial++
	r := &request{greeting: g, id: ^p.serial, link: p.newLink(s, memory, listener)}
	s.request, p.requests[r.id] = r, r
	s.enter(offered)
	if !p.core.Offer(verbs.ConnRequest{
		ID: r.id, From: g.from, Service: g.Service, PrivateData: bytes.Clone(g.privateData),
		InitiatorDepth: int(g.InitiatorDepth), ResponderResources: int(g.ResponderResources),
		Rail: int(g.Rail), Priority: g.Priority,
	}) {
		r.reject(verbs.RejectNoListener, nil)
	}
}

// answer reports whether the dialler was still there.
func (r *request) answer(h hello, privateData []byte) bool {
	s := r.link.socket
	h.Nonce = r.Nonce
	return s.fd.Send(s.port.encode(h, r.from, privateData), unixsock.NoFile) == nil
}

func (r *request) reject(reason verbs.RejectReason, privateData []byte) {
	r.answer(hello{Reason: reason}, privateData)
	r.link.socket.close()
}

// take returns the request's link, and makes any later answer fail.
func (r *request) take() *link {
	r.link.socket.request = nil
	delete(r.link.port.requests, r.id)
	return r.link
}

// forget leaves the dialler waiting.
func (r *request) forget() { r.take().release() }

func (p *port) Reject(id uint64, privateData []byte) error {
	if !isShared(id) {
		return p.Transport.Reject(id, privateData)
	}
	r := p.requests[id]
	if r == nil {
		return cm.ErrRequestGone
	}
	r.reject(verbs.RejectConsumer, privateData)
	return nil
}

func (p *port) Unlisten(service uint16) {
	for _, r := range p.requests {
		if r.Service == service {
			r.reject(verbs.RejectNoListener, nil)
		}
	}
	p.Transport.Unlisten(service)
}
