//go:build linux && !verbena_portable

package shm

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync/atomic"

	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/timer"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/softnic/shm/internal/unixsock"
	"github.com/verbena-mpi/verbena/verbs"
)

// Available says whether this build has shared memory.
const Available = true

// Wrap returns a transport for softnic.Open. It owns the network's, and has its address and limits.
func Wrap(network transport.Transport, config Config) transport.Transport {
	return &port{Transport: network, config: config, gate: cm.Gate{Key: config.Key, PeerKey: config.PeerKey}}
}

// A port is the two transports as one. What it does not define is the network's.
type port struct {
	transport.Transport
	config Config
	gate   cm.Gate
	core   transport.Core
	hub    *queue.Hub

	poller   *unixsock.Poller
	fds      []int // the poller's, and then the network's
	sockets  map[unixsock.Socket]*socket
	requests map[uint64]*request // that have had no answer
	serial   uint64
	ticker   *timer.Timer
	refused  uint64
	message  [maxHello]byte

	// Fetch reads these from outside the engine.
	wired      atomic.Int32 // queue pairs and lookups that use the network
	handshakes atomic.Int32 // sockets that expect a message soon
	sleepers   atomic.Int32
	sweepDue   atomic.Bool

	polling
	mapped   map[*link]struct{}
	released []*link // whose memory a Fetch may still be reading
	targets  targets
	turns    transport.Turns
}

func (p *port) Start(core transport.Core, hub *queue.Hub) (verbs.Limits, error) {
	limits, err := p.Transport.Start(core, hub)
	if err != nil {
		return limits, err
	}
	if p.config.Patience, err = transport.Patience(p.config.Patience); err != nil {
		return limits, err
	}
	if p.config.Peers < 0 || p.config.Method >= numMethods {
		return limits, fmt.Errorf("%w: the number of peers is negative, or the method is unknown", verbs.ErrInvalid)
	}
	poller, err := unixsock.NewPoller()
	if err != nil {
		return limits, fmt.Errorf("shm: %w", err)
	}
	p.core, p.hub, p.poller, p.ticker = core, hub, poller, core.NewTimer(verbs.JobFunc(p.tick))
	p.sockets, p.requests, p.mapped = map[unixsock.Socket]*socket{}, map[uint64]*request{}, map[*link]struct{}{}
	// Without a listener, diallers take the network.
	if fd, err := unixsock.Listen(socketName(p.Addr(), limits.Features)); err == nil {
		p.newSocket(fd, listening)
	}
	return limits, nil
}

// socketName has the features to tell the wires apart, as UDP and TCP may use one port number.
func socketName(addr netip.AddrPort, features verbs.Features) string {
	return fmt.Sprintf("verbena/%d/%x/%v", os.Geteuid(), uint32(features), addr)
}

func (p *port) NewConn(qp *queue.Pair, number verbs.QPN) (transport.Conn, error) {
	network, err := p.Transport.NewConn(qp, number)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: network, port: p, qp: qp}
	if !qp.Type.Connected() {
		c.setRoute(wired)
	}
	return c, nil
}

func (p *port) Lookup(to netip.AddrPort, service uint16, privateData []byte, done func(verbs.AH, []byte, error)) (cancel func()) {
	p.wired.Add(1)
	stop := p.Transport.Lookup(to, service, privateData, done)
	return func() {
		p.wired.Add(-1)
		stop()
	}
}

func (p *port) Transmit() transport.Backlog {
	for range p.turns.Waiting() {
		p.turns.Serve()
	}
	return max(p.turns.Backlog(), p.Transport.Transmit())
}

func (p *port) Counters() verbs.Counters {
	counters := p.Transport.Counters()
	counters.Refused += p.refused
	return counters
}

// ticks divide the patience. Counting them leaves out time in which this process was stopped.
const ticks = 8

func (p *port) startTicking() { p.ticker.Advance(p.core.Now() + p.config.Patience/ticks) }

// tick gives up on peers that stay silent.
func (p *port) tick() {
	p.tidy()
	for _, l := range p.links {
		l.tick()
	}
	for _, s := range p.sockets {
		s.tick()
	}
	if len(p.mapped) > 0 || len(p.sockets) > 1 {
		p.startTicking()
	}
}

func (p *port) Close() error {
	if p.poller == nil {
		return p.Transport.Close()
	}
	for _, l := range p.links {
		l.halt()
	}
	for _, s := range p.sockets {
		s.close()
	}
	for l := range p.mapped {
		l.unmap()
	}
	return errors.Join(p.poller.Close(), p.Transport.Close())
}
