package cm

import (
	"fmt"
	"maps"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/verbs"
)

// Proofs and RoCE's ICRC cover a packet's addresses, which a NAT rewrites. So a sender computes both for the route that the
// receiver will see, and receivers do nothing different. A dialler learns that route from the refusal of its first
// request, and a listener from the request that follows, which is marked as translated.

// keptViews is how many of the latest peers behind a NAT are remembered at least, besides those with a connection. Nothing
// says when one that made a lookup has gone.
const keptViews = 1 << 16

// A knownView is a peer's route, and how many had been learnt when it was last confirmed.
type knownView struct {
	mad.Route
	serial uint64
}

// NATRefused is the objection of a device with RefuseNAT.
const NATRefused = "a NAT lies between the two devices, and RefuseNAT is set"

// direct is the route to a peer as this device sees it.
func (m *Manager) direct(to netip.AddrPort) mad.Route { return mad.Route{From: m.addr, To: to} }

// View is the route to a peer as that sees it.
func (m *Manager) View(to netip.AddrPort) mad.Route {
	if view, ok := m.views[to]; ok {
		return view.Route
	}
	return m.direct(to)
}

// Translates reports whether any peer is behind a NAT.
func (m *Manager) Translates() bool { return len(m.views) > 0 }

func (m *Manager) setView(peer netip.AddrPort, view mad.Route) {
	if view == m.direct(peer) || !m.usable(view) {
		delete(m.views, peer)
		return
	}
	if _, known := m.views[peer]; !known {
		if m.viewsLearnt++; m.viewsLearnt%keptViews == 0 {
			m.forgetViews()
		}
	}
	m.views[peer] = knownView{view, m.viewsLearnt}
}

func (m *Manager) forgetViews() {
	connected := map[netip.AddrPort]bool{}
	for _, h := range m.handshakes {
		connected[h.peer] = true
	}
	maps.DeleteFunc(m.views, func(peer netip.AddrPort, view knownView) bool {
		return m.viewsLearnt-view.serial > keptViews && !connected[peer]
	})
}

// usable reports whether a route is of this device's IP version.
func (m *Manager) usable(route mad.Route) bool {
	bits := m.addr.Addr().BitLen()
	return route.From.Addr().BitLen() == bits && route.To.Addr().BitLen() == bits
}

// sendRequest keeps to one view for all repeats, so that a refusal for it cannot follow an answer.
func (m *Manager) sendRequest(to netip.AddrPort, view mad.Route, request *mad.Message) {
	m.markTranslated(to, view, request)
	m.sendAs(to, view, request)
}

func (m *Manager) markTranslated(to netip.AddrPort, view mad.Route, request *mad.Message) {
	request.Translated = request.Version != 0 && view != m.direct(to)
}

// learn notes the route back to the sender of a request that is admitted.
func (m *Manager) learn(from netip.AddrPort, raw *mad.MAD, request *mad.Message) {
	if request.Translated {
		m.setView(from, request.Stated(raw, m.addr.Port()).Back())
	} else if request.Version != 0 {
		delete(m.views, from)
	}
}

// crossed returns the route that a request states, and whether it has crossed a NAT or was made to.
func (m *Manager) crossed(from netip.AddrPort, raw *mad.MAD, request *mad.Message) (stated mad.Route, ok bool) {
	stated = request.Stated(raw, m.addr.Port())
	// A standard peer's source port is not the one that it states.
	moved := stated.To != m.addr || stated.From.Addr() != from.Addr() || request.Version != 0 && stated.From != from
	return stated, (moved || request.Translated) && m.usable(stated)
}

// refuseRequest refuses a Verbena peer that is not admitted. If a NAT may be why, it says how the request arrived.
func (m *Manager) refuseRequest(from netip.AddrPort, raw *mad.MAD, request *mad.Message, why string) {
	rej, view := refusal(request, verbs.RejectConsumer, []byte(why)), m.direct(from)
	if stated, ok := m.crossed(from, raw, request); ok {
		if rej.Seen = view.Back(); request.Translated {
			view = stated.Back()
		}
	}
	m.sendAs(from, view, rej)
}

// ReceiveUnverified acts on a message whose packet's ICRC is wrong, and reports whether a NAT explains that.
func (m *Manager) ReceiveUnverified(from netip.AddrPort, raw *mad.MAD, message *mad.Message) bool {
	if !isRequest(message) {
		return m.redirect(from, message)
	}
	stated, ok := m.crossed(from, raw, message)
	if ok {
		rej := refusal(message, verbs.RejectAddress, nil)
		rej.Seen = m.direct(from).Back()
		m.sendAs(from, stated.Back(), rej)
	}
	return ok
}

// redirect starts a request afresh if its refusal shows a route that it was not made for, and reports whether it did. One
// that cannot be made for another route fails.
func (m *Manager) redirect(from netip.AddrPort, rej *mad.Message) bool {
	if !m.usable(rej.Seen) {
		return false
	}
	if l := m.lookupOf(from, rej); l != nil && l.view != rej.Seen {
		if err := m.follow(from, rej.Seen); err != nil {
			l.finish(verbs.AH{}, nil, err)
		} else {
			l.view, l.request.Transaction = rej.Seen, m.Core.Rand().Uint64()
			m.sendRequest(l.to, l.view, &l.request)
		}
		return true
	}
	if h := m.handshakeOf(from, rej); h != nil && h.phase == dialling && h.awaits(rej) && h.view != rej.Seen {
		if err := m.follow(from, rej.Seen); err != nil {
			h.abort(err)
		} else {
			h.view, h.transaction, h.rails = rej.Seen, m.Core.Rand().Uint64(), nil
			h.sendOffer(mad.REQ)
		}
		return true
	}
	return false
}

// follow makes all that goes to a peer fit the route that it sees, if this device may.
func (m *Manager) follow(peer netip.AddrPort, seen mad.Route) error {
	switch {
	case m.Anonymous:
		return NATError(peer, seen, "standard RoCE cannot cross a NAT, as its ICRC covers the addresses")
	case m.Gate.RefuseNAT:
		return NATError(peer, seen, NATRefused)
	}
	m.setView(peer, seen)
	return nil
}

// NATError is that of a dialler who cannot follow the route that its peer has seen.
func NATError(peer netip.AddrPort, seen mad.Route, why string) error {
	return fmt.Errorf("%w by %v, which saw the request go from %v to %v: %s", verbs.ErrRejected, peer, seen.From, seen.To, why)
}
