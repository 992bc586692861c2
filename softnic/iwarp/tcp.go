package iwarp

import (
	"cmp"
	"container/list"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/iwarp/mpa"
	"github.com/verbena-mpi/verbena/iwarp/rdmap"
	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/udp/tcp"
	"github.com/verbena-mpi/verbena/verbs"
)

// TCPConfig describes the standard transport. The zero value suits a link on loopback.
//
// A device listens at its link's one TCP port. A standard peer has no other way to name a service, so it reaches the one
// whose number is that port.
type TCPConfig struct {
	// Key is the secret that peers must prove they know, to connect or be connected to. It never goes on the wire.
	Key []byte
	// PeerKey, if set, returns the key that takes Key's place with the device at an address, or nil. It runs inside the engine.
	PeerKey func(netip.AddrPort) []byte
	// AdmitStandard lets in the peers that prove no key, such as iWARP cards and SoftiWARP: anyone who can reach the link,
	// that is. To listen beyond loopback, a device needs this or a key.
	AdmitStandard bool
	// RefuseNAT admits no peer whose addresses or ports are rewritten on the way. Otherwise whatever this device dials can
	// pass the request on to a third device, as a NAT would.
	RefuseNAT bool
	// Patience is how long a connection waits for the peer's TCP, or for the answer to a READ or an atomic, before it
	// fails. Zero means 40 s.
	Patience time.Duration
	// DSCP replaces the code points that mark the priorities' packets: [verbs.LowDSCP], 0 and [verbs.HighDSCP].
	DSCP map[verbs.Priority]uint8

	// Revision1 dials with MPA's first revision, for listeners that know no other. They then cannot send first.
	Revision1 bool
	// RTR limits the kinds of ready-to-receive message that are offered and taken. Zero means all.
	RTR mpa.RTR
	// NoCRC leaves the CRC out, unless the peer asks for it.
	NoCRC bool
}

const (
	// batch is how much is read or written at once. It stays in the processor's cache between the copy and the CRC.
	batch = 256 << 10
	// maxPrivateData leaves room for the prefix and the block within the 256 bytes that Linux takes.
	maxPrivateData = 224
	// rejectPatience is how long a stranger may take to go away.
	rejectPatience = 10 * time.Second
	acceptsAtOnce  = 64
)

// NewTCP returns the standard transport, for softnic.Open. It owns the link.
func NewTCP(link tcp.Link, config TCPConfig) transport.Transport {
	config.RTR = cmp.Or(config.RTR, mpa.AnyRTR)
	gate := cm.Gate{Key: config.Key, PeerKey: config.PeerKey, AdmitStandard: config.AdmitStandard, RefuseNAT: config.RefuseNAT}
	return &tcpPort{link: link, config: config, gate: gate}
}

// A tcpPort serves the sockets of one link.
type tcpPort struct {
	link     tcp.Link
	config   TCPConfig
	gate     cm.Gate
	marks    transport.Marks
	core     transport.Core
	hub      *queue.Hub
	counters verbs.Counters

	conns     transport.Numbers[*tcpConn]
	sockets   map[tcp.Token]*socket
	lastToken tcp.Token
	strangers list.List           // of the sockets that were accepted and have no queue pair yet, the oldest first
	requests  map[uint64]*request // that have had no answer
	serial    uint64

	ready []tcp.Token // belongs to the goroutine that drives the device
	transport.Turns
	// All sockets share these. One keeps only what it could not finish with.
	in, out, scratch []byte
	spares           spares
}

func (p *tcpPort) Start(core transport.Core, hub *queue.Hub) (verbs.Limits, error) {
	if p.config.RTR&^mpa.AnyRTR != 0 {
		return verbs.Limits{}, fmt.Errorf("%w: unknown kinds of RTR: %#x", verbs.ErrInvalid, p.config.RTR)
	}
	var err error
	if p.config.Patience, err = transport.Patience(p.config.Patience); err != nil {
		return verbs.Limits{}, err
	}
	marks, err := transport.NewMarks(p.config.DSCP)
	if err != nil {
		return verbs.Limits{}, err
	}
	p.core, p.hub, p.marks, p.conns = core, hub, marks, transport.NewNumbers[*tcpConn](core.Rand())
	p.sockets, p.requests = map[tcp.Token]*socket{}, map[uint64]*request{}
	p.in, p.out, p.scratch = make([]byte, batch+mpa.MaxFrame), make([]byte, 0, batch+mpa.MaxFrame), make([]byte, maxFrame)
	return verbs.Limits{
		Features: verbs.HasImmediate | verbs.HasAtomics, MTU: transport.MaxPathMTU, ImmBits: 8 * rdmap.ImmediateLen,
		MaxMessage: maxMessage, MaxQP: transport.MaxQP, MaxReadDepth: maxReadDepth,
		RequestData: maxPrivateData, ReplyData: maxPrivateData, RejectData: maxPrivateData,
	}, nil
}

func (p *tcpPort) Addr() netip.AddrPort     { return p.link.Addr() }
func (p *tcpPort) FDs() []int               { return p.link.FDs() }
func (p *tcpPort) Close() error             { return p.link.Close() }
func (p *tcpPort) CanListen() error         { return p.gate.CanListen(p.Addr()) }
func (p *tcpPort) Counters() verbs.Counters { return p.conns.Total(&p.counters) }

func (p *tcpPort) Lookup(_ netip.AddrPort, _ uint16, _ []byte, done func(verbs.AH, []byte, error)) (cancel func()) {
	done(verbs.AH{}, nil, errors.ErrUnsupported)
	return func() {}
}

func (p *tcpPort) NewConn(qp *queue.Pair, number verbs.QPN) (transport.Conn, error) {
	c := &tcpConn{port: p}
	c.renew(qp)
	return c, p.conns.Open(c, number)
}

func (p *tcpPort) Fetch() bool {
	p.ready = p.link.Poll()
	return len(p.ready) > 0
}

func (p *tcpPort) Deliver(time.Duration) bool {
	for _, token := range p.ready {
		if token == tcp.Listener {
			p.acceptSome()
		} else if s := p.sockets[token]; s != nil {
			s.onReady()
		}
		p.hub.Dispatch()
	}
	return p.Waiting() > 0
}

// Transmit serves few sockets, so that the engine soon polls again.
func (p *tcpPort) Transmit() transport.Backlog {
	for range min(p.Waiting(), 8) {
		p.Serve()
	}
	return p.Backlog()
}

func (p *tcpPort) freeToken() tcp.Token {
	for p.lastToken++; p.lastToken == tcp.Listener || p.sockets[p.lastToken] != nil; {
		p.lastToken++
	}
	return p.lastToken
}

func (p *tcpPort) acceptSome() {
	for range acceptsAtOnce {
		token := p.freeToken()
		conn, err := p.link.Accept(token)
		if err != nil {
			return // the link says when to try again
		}
		s := p.newSocket(conn, token, greeting, p.config.Patience) // the dialler may be stopped, like any peer
		if s.stranger = p.strangers.PushBack(s); p.strangers.Len() > cm.MaxRequests {
			p.dropStranger()
		}
	}
}

// dropStranger closes the oldest socket whose dialler has not been admitted, which may be the one that has just come. Always to
// close that one would let connections that say nothing keep every peer out.
func (p *tcpPort) dropStranger() {
	oldest := p.strangers.Front()
	for oldest.Value.(*socket).phase == offered {
		oldest = oldest.Next()
	}
	p.counters.Refused++
	oldest.Value.(*socket).close()
}
