package mpidev

import (
	"fmt"
	"slices"
)

// The news of a revocation floods the ranks at distances that are powers of two, which is quick. Each rank also sees to it
// that the next one round the ring which can pass the news on has it, so that no number of deaths cuts anyone off. A rank
// that closes the context is quit of that duty once its heir has taken it on. Ranks may differ on who is dead, which can
// leave a gap in the ring, so each also tells the members that it has connections to, with its next probes.

// maxEpitaphs is how many of the latest contexts to close are remembered.
const maxEpitaphs = 256

// A revocationLog is what the device keeps of the contexts that have been revoked or closed.
type revocationLog struct {
	revoked     []*Context // that are still open, or have yet to hear from an heir
	foretold    []uint64   // revocations of contexts that may be about to be made
	epitaphs    []epitaph
	lately      []*Context // the latest to be revoked, as many as there are epitaphs
	revocations int        // so far
}

// An epitaph tells a context that has closed from one that is about to be made.
type epitaph struct {
	id      uint64
	revoked bool
}

// bury is for a context that has just closed.
func (d *Device) bury(c *Context) {
	if d.epitaphs = append(d.epitaphs, epitaph{c.id, c.revoked}); len(d.epitaphs) > maxEpitaphs {
		d.epitaphs = slices.Delete(d.epitaphs, 0, 1)
	}
	d.forgetRevoked()
}

func (d *Device) forgetRevoked() {
	d.revoked = slices.DeleteFunc(d.revoked, func(c *Context) bool { return !c.isOpen() && (c.heeded || c.heir().isSelf()) })
}

func (d *Device) isBuried(id uint64) bool {
	return slices.ContainsFunc(d.epitaphs, func(e epitaph) bool { return e.id == id })
}

// isRevoked takes the id of a shadow too.
func (d *Device) isRevoked(id uint64) bool {
	if c := d.contexts[id&^shadows]; c != nil {
		return c.revoked
	}
	return slices.Contains(d.epitaphs, epitaph{id &^ shadows, true})
}

// Revoke ends the context's operations at every member with [ErrRevoked], those to come too. Only Agree goes on working.
// Data that is already moving arrives.
func (c *Context) Revoke() error {
	defer c.d.enter().leave()
	switch {
	case !c.isOpen():
		return ErrClosed
	case c.id == mailboxID:
		return fmt.Errorf("%w: the mailbox cannot be revoked", ErrInvalid)
	}
	c.revoke()
	return nil
}

// Shelter keeps a peer's revocation from taking effect until done is called. It is for a library's own collectives, which
// another rank may have finished, and handed the context to its program.
func (c *Context) Shelter() (done func()) {
	defer c.d.enter().leave()
	c.sheltered = true
	return func() {
		defer c.d.enter().leave()
		if c.sheltered = false; c.doomed {
			c.revoke()
			c.d.flush()
		}
	}
}

// whyClosed is the error of using a context that is closed or revoked.
func (c *Context) whyClosed() error {
	if c.revoked && c.isOpen() {
		return ErrRevoked
	}
	return ErrClosed
}

// isOpen is true of a revoked context too.
func (c *Context) isOpen() bool { return c.d.contexts[c.id] == c && !c.d.closing.begun }

func (c *Context) revoke() {
	d := c.d
	if c.closed {
		return
	}
	c.closed, c.revoked, d.revoked = true, true, append(d.revoked, c)
	d.lately, d.revocations = append(d.lately[max(len(d.lately)-maxEpitaphs+1, 0):], c), d.revocations+1
	for distance := 2; distance < c.size; distance *= 2 {
		c.peer((c.rank+distance)%c.size).control(revoke, c.id)
	}
	c.passRevocation()

	ours := func(o *op) bool { return o.isIn(c.id) }
	cancel := func(o *op) { o.cancel(ErrRevoked) }
	d.pointToPoint.failPosted(ErrRevoked, ours)
	for _, p := range d.known {
		failEach(p.held.All, ours, cancel)
	}
	// To retract these would take an answer, which a dead rank never gives, nor one that has matched them in a probe.
	failEach(d.transfers.all, func(o *op) bool { return ours(o) && o.state == announced }, func(o *op) {
		p := o.peer
		o.finish(ErrRevoked)
		p.forewarn(c.id)
	})
	for _, p := range slices.Clone(d.rounds) {
		if p.context.id&^shadows == c.id {
			p.abandon(ErrRevoked)
		}
	}
	for _, k := range slices.Collect(d.running.All) {
		if k.run != nil && k.context == c {
			k.run.Fail(ErrRevoked)
		}
	}
	d.dropOrphans() // they hold their senders' credit, and the world is never closed
	d.news.Signal()
}

// isIn reports whether the op is a send or a receive of the context.
func (o *op) isIn(id uint64) bool { return o.Key.Context&^shadows == id && o.context != nil }

// forewarn comes before a refusal that a peer would misread, if that is due to a revocation which it has yet to hear of.
func (p *peer) forewarn(id uint64) {
	if p.d.isRevoked(id) {
		p.control(revoke, id&^shadows)
	}
}

// heir is the rank that this one answers for, or itself if none is left.
func (c *Context) heir() *peer { return c.peer((c.rank + c.heirDistance) % c.size) }

func (c *Context) passRevocation() {
	for c.heeded = false; c.heirDistance < c.size; {
		if c.heirDistance++; c.heir().err == nil && !c.heir().isSelf() {
			c.heir().control(revoke, c.id)
			return
		}
	}
}

func (p *peer) onRevoke(id uint64) {
	d := p.d
	switch c := d.contexts[id]; {
	case c == nil || !c.isOpen() || !c.has(p):
		if d.expecting > 0 && !slices.Contains(d.foretold, id) {
			d.foretold = append(d.foretold, id)
		}
		// Sends outlive the closing of their context, and would misread the refusal that follows.
		d.failTransfers(ErrRevoked, func(o *op) bool { return o.peer == p && o.isIn(id) && o.state == announced })
	case c.sheltered:
		c.doomed = true
	default:
		c.revoke()
	}
	p.control(heeded, id, word(d.isRevoked(id)))
}

func (p *peer) onHeeded(id uint64, heeded bool) {
	for _, c := range p.d.revoked {
		if c.id == id && c.heir() == p {
			if c.heeded = heeded; !heeded {
				c.passRevocation()
			}
		}
	}
	p.d.forgetRevoked()
}

func (p *peer) repeatRevocations() {
	d := p.d
	for _, c := range d.lately[max(len(d.lately)-(d.revocations-p.revocations), 0):] {
		if c.has(p) {
			p.control(revoke, c.id)
		}
	}
	p.revocations = d.revocations
}
