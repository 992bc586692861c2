package capture

import (
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/udp"
)

// A faulty link, such as one of package fault, shows each datagram as it arrived, and says what it then did to it.
type faulty interface {
	Observe(func(datagram udp.Run, fate string))
}

type link struct {
	udp.Link
	sink
	protocol Protocol
	addrs    []netip.AddrPort // by rail
	rails    []udp.Link
	observed bool   // arrivals are recorded before their faults, and so not by Receive
	packet   Packet // belongs to the holder of the sink
}

// Wrap returns a link that records what another carries, which is [RoCE] or [UDP]. It goes outside a bond. Outside a link of
// package fault it records what that drops too, and remarks on each fault.
func (r *Recorder) Wrap(inner udp.Link, protocol Protocol) udp.Link {
	l := &link{Link: inner, sink: r.sink, protocol: protocol}
	for _, rail := range udp.Rails(inner) {
		addr := rail.Addr()
		l.addrs = append(l.addrs, addr)
		l.rails = append(l.rails, &link{Link: rail, sink: r.sink, protocol: protocol, addrs: []netip.AddrPort{addr}})
	}
	if f, ok := inner.(faulty); ok {
		l.observed = true
		f.Observe(func(datagram udp.Run, fate string) {
			l.record(r.begin(), datagram, true, fate)
			r.end()
		})
	}
	r.announce(l.addrs...)
	return l
}

func (l *link) Unwrap() udp.Link { return l.Link }

// Rails returns links that record what they send.
func (l *link) Rails() []udp.Link {
	if len(l.rails) < 2 {
		return []udp.Link{l}
	}
	return l.rails
}

func (l *link) Send(runs []udp.Run) (int, error) {
	now := l.begin()
	defer l.end()
	n, err := l.Link.Send(runs)
	for _, run := range runs[:n] {
		l.record(now, run, false, "")
	}
	return n, err
}

func (l *link) Receive() []udp.Run {
	runs := l.Link.Receive()
	if len(runs) > 0 && !l.observed {
		now := l.begin()
		defer l.end()
		for _, run := range runs {
			l.record(now, run, true, "")
		}
	}
	return runs
}

func (l *link) record(now time.Time, run udp.Run, inbound bool, remark string) {
	p := &l.packet
	*p = Packet{Time: now, Inbound: inbound, Protocol: l.protocol, Src: l.addrs[0], Dst: run.Addr, DSCP: run.DSCP, Remark: remark}
	if len(l.addrs) > 1 {
		p.Src = l.addrs[run.Rail]
	}
	if inbound {
		if p.Src, p.Dst, p.Congested = p.Dst, p.Src, run.Congested; run.Group != nil {
			p.Dst = *run.Group
		}
	}
	for i, data := range run.Datagrams() {
		p.ID, p.Data = uint16(i), data
		l.put(p)
	}
}
