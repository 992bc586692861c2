package sim

import (
	"bytes"
	"syscall"
	"time"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/udp/host"
)

const (
	tcpExtra = 32 - 8 // how much longer TCP's header is than UDP's, with timestamps

	maxPiece  = 16 << 10
	cutChance = 0.5
	// cutLag is the most that a piece lags behind a cut. It is long enough for a sleeper to wake and see the cut.
	cutLag = 2 * wakeLatency
)

type pieceKind uint16

const (
	dataPiece   pieceKind = iota
	dialPiece             // SYN
	answerPiece           // SYN and ACK
	endPiece              // FIN
	resetPiece            // RST
)

// A piece is part of a stream on its way. It makes the same hops as a [datagram], but no queue drops it.
type piece struct {
	hop    event
	stream *stream
	kind   pieceKind
	data   []byte
	stage  stage
}

// A stream is one direction of a TCP connection. In place of retransmission, what cannot be delivered waits at the far
// end; and the sender hears of a delivery at once.
type stream struct {
	net      *Network
	from, to *conn
	last     time.Duration // when the latest piece ends its first hop

	held    fifo.Queue[*piece] // arrived, but kept back by a partition or a full buffer
	reset   bool               // a reset has arrived behind them
	stalled bool               // in Network.stalled

	pieces, bytes int           // sent and not delivered
	progress      time.Duration // since when the oldest of them has been waited for
	patience      time.Duration
	timer         event
	abandoned     bool // patience has run out, so that they will never be delivered
}

func (n *Network) newStream(from, to *conn) *stream {
	s := &stream{net: n, from: from, to: to}
	s.timer.owner = s
	return s
}

func (s *stream) room() int { return s.net.config.SendBuffer - s.bytes }

func (s *stream) mss() int {
	mtu := s.from.host.mtu
	if s.to.host != nil {
		mtu = min(mtu, s.to.host.mtu)
	}
	return mtu - s.net.family.overhead - tcpExtra
}

// frameTime is how long a link is busy with the segments of a piece.
func (s *stream) frameTime(p *piece, rate int64) time.Duration {
	segments := max(1, (len(p.data)+s.mss()-1)/s.mss())
	return wireTime(len(p.data)+segments*(s.net.family.overhead+tcpExtra+frameOverhead), rate)
}

// write sends as much of data as there is room for, and returns how much that is.
func (s *stream) write(data []byte) int {
	n, taken := s.net, min(len(data), s.room())
	n.counters.StreamBytes += taken
	var lag time.Duration
	for rest := bytes.Clone(data[:taken]); len(rest) > 0; lag = n.upTo(cutLag) {
		size := min(len(rest), maxPiece, n.config.ReceiveBuffer)
		if n.chance(cutChance) {
			size = 1 + n.random.IntN(size)
		}
		s.send(dataPiece, rest[:size], lag)
		rest = rest[size:]
	}
	return taken
}

// send puts a piece on its first hop, which takes longer by lag.
func (s *stream) send(kind pieceKind, data []byte, lag time.Duration) {
	n, from, to := s.net, s.from.host, s.to.host
	n.trace.add(Packet{Time: n.now, From: s.from.local, To: s.to.local, ID: uint16(kind), Data: data})
	s.bytes += len(data)
	if s.pieces++; s.pieces == 1 {
		s.progress = n.now
		s.setTimer()
	}
	if to == nil {
		return
	}
	p := &piece{stream: s, kind: kind, data: data, stage: firstStage(from, to)}
	p.hop.owner = p
	at := n.now + loopbackDelay
	if from != to {
		at = n.occupy(&from.up.free, s.frameTime(p, from.rate)) + n.config.Delay
	}
	s.last = max(s.last, at+lag)
	n.timeline.set(&p.hop, s.last)
}

func (p *piece) fire(n *Network) {
	s := p.stream
	switch {
	case p.stage != atHost:
		o := n.outlet(p.stage, &s.from.host.adapter, &s.to.host.adapter, n.wayOf(s.from.local, s.to.local))
		p.stage = p.stage.next(s.from.host, s.to.host)
		n.timeline.set(&p.hop, n.occupy(&o.free, s.frameTime(p, o.rate))+o.delay)
		return
	case p.kind == resetPiece:
		s.reset = true
	default:
		s.held.Push(p)
	}
	s.deliver()
}

// deliver hands over what has arrived, as far as it can.
func (s *stream) deliver() {
	if s.from.host.cutFrom(s.to.host) {
		if !s.stalled {
			s.stalled, s.net.stalled = true, append(s.net.stalled, s)
		}
		return
	}
	for !s.abandoned && s.held.Len() > 0 && s.to.fits(*s.held.At(0)) {
		p := s.held.Pop()
		s.pieces, s.bytes, s.progress = s.pieces-1, s.bytes-len(p.data), s.net.now
		s.to.take(p)
	}
	if s.reset {
		s.held = fifo.Queue[*piece]{}
		s.to.takeReset()
	}
	s.setTimer()
	s.from.update()
}

// resumeStreams lets those go on whose partition has healed.
func (n *Network) resumeStreams() {
	stalled := n.stalled
	n.stalled = nil
	for _, s := range stalled {
		s.stalled = false
		s.deliver()
	}
}

// setTimer sets when the sender's patience runs out. A dialler waits for the answer as it does for a delivery.
func (s *stream) setTimer() {
	at := host.Never
	if s.patience > 0 && s.from.err == nil && (s.pieces > 0 || !s.from.connected) {
		at = max(s.net.now, s.progress+min(s.patience, host.Never-s.progress))
	}
	s.net.timeline.set(&s.timer, at)
}

// fire gives up in silence, as Linux does: the peer is reset only when it next sends.
func (s *stream) fire(*Network) {
	s.abandoned = true
	s.from.fail(syscall.ETIMEDOUT)
}
