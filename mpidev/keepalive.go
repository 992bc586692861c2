package mpidev

import "time"

const (
	keepaliveInterval = 2 * time.Second
	warmEvery         = 8 // intervals; Linux forgets an idle UDP flow after 30 s
)

// probePeers pings each quiet peer that an operation is waiting for, and each guest. The NIC notices a dead peer only while it has
// something to deliver there.
func (d *Device) probePeers() {
	wildcard := d.glanced
	d.glanced = false
	for _, q := range [...]*queues{&d.pointToPoint, &d.collectives} {
		for o := range q.posted.All {
			if o.peer == nil {
				wildcard = true
			} else {
				o.peer.awaited = true
			}
		}
	}
	for _, b := range d.probes {
		if wildcard = wildcard || b.peer == nil; b.peer != nil {
			b.peer.awaited = true
		}
	}
	for o := range d.transfers.all {
		o.peer.awaited = true
	}
	d.awaitOneSided()
	d.watchRecovery()
	d.scout(wildcard)
	d.forgetGone()
	d.lull.note(d.progress())
	d.askAfterStandstill()
	d.keepalives++
	warming := d.config.KeepWarm && d.keepalives%warmEvery == 0
	for _, p := range d.known {
		if (p.awaited || p.sends > 0 || p.connected && (warming || (wildcard || p.isGuest()) && !p.isTwin())) && !p.heard {
			p.control(ping)
		}
		p.watch()
		p.awaited, p.heard = false, false
		p.askAfter()
	}
	for k := range d.running.All {
		k.inquire()
	}
	d.keepalive.Reset(keepaliveInterval)
}
