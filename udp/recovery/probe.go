package recovery

import "time"

const (
	maxBackoff = 16
	// keptBackoff is how many doublings outlive a silence. They stay until a clean sample, because resent packets give
	// none, and a timeout that is too short would otherwise never be corrected.
	keptBackoff = 6
)

// A prober breaks silences. A lost packet is noticed by the arrival of a later one, and the last packet has none.
type prober struct {
	quietSince  time.Duration
	silence     time.Duration // spent waiting since the oldest packet was last answered
	backoff     uint8
	probing     bool
	tailAsked   bool
	probeSerial uint64 // the latest probe's
}

func (s *Sender) sent(now time.Duration, asked bool) {
	// New packets must not keep putting off the verdict on a peer that has stopped answering, nor the first probe.
	if !s.probing && now-s.board.At(0).sentAt < maxTimeout {
		s.quietSince, s.tailAsked = now, asked
	}
}

func (p *prober) progressed(now time.Duration) {
	p.quietSince, p.probing, p.backoff = max(p.quietSince, now), false, min(p.backoff, keptBackoff)
}

// repaired undoes the doublings that the round trip of a repair shows to be needless. That is too doubtful for a sample, but
// a sender that has only repairs left gets nothing better, and would wait longer after each further loss.
func (s *Sender) repaired(rtt time.Duration) {
	for s.backoff > 0 && s.asked.timeout(s.backoff-1) >= 2*rtt {
		s.backoff--
	}
}

// Silence is how long the sender has waited in vain for the oldest packet.
func (s *Sender) Silence() time.Duration { return s.silence }

func (s *Sender) probeAt() time.Duration {
	if s.timeout != 0 {
		return s.quietSince + s.timeout
	}
	if s.tailAsked && (s.asked.mean != 0 || s.unhurried.mean == 0) {
		return s.quietSince + s.asked.timeout(s.backoff)
	}
	return s.quietSince + s.unhurried.timeout(s.backoff)
}

func (s *Sender) probe(now time.Duration) (Action, Seq) {
	// Only the planned wait counts, so that a process that was itself stopped does not blame its peers.
	if s.silence += s.probeAt() - s.quietSince; s.silence >= s.patience {
		return GiveUp, 0
	}
	// The answer to the newest packet reveals every gap before it, but only if the receiver keeps what follows a gap. It
	// may have no room to, so a probe that follows an unanswered one is the packet that it can always take.
	newest := !s.goBackN && !s.probing
	s.quietSince, s.probing, s.backoff = now, true, min(s.backoff+1, maxBackoff)
	s.probeSerial = s.serial + 1
	for seq := s.Next() - 1; newest && seq > s.oldest; seq-- {
		if p := s.at(seq); p.state == inFlight && !p.held {
			return Probe, seq
		}
	}
	return Probe, s.oldest
}
