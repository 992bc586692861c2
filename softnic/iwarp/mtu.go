package iwarp

import (
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/iwarp/dgram"
	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/internal/pmtu"
)

// Probes of the path, their answers and the pieces of packets go in Management packets.

func (p *udpPort) Envelope() int { return dgram.HeaderLen }

func (p *udpPort) Seal(datagram []byte, _ netip.AddrPort, _ int) {
	h := dgram.Header{Kind: dgram.Management, DestQP: mad.QP, SrcQP: mad.QP}
	h.Put(datagram)
	dgram.Seal(datagram, nil)
}

func (p *udpPort) receiveForPath(in *arrival) {
	if in.packet = p.rails[in.run.Rail].Paths.Receive(in.run.Addr, in.body); len(in.packet) == 0 {
		return
	}
	var err error
	in.body, err = in.Parse(in.packet)
	if c := p.conns.Find(in.DestQP); c != nil && err == nil {
		(*c).receive(in)
	} else {
		p.route(in, err)
	}
}

// Probed names no flow back, as each side watches all its own packets.
func (p *udpPort) Probed(qp uint32, from netip.AddrPort) (back pmtu.Flow, ok bool) {
	if found := p.conns.Find(qp); found != nil {
		switch c := (*found).(type) {
		case *rcConn:
			ok = c.a.peer == from
		case *rdConn:
			ok = c.qp.Receives()
		}
	}
	return back, ok
}

// oldestPayload is the most that a packet of the oldest message carries.
func (a *association) oldestPayload() int {
	if a.sent.Len() == 0 {
		return 0
	}
	return min(a.sent.At(0).len, a.datagram-headroom)
}

func (a *association) Stalled() {
	if a.owner.Suspect(); a.owner.Elastic() && a.oldestPayload()+headroom > pmtu.Floor {
		a.rail.Paths.Suspect(a.peer, pmtu.Flow{QP: a.header.DestQP, Longest: a.datagram})
	}
}

// blameMTU adds the likely cause to the silence of a TCP connection, whose packets only the kernel can fit to the path.
func blameMTU(silence error) error {
	return fmt.Errorf("%w (if the peer is up, a hop with a smaller MTU likely drops long packets: set net.ipv4.tcp_mtu_probing=1)", silence)
}
