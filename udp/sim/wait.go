package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/udp/host"
)

const (
	// shortestSleep is what Sleep takes when it has no reason to wait, so that a loop around it cannot stop the clock.
	shortestSleep = 100 * time.Nanosecond
	// wakeLatency is the most time from an arrival to the wake-up that it causes. Meanwhile datagrams gather in batches.
	wakeLatency = 4 * time.Microsecond
)

type parker struct {
	host    *Host
	waiter  *goroutine
	pending bool
}

// NewParker returns a Parker with no wake-up pending.
func (h *Host) NewParker() host.Parker { return &parker{host: h} }

func (p *parker) Park() {
	n := p.host.net
	g := n.caller(p.host)
	if p.pending {
		p.pending = false
		n.wake(g) // the others still get a chance to go first
	} else {
		p.waiter = g
	}
	n.wait(g)
}

func (p *parker) Unpark() {
	if p.waiter == nil {
		p.pending = true
		return
	}
	p.host.net.wake(p.waiter)
	p.waiter = nil
}

type alarm struct {
	host  *Host
	links []*link
	at    time.Duration

	sleeper  *goroutine
	watching bool          // the sleeper wants to hear of an arrival, and none has come
	noticeAt time.Duration // when the sleeper wakes whatever the setting
}

// NewAlarm returns an Alarm that can watch the given descriptors, which must be those of open links of h.
func (h *Host) NewAlarm(fds ...int) (host.Alarm, error) {
	a := &alarm{host: h, at: host.Never}
	for _, fd := range fds {
		l := h.linkAt(fd)
		if l == nil {
			return nil, fmt.Errorf("sim: descriptor %d is not an open link of %v", fd, h.addr)
		}
		a.links = append(a.links, l)
	}
	for _, l := range a.links {
		l.alarms = append(l.alarms, a)
	}
	return a, nil
}

func (a *alarm) Set(at time.Duration) {
	a.at = at
	if a.sleeper != nil {
		a.arm()
	}
}

func (a *alarm) Sleep(watch bool) {
	n := a.host.net
	if a.at <= n.now || watch && slices.ContainsFunc(a.links, (*link).readable) {
		a.host.Sleep(shortestSleep)
		return
	}
	a.sleeper, a.watching, a.noticeAt = n.caller(a.host), watch, host.Never
	a.arm()
	n.wait(a.sleeper)
	a.sleeper, a.watching = nil, false
}

// notify tells a that one of its links has become readable.
func (a *alarm) notify() {
	if a.watching {
		n := a.host.net
		a.watching, a.noticeAt = false, n.after(n.upTo(wakeLatency))
		a.arm()
	}
}

func (a *alarm) arm() { a.host.net.wakeAt(a.sleeper, min(a.at, a.noticeAt)) }

func (a *alarm) Close() error {
	for _, l := range a.links {
		l.alarms = slices.DeleteFunc(l.alarms, func(other *alarm) bool { return other == a })
	}
	a.links = nil
	return nil
}
