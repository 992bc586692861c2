// Package roce is the NIC's RoCEv2 transport: reliable connected queue pairs in UDP datagrams, set up by the standard
// connection manager. It does no I/O but through its link, and reads no clock.
//
//	link, err := udp.Listen(addr)
//	...
//	device, err := softnic.Open(roce.New(link, roce.Config{Key: key}), host.System{})
package roce

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/softnic/internal/slots"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

// New returns a transport for softnic.Open. It owns the link.
func New(link udp.Link, config Config) transport.Transport {
	return &port{link: link, addr: link.Addr(), config: config.withDefaults()}
}

// A port is the transport on one link: it hands packets to their connections, and lets those take turns at sending.
type port struct {
	link     udp.Link
	addr     netip.AddrPort
	config   Config
	core     transport.Core
	counters verbs.Counters

	conns  slots.Table[*conn]
	cm     manager
	budget *recovery.Budget

	fetched []udp.Run // belongs to the goroutine that drives the device
	inbound wire.Flow

	out       outbox
	ready     fifo.Queue[*conn]
	unsettled *conn // whose bookkeeping has been put off
	blocked   int   // connections with requests that they cannot send yet
}

func (p *port) Start(core transport.Core) error {
	limits := p.link.Limits()
	if limits.Datagram < minDatagram {
		return fmt.Errorf("roce: the link carries datagrams of %d bytes, and RoCE needs %d", limits.Datagram, minDatagram)
	}
	if p.config.Patience < 0 {
		return fmt.Errorf("%w: the patience is negative: %v", verbs.ErrInvalid, p.config.Patience)
	}
	p.core = core
	p.conns = slots.New[*conn](core.Rand(), 24)
	p.budget = recovery.NewBudget(limits)
	p.cm = newManager(p)
	p.out = newOutbox(p)
	return nil
}

func (p *port) Addr() netip.AddrPort     { return p.addr }
func (p *port) FD() int                  { return p.link.FD() }
func (p *port) Counters() verbs.Counters { return p.counters }
func (p *port) Close() error             { return p.link.Close() }

func (p *port) CanListen() error {
	if len(p.config.Key) == 0 && !p.addr.Addr().IsLoopback() {
		return fmt.Errorf("%w: listening on %v, beyond loopback, needs a key", verbs.ErrInvalid, p.addr)
	}
	return nil
}

func (p *port) Fetch() bool {
	p.fetched = p.link.Receive()
	return len(p.fetched) > 0
}

func (p *port) Deliver(now time.Duration) bool {
	for i := range p.fetched {
		p.receive(now, &p.fetched[i])
	}
	return p.ready.Len() > 0 || !p.out.empty()
}

func (p *port) receive(now time.Duration, run *udp.Run) {
	if run.Addr != p.inbound.From {
		p.inbound.Reset(&run.Addr, &p.addr)
	}
	p.counters.BytesReceived += uint64(len(run.Data))
	var packet wire.Packet
	for id, rest := 0, run.Data; len(rest) > 0; id++ {
		datagram := rest[:min(run.Segment, len(rest))]
		rest = rest[len(datagram):]
		p.counters.PacketsReceived++
		switch {
		case !p.inbound.Verify(datagram, id):
			p.counters.BadCRC++
		case !packet.Decode(datagram):
			p.counters.Malformed++
		case packet.Opcode == wire.UDSendOnly:
			p.cm.receive(run.Addr, &packet)
		default:
			if c := p.find(packet.DestQP, &run.Addr); c != nil {
				c.receive(now, &packet, datagram)
			} else {
				p.counters.Strays++
			}
		}
		p.core.Dispatch()
	}
}

// find returns the connection with the number, if the sender is its peer.
func (p *port) find(qpn uint32, from *netip.AddrPort) *conn {
	if c := p.conns.Find(qpn); c != nil && (*c).peer == *from {
		return *c
	}
	return nil
}

// Transmit fills and sends the outbox at most twice, so that a message of 64 KiB leaves in one call, and a long one
// lets the engine poll.
func (p *port) Transmit() transport.Backlog {
	for range 2 {
		if p.ready.Len() == 0 && p.out.empty() || p.out.stalled && !p.out.flush() {
			break
		}
		for p.ready.Len() > 0 && !p.out.full() {
			c := p.ready.Pop()
			c.queued = false
			c.transmit()
		}
		if !p.out.flush() {
			break
		}
	}
	p.settle()
	switch {
	case p.ready.Len() > 0 && !p.out.stalled:
		return transport.More
	case p.blocked > 0 || p.out.stalled:
		return transport.Blocked
	}
	return transport.Drained
}
