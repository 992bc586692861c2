package iwarp

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/iwarp/dgram"
	"github.com/verbena-mpi/verbena/iwarp/rdmap"
	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/internal/datagram"
	"github.com/verbena-mpi/verbena/softnic/internal/pmtu"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/rail"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

// UDPConfig describes the datagram transport. The zero value suits a link on loopback.
type UDPConfig struct {
	// Key is the secret that peers must prove they know, to connect or to look a queue pair up. It never goes on the wire.
	// Without one, the device listens only on loopback.
	Key []byte
	// PeerKey, if set, returns the key that takes Key's place with the device at an address, or nil. It runs inside the engine.
	PeerKey func(netip.AddrPort) []byte
	// RefuseNAT admits no peer whose addresses or ports are rewritten on the way. Otherwise whatever this device dials can
	// pass the request on to a third device, as a NAT would.
	RefuseNAT bool
	// Patience is how long a connection waits for an answer before it fails. Zero means 40 s.
	Patience time.Duration
	// Timeout, if set, switches the tail probe off: a silence is broken only after so long. A queue pair's AckTimeout wins.
	Timeout time.Duration
	// NewController makes each peer's congestion controller. Nil means [recovery.NewController].
	NewController func() recovery.Controller
	// DSCP replaces the code points that mark the priorities' packets: [verbs.LowDSCP], 0 and [verbs.HighDSCP].
	DSCP map[verbs.Priority]uint8
}

// headroom is what a packet has besides its payload, at most.
const headroom = dgram.Overhead + rdmap.UntaggedLen

// NewUDP returns the datagram transport, for softnic.Open. It owns the link.
func NewUDP(link udp.Link, config UDPConfig) transport.Transport {
	return &udpPort{link: link, config: config}
}

// A udpPort hands packets to their queue pairs, and lets those take turns at sending.
type udpPort struct {
	link     udp.Link
	config   UDPConfig
	core     transport.Core
	hub      *queue.Hub
	counters verbs.Counters

	conns  transport.Numbers[endpoint]
	groups datagram.Groups[*udConn]
	*cm.Manager

	fetched []udp.Run // belongs to the goroutine that drives the device
	in      arrival
	rail.Set
	rails []rail.Rail
	marks transport.Marks
}

// An arrival is the packet that is being handled.
type arrival struct {
	dgram.Header
	now          time.Duration
	run          *udp.Run
	packet, body []byte
}

// An endpoint is the transport's half of a queue pair of any type.
type endpoint interface {
	transport.Conn
	receive(in *arrival)
}

func (p *udpPort) Start(core transport.Core, hub *queue.Hub) (verbs.Limits, error) {
	limits, config := p.link.Limits(), &p.config
	if limits.Datagram < transport.MinPathMTU+headroom {
		return verbs.Limits{}, fmt.Errorf("iwarp: the link carries datagrams of %d bytes, and needs %d", limits.Datagram, transport.MinPathMTU+headroom)
	}
	var err error
	if config.Patience, err = transport.Patience(config.Patience); err != nil {
		return verbs.Limits{}, err
	}
	marks, err := transport.NewMarks(config.DSCP)
	if err != nil {
		return verbs.Limits{}, err
	}
	mtu := pathMTU(limits.Datagram)
	p.core, p.hub, p.marks = core, hub, marks
	p.conns, p.groups = transport.NewNumbers[endpoint](core.Rand()), datagram.NewGroups[*udConn](p.link)
	rails := rail.Config{
		Links: udp.Rails(p.link), Core: core, Counters: &p.counters,
		Patience: config.Patience, Timeout: config.Timeout, NewController: config.NewController,
	}
	p.rails, hub.Rails = make([]rail.Rail, len(rails.Links)), rails.Addrs()
	for i := range p.rails {
		p.AddRail(&p.rails[i], &rails, p)
	}
	p.Manager = cm.New(cm.Config{
		Wire: p, Core: core, Rails: hub.Rails, Gate: cm.Gate{Key: config.Key, PeerKey: config.PeerKey, RefuseNAT: config.RefuseNAT},
		Patience: config.Patience, MTU: mtu, MinDatagram: transport.MinPathMTU + headroom,
	})
	return cm.Limits(verbs.Limits{
		Features: verbs.HasUD | verbs.HasRD | verbs.HasMulticast | verbs.HasImmediate | verbs.HasWriteRecord | verbs.HasAtomics |
			verbs.HasRNR | verbs.HasRemoteCompletion | verbs.HasAckTimer | verbs.HasManualConnect,
		MTU: mtu, MaxDatagram: maxMessage, ImmBits: 8 * rdmap.ImmediateLen,
		MaxMessage: maxMessage, MaxQP: transport.MaxQP, MaxReadDepth: maxReadDepth,
	}), nil
}

// pathMTU is the largest payload that is a power of two and fits.
func pathMTU(datagram int) int { return transport.PathMTU(datagram - headroom) }

func (p *udpPort) Addr() netip.AddrPort     { return p.link.Addr() }
func (p *udpPort) FDs() []int               { return p.link.FDs() }
func (p *udpPort) Close() error             { return p.link.Close() }
func (p *udpPort) CanListen() error         { return p.Gate.CanListen(p.Rails...) }
func (p *udpPort) Counters() verbs.Counters { return p.conns.Total(&p.counters) }

func (p *udpPort) NewConn(qp *queue.Pair, number verbs.QPN) (transport.Conn, error) {
	var conn endpoint
	switch qp.Type {
	case verbs.UD:
		conn = newUDConn(p, qp)
	case verbs.RD:
		conn = newRDConn(p, qp)
	default:
		conn = newRCConn(p, qp)
	}
	return conn, p.conns.Open(conn, number)
}

func (p *udpPort) Fetch() bool {
	p.fetched = p.link.Receive()
	return len(p.fetched) > 0
}

func (p *udpPort) Deliver(now time.Duration) bool {
	in := &p.in
	for i := range p.fetched {
		run := &p.fetched[i]
		if int(run.Rail) >= len(p.rails) { // the link wraps a bond, and hides its rails
			p.counters.Strays++
			continue
		}
		in.now, in.run = now, run
		p.counters.BytesReceived += uint64(len(run.Data))
		for rest := run.Data; len(rest) > 0; p.hub.Dispatch() {
			packet := rest[:min(run.Segment, len(rest))]
			rest = rest[len(packet):]
			p.counters.PacketsReceived++
			body, err := in.Parse(packet)
			in.packet, in.body = packet, body
			if c := p.conns.Find(in.DestQP); c != nil && err == nil && run.Group == nil {
				(*c).receive(in)
			} else {
				p.route(in, err)
			}
		}
	}
	return p.Pending()
}

// route handles a packet that is not for one open queue pair.
func (p *udpPort) route(in *arrival, err error) {
	switch group := in.run.Group; {
	case errors.Is(err, dgram.ErrCRC):
		p.counters.BadCRC++
	case err != nil:
		p.counters.Malformed++
	case group != nil && in.Kind == dgram.Unreliable && in.DestQP == dgram.MulticastQP && len(p.groups.Members(*group)) > 0:
		for _, c := range p.groups.Members(*group) {
			c.receive(in)
		}
	case group == nil && in.Kind == dgram.Management && in.DestQP == mad.QP:
		p.receiveMAD(in)
	default:
		p.counters.Strays++
	}
}

func (p *udpPort) receiveMAD(in *arrival) {
	var message mad.Message
	if pmtu.Is(in.body) {
		p.receiveForPath(in)
	} else if !message.Parse(in.body) || message.Version == 0 {
		p.counters.Malformed++
	} else if objection, stray := p.Receive(in.run.Rail, in.run.Addr, in.body, &message); stray {
		p.counters.Strays++
	} else if objection != "" {
		p.counters.Refused++
	}
}

func (p *udpPort) SendMAD(rail uint8, to netip.AddrPort, _ mad.Route, payload []byte) {
	by := outlet{Rail: &p.rails[rail]}
	by.sendControl(&to, &dgram.Header{Kind: dgram.Management, DestQP: mad.QP, SrcQP: mad.QP}, payload, nil)
}

func (p *udpPort) Silence(peer netip.AddrPort, waited time.Duration) error {
	return p.rails[0].Out.Silence(peer, waited)
}
