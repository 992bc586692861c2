package mpidev

import (
	"slices"
	"time"
)

// recovery is what the device keeps for programs that outlive their peers.
type recovery struct {
	revocationLog
	survives   bool
	rounds     []*Partitioned // sends that are under way
	agreements map[agreementID]*agreement
	vigil      time.Duration // for which some receive or probe has been waiting for any source
}

// Survive makes a peer's death no error of [Device.Close], whatever it had yet to receive.
func (d *Device) Survive() {
	defer d.enter().leave()
	d.survives = true
}

// Condemn gives up on a peer of the job that is known by other means to have died.
func (d *Device) Condemn(number int, cause error) {
	defer d.enter().leave()
	if number < 0 || number >= len(d.peers) || number == d.config.Self {
		return
	}
	p := d.peer(number)
	if p.unwitting = false; p.err == nil {
		p.condemn(cause)
	}
}

// hasUnwittingPeer reports whether the device has given up on a peer that may live, and that it never reached. That peer may be
// waiting for any source, and would go on doing so if it heard that this rank had merely left.
func (d *Device) hasUnwittingPeer() bool {
	defer d.enter().leave()
	return d.survives && slices.ContainsFunc(d.broken, func(p *peer) bool { return p.unwitting })
}

// condemn is breakOff for a peer that is known not to have left, even if it has never answered.
func (p *peer) condemn(cause error) {
	if !p.connected {
		p.markBroken(p.blame(cause))
	}
	p.breakOff(cause)
}

// recover goes on without the peers that have gone.
func (d *Device) recover() {
	if d.closing.drained {
		return
	}
	for _, c := range d.revoked {
		if c.heir().err != nil {
			c.passRevocation()
		}
	}
	d.forgetRevoked()
	for _, a := range d.agreementsInOrder() {
		a.advance()
	}
}

// watchRecovery keeps in touch with the peers whose death would call for that.
func (d *Device) watchRecovery() {
	for _, c := range d.revoked {
		c.heir().awaited = true
	}
	for _, a := range d.agreementsInOrder() {
		a.remind()
	}
	for _, p := range d.known {
		if p.connected && !p.isTwin() && !p.isSelf() {
			p.repeatRevocations()
		}
	}
}

// scout dials one more peer if a wait for any source has lasted the patience. The device would never hear of a partition
// between it and a sender that has yet to connect, and in a job that keeps going nothing else ends that wait.
func (d *Device) scout(wildcard bool) {
	if !wildcard || !d.survives {
		d.vigil = 0
		return
	}
	if d.vigil += keepaliveInterval; d.vigil < d.config.Patience {
		return
	}
	for distance := 1; distance < d.config.Size; distance++ {
		if p := d.peer((d.config.Self + distance) % d.config.Size); p.qp == nil && p.err == nil {
			p.control(ping)
			return
		}
	}
}
