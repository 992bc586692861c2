package capture

import (
	"errors"
	"io"
	"net/netip"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/udp/tcp"
)

// maxSegment is the most that an IPv4 packet has room for, rounded down to whole words.
const maxSegment = (1<<16 - 1 - ipv4Len - tcpLen) &^ 3

// WrapTCP returns a link that records what another's connections carry. Each read and write becomes a segment, which
// acknowledges what has been read. The kernel's own segments and retransmissions do not show.
func (r *Recorder) WrapTCP(inner tcp.Link) tcp.Link {
	r.announce(inner.Addr())
	return streamLink{inner, r.sink}
}

type streamLink struct {
	tcp.Link
	sink
}

func (l streamLink) Dial(to netip.AddrPort, token tcp.Token) (tcp.Conn, error) {
	now := l.begin()
	defer l.end()
	conn, err := l.Link.Dial(to, token)
	if err != nil {
		return nil, err
	}
	s := l.follow(conn)
	s.dialling = true
	s.record(now, outbound, syn, nil)
	return s, nil
}

func (l streamLink) Accept(token tcp.Token) (tcp.Conn, error) {
	conn, err := l.Link.Accept(token)
	if err != nil {
		return nil, err
	}
	now := l.begin()
	defer l.end()
	s := l.follow(conn)
	s.record(now, inbound, syn, nil)
	s.record(now, outbound, syn|ack, nil)
	return s, nil
}

func (l streamLink) follow(conn tcp.Conn) *stream {
	return &stream{Conn: conn, sink: l.sink, ends: [...]netip.AddrPort{conn.Local(), conn.Remote()}}
}

// A direction indexes what a stream has for each sender.
type direction int

const (
	outbound direction = iota
	inbound
)

type stream struct {
	tcp.Conn
	sink
	ends     [2]netip.AddrPort
	next     [2]uint32 // sequence numbers, which start at zero
	finished [2]bool
	dialling bool
	dscp     uint8
	packet   Packet
}

func (s *stream) Write(p []byte) (int, error) {
	now := s.begin()
	defer s.end()
	n, err := s.Conn.Write(p)
	s.carry(now, outbound, p[:n])
	return n, err
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.carry(s.begin(), inbound, p[:n])
		s.end()
	} else if errors.Is(err, io.EOF) {
		s.finish(inbound)
	}
	return n, err
}

func (s *stream) CloseWrite() error {
	err := s.Conn.CloseWrite()
	if err == nil {
		s.finish(outbound)
	}
	return err
}

func (s *stream) Close() error {
	s.finish(outbound)
	return s.Conn.Close()
}

func (s *stream) SetDSCP(dscp uint8) error {
	err := s.Conn.SetDSCP(dscp)
	if err == nil {
		s.dscp = dscp
	}
	return err
}

func (s *stream) carry(now time.Time, d direction, data []byte) {
	if s.dialling && len(data) > 0 {
		s.dialling = false
		s.record(now, inbound, syn|ack, nil)
	}
	for piece := range slices.Chunk(data, maxSegment) {
		s.record(now, d, push|ack, piece)
	}
}

func (s *stream) finish(d direction) {
	if !s.finished[d] && !s.dialling {
		s.finished[d] = true
		s.record(s.begin(), d, fin|ack, nil)
		s.end()
	}
}

func (s *stream) record(now time.Time, d direction, flags uint8, data []byte) {
	s.packet = Packet{
		Time: now, Inbound: d == inbound, Protocol: TCP, Src: s.ends[d], Dst: s.ends[1-d], Data: data,
		Segment: Segment{Seq: s.next[d], Ack: s.next[1-d], Flags: flags},
	}
	if d == outbound {
		s.packet.DSCP = s.dscp
	}
	s.put(&s.packet)
	if s.next[d] += uint32(len(data)); flags&(syn|fin) != 0 {
		s.next[d]++
	}
}
