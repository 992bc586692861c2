package mpidev

import "slices"

// A rank that leaves stays to serve its windows, so if it is leaving because it has failed, nothing can see it fail. Calls that
// name it end, but a receive from any source could wait for ever, and so keep it from leaving.
//
// Only the rest of the job can tell that from a rank that has merely finished first. So the rank sends a token round the ring
// of all, which only those that are at a standstill pass on. If it returns, a second lap fails those receives.

// The laps of a token.
const (
	askingLap = iota
	failingLap
)

// isStill reports whether the program has waited for the whole patience, with nothing on its way to it or from it.
func (d *Device) isStill() bool {
	return d.config.Working != nil && d.blocked > 0 && d.lull.length >= d.config.Patience && d.lull.progress == d.progress() &&
		!d.moving(d.lull.length) && !slices.ContainsFunc(d.known, func(p *peer) bool { return p.isGuest() && p.err == nil })
}

func (d *Device) lingers() bool { return d.closing.begun && len(d.windowList) > 0 }

// askAfterStandstill is called again and again, so a token may get lost, as it does at a rank that has left unnoticed.
func (d *Device) askAfterStandstill() {
	if d.lingers() {
		d.ifStill(func() { d.passToken(d.config.Self, askingLap) })
	}
}

// ifStill runs f inside the engine, unless a goroutine of the program may yet act.
func (d *Device) ifStill(f func()) {
	if !d.isStill() {
		return
	}
	d.e.Go(func() {
		working := d.config.Working()
		defer d.enter().leave()
		if !working && d.isStill() {
			f()
		}
	})
}

func (d *Device) passToken(origin int, lap uint64) {
	for distance := 1; distance < d.config.Size; distance++ {
		if p := d.peer((d.config.Self + distance) % d.config.Size); p.err == nil {
			p.control(standstill, uint64(origin), lap)
			return
		} else if p.number == origin {
			return
		}
	}
}

func (p *peer) onStandstill(origin, lap uint64) bool {
	d := p.d
	if p.isGuest() || origin >= uint64(d.config.Size) || lap > failingLap {
		return false
	}
	switch origin := int(origin); {
	case origin == d.config.Self:
		if lap == askingLap {
			d.passToken(origin, failingLap)
		}
	case lap == failingLap:
		d.passToken(origin, lap)
		d.failWildcards(d.peer(origin).blame(ErrLeft))
	case origin > d.config.Self || !d.lingers(): // one token is enough, however many ranks linger
		d.ifStill(func() { d.passToken(origin, lap) })
	}
	return true
}

// failWildcards ends the receives and probes that are waiting for any source.
func (d *Device) failWildcards(err error) {
	d.pointToPoint.failPosted(err, func(o *op) bool { return o.peer == nil })
	for _, b := range d.probes {
		if b.peer == nil {
			b.err = err
		}
	}
	d.news.Signal()
}
