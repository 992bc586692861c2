package recovery

import "time"

const (
	firstTimeout = 2 * time.Millisecond // before any sample
	// leastRTT bounds the shortest round trip. A peer on the same processor can answer before the packet is stamped.
	leastRTT   = 4 * time.Microsecond
	minTimeout = 50 * time.Microsecond
	maxTimeout = 250 * time.Millisecond // how far backing off goes, unless the path is slower still
	// slowestTimeout bounds that too. A process that was stopped takes the pause for a round trip, and would wait out its
	// patience with few probes or none.
	slowestTimeout = time.Second
)

// An estimator smooths the time that acknowledgements take, with the gains of RFC 6298.
type estimator struct {
	mean, deviation time.Duration
}

func (e *estimator) add(sample time.Duration) {
	if e.mean == 0 {
		e.mean, e.deviation = sample, sample/2
		return
	}
	miss := sample - e.mean
	e.deviation += (miss.Abs() - e.deviation) / 4
	e.mean += miss / 8
}

// timeout is how long to wait for an acknowledgement, after so many doublings.
func (e *estimator) timeout(backoff uint8) time.Duration {
	base := firstTimeout
	if e.mean != 0 {
		base = max(e.mean+max(e.mean, 4*e.deviation), minTimeout)
	}
	return min(base<<backoff, max(base, maxTimeout), slowestTimeout)
}

// RoundTrip is the smoothed time that an acknowledgement takes when it is asked for, or zero before the first.
func (s *Sender) RoundTrip() time.Duration { return s.asked.mean }
