package reach

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A spoke knocks again after a pause that doubles from the first to the last.
const (
	firstPause = 40 * time.Millisecond
	lastPause  = time.Second
)

// A Spoke knocks at the hub and answers its calls, until it is closed.
type Spoke struct {
	station
	hub Offer
}

// Knock starts a spoke.
func Knock(config Config, hub Offer) (*Spoke, error) {
	s := &Spoke{hub: hub}
	if err := s.open(config, s.handle); err != nil {
		return nil, err
	}
	pairs := pairsOf(hub, s.offer)
	if len(pairs) == 0 {
		s.Close()
		return nil, fmt.Errorf("none of its addresses (%s) can reach one of the other host (%s): they must differ, and be of one IP version",
			describe(s.offer.Doors, Door.addrText), describe(hub.Doors, Door.addrText))
	}
	knockers := s.openKnockers()
	s.running.Go(func() {
		for pause := firstPause; ; pause = min(2*pause, lastPause) {
			for _, p := range pairs {
				knockers[p.Spoke].send(hub.Doors[p.Hub].addrPort(), message{Kind: knock, Pair: p, Offer: s.offer})
			}
			select {
			case <-s.ctx.Done():
				return
			case <-time.After(pause + rand.N(pause/2)): // so that many spokes fall out of step
			}
		}
	})
	return s, nil
}

// openKnockers returns the endpoints to knock from. A knock from the door itself would open a stateful firewall to the
// hub's call, though not to the ranks; so only a range of ports that has no other makes do with that.
func (s *Spoke) openKnockers() []endpoint {
	knockers := slices.Clone(s.endpoints)
	if s.TCP {
		return knockers
	}
	for i, door := range s.offer.Doors {
		if e, err := s.listen(door.addr(), func(m message) (message, bool) { return s.handle(i, m) }); err == nil {
			knockers[i] = e
		}
	}
	return knockers
}

func (s *Spoke) handle(door int, m message) (message, bool) {
	if m.Kind != call || m.Station != s.Station || m.Pair.Spoke != door || m.Pair.Hub >= len(s.hub.Doors) {
		return m, false
	}
	m.Kind, m.Translated = answer, m.from != s.hub.Doors[m.Pair.Hub].addr()
	return m, true
}
