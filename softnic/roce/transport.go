// Package roce is the NIC's RoCEv2 transport: RC, UC and UD queue pairs in UDP datagrams over IPv4 or IPv6, and the
// standard connection manager. It does no I/O but through its link, and reads no clock.
//
//	link, err := udp.Listen(addr)
//	...
//	device, err := softnic.Open(roce.New(link, roce.Config{Key: key}), host.System{})
package roce

import (
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/internal/datagram"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/rail"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/verbs"
)

const maxMessage = 1 << 31

// New returns a transport for softnic.Open. It owns the link.
func New(link udp.Link, config Config) transport.Transport {
	return &port{link: link, addr: link.Addr(), config: config}
}

// A port is the transport on one link or bond: it hands packets to their queue pairs, and lets those take turns at sending.
type port struct {
	link     udp.Link
	addr     netip.AddrPort
	config   Config
	core     transport.Core
	hub      *queue.Hub
	counters verbs.Counters

	conns  transport.Numbers[*conn]
	groups datagram.Groups[*conn]
	*cm.Manager
	cmPSN uint32

	inbox
	rail.Set
	rails []outlet
	marks transport.Marks
}

func (p *port) Start(core transport.Core, hub *queue.Hub) (verbs.Limits, error) {
	limits, config, least := p.link.Limits(), &p.config, transport.MinPathMTU+p.headroom()
	if limits.Datagram < least {
		return verbs.Limits{}, fmt.Errorf("roce: the link carries datagrams of %d bytes, and RoCE needs %d", limits.Datagram, least)
	}
	var err error
	if config.Patience, err = transport.Patience(config.Patience); err != nil {
		return verbs.Limits{}, err
	}
	marks, err := transport.NewMarks(config.DSCP)
	if err != nil {
		return verbs.Limits{}, err
	}
	mtu := p.pathMTU(limits.Datagram)
	p.core, p.hub, p.marks = core, hub, marks
	p.conns, p.groups = transport.NewNumbers[*conn](core.Rand()), datagram.NewGroups[*conn](p.link)
	rails := rail.Config{
		Links: udp.Rails(p.link), Core: core, Counters: &p.counters,
		Patience: config.Patience, Timeout: config.Timeout, NewController: config.NewController,
	}
	p.rails, hub.Rails = make([]outlet, len(rails.Links)), rails.Addrs()
	for i := range p.rails {
		o := &p.rails[i]
		p.AddRail(&o.Rail, &rails, o)
		o.port, o.Out.Unsegment = p, o.outbound.ClearID
	}
	p.Manager = cm.New(cm.Config{
		Wire: p, Core: core, Rails: hub.Rails,
		Gate:     cm.Gate{Key: config.Key, PeerKey: config.PeerKey, AdmitStandard: config.AdmitStandard, RefuseNAT: config.RefuseNAT},
		Patience: config.Patience, MTU: mtu, MinDatagram: least, FirstPSN: config.FirstPSN,
		Anonymous: len(config.Key) == 0 && AllExtensions&^config.Disable == 0 && p.addr.Port() == Port,
	})
	if p.facesStandard() {
		p.link.WatchCongestion()
	}
	return cm.Limits(verbs.Limits{
		Features: verbs.HasUC | verbs.HasUD | verbs.HasMulticast | verbs.HasImmediate | verbs.HasSendImmediate | verbs.HasAtomics |
			verbs.HasRNR | verbs.HasRemoteCompletion | verbs.HasAckTimer | verbs.HasWholeWrites | verbs.HasSeparateAnswers | verbs.HasManualConnect,
		MTU: mtu, MaxDatagram: int64(mtu), DatagramHeader: verbs.GRHLen, ImmBits: 8 * wire.ImmLen,
		MaxMessage: maxMessage, MaxQP: transport.MaxQP, MaxReadDepth: maxReadDepth,
	}), nil
}

// facesStandard reports whether packets may come from other stacks.
func (p *port) facesStandard() bool { return p.addr.Port() == Port || p.config.AdmitStandard }

func (p *port) Addr() netip.AddrPort { return p.addr }
func (p *port) FDs() []int           { return p.link.FDs() }
func (p *port) Close() error         { return p.link.Close() }

func (p *port) CanListen() error         { return p.Gate.CanListen(p.Rails...) }
func (p *port) Counters() verbs.Counters { return p.conns.Total(&p.counters) }
