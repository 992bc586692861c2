package model

import (
	"fmt"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// A fault strikes soon after the first rank has begun an act.
type fault struct {
	kind         faultKind
	act          int
	delay, lasts time.Duration
	side         []*sim.Host // the victim first; a partition may have more
	other        *sim.Host   // of a broken link
	rail         int
}

type faultKind string

const (
	pause      faultKind = "pause"       // a host's programs stop
	outage     faultKind = "outage"      // a host's interfaces fail, perhaps in one direction
	railLoss   faultKind = "rail loss"   // one of several does
	partition  faultKind = "partition"   // of some hosts from the rest
	brokenLink faultKind = "broken link" // between two hosts, which both reach the rest
	death      faultKind = "death"       // a host is cut off for good, and never says that it has left
	desertion  faultKind = "desertion"   // a host's ranks close their worlds in the middle of their calls
)

func (f *fault) String() string {
	return fmt.Sprintf("%s %v into act %d, for %v", f.kind, f.delay, f.act, f.lasts)
}

// drawFaults adds brief faults, which must fail no call, and in some runs grave ones.
func (r *run) drawFaults() {
	const maxBrief = 3
	if r.relapses = r.oneIn(20); r.relapses {
		r.drawRelapses()
	} else {
		for range pick(r.dice, 0, 0, 1, 1, maxBrief) {
			r.addFault(pick(r.dice, pause, outage, partition, brokenLink), r.span(10*time.Microsecond, r.patience/4/maxBrief))
		}
	}
	if r.rails > 1 && r.oneIn(2) {
		r.addFault(railLoss, pick(r.dice, r.span(time.Millisecond, r.patience), host.Never))
	}
	for range pick(r.dice, 0, 0, 0, 0, 0, 1, 1, 1, 2) {
		kind, lasts := pick(r.dice, death, death, desertion, pause, outage, partition, partition, brokenLink), host.Never
		if kind == pause || kind == outage || (kind == partition || kind == brokenLink) && r.oneIn(2) {
			lasts = r.span(r.patience/2, 3*r.patience)
		}
		r.addFault(kind, lasts)
		r.wary, r.deserted = true, r.deserted || kind == desertion
	}
}

// drawRelapses gives one host outages that add up to more than the patience.
func (r *run) drawRelapses() {
	r.acts = 5
	for act := range r.acts {
		f := r.addFault(outage, r.patience/3)
		f.act, f.side = act, r.faults[0].side
	}
}

func (r *run) addFault(kind faultKind, lasts time.Duration) *fault {
	order := slices.Clone(r.machines)
	shuffle(r.dice, order)
	f := &fault{
		kind: kind, act: r.IntN(r.acts), delay: r.span(time.Microsecond, 300*r.network.Config().Delay), lasts: lasts,
		side: order[:1], other: order[len(order)-1], rail: r.IntN(r.rails),
	}
	if kind == partition {
		f.side = order[:1+r.IntN(max(len(order)-1, 1))]
	}
	r.faults = append(r.faults, f)
	return f
}

// arm starts the faults of an act, the first time.
func (r *run) arm(act int) {
	for ; r.armed <= act; r.armed++ {
		for _, f := range r.faults {
			if f.act == r.armed {
				r.director.Go(func() { r.strike(f) })
			}
		}
	}
}

func (r *run) strike(f *fault) {
	r.await(r.director, func() bool { return !slices.Contains(r.ranks, nil) })
	r.director.Sleep(f.delay)
	if !slices.ContainsFunc(r.ranks, func(k *rank) bool { return !k.finished }) {
		return
	}
	victim, grave := f.side[0], f.lasts >= r.patience/2 && f.kind != railLoss
	r.logf("%v strikes %v", f, r.ranksOn(f.side...))
	r.seen[string(f.kind)]++
	parts := func(a, b *sim.Host) bool { return a == victim || b == victim }
	switch f.kind {
	case pause:
		victim.Pause(f.lasts)
	case outage:
		r.director.Go(func() { r.disable(victim, f.lasts, upTo(r.rails)...) })
	case railLoss:
		r.disable(victim, f.lasts, f.rail)
	case desertion:
		for _, k := range r.ranksOn(victim) {
			victim.Go(r.ranks[k].desert)
		}
		return
	case brokenLink:
		parts = func(a, b *sim.Host) bool {
			return a != b && (a == victim && b == f.other || a == f.other && b == victim)
		}
		r.cut(parts, f.lasts)
	case partition, death:
		parts = func(a, b *sim.Host) bool { return slices.Contains(f.side, a) != slices.Contains(f.side, b) }
		r.cut(parts, f.lasts)
	}
	if f.kind != pause && f.kind != railLoss && !grave {
		r.blackouts = append(r.blackouts, blackout{parts, r.network.Now() + f.lasts})
	}
	if grave {
		r.sever(parts, f.lasts == host.Never)
		r.muddled = r.muddled || f.lasts != host.Never || f.kind == brokenLink
	}
}

func (r *run) ranksOn(hosts ...*sim.Host) []int {
	return slices.DeleteFunc(upTo(len(r.hosts)), func(k int) bool { return !slices.Contains(hosts, r.hosts[k]) })
}

// disable and cut count the faults that overlap, so that the last to end is the one that heals.
func (r *run) disable(h *sim.Host, lasts time.Duration, rails ...int) {
	how := pick(r.dice, sim.Interface.Cut, sim.Interface.CutIncoming, sim.Interface.CutOutgoing, sim.Interface.Disable, sim.Interface.Jam)
	for _, rail := range rails {
		how(h.Interface(rail))
		r.down[h.Interface(rail)]++
	}
	r.after(lasts, func() {
		for _, rail := range rails {
			if r.down[h.Interface(rail)]--; r.down[h.Interface(rail)] == 0 {
				h.Interface(rail).Restore()
			}
		}
	})
}

func (r *run) cut(parts func(a, b *sim.Host) bool, lasts time.Duration) {
	var pairs [][2]*sim.Host
	for i, a := range r.machines {
		for _, b := range r.machines[:i] {
			if parts(a, b) {
				r.network.Partition(a, b)
				pairs = append(pairs, [2]*sim.Host{a, b})
				r.down[[2]*sim.Host{a, b}]++
			}
		}
	}
	r.after(lasts, func() {
		for _, pair := range pairs {
			if r.down[pair]--; r.down[pair] == 0 {
				r.network.Heal(pair[0], pair[1])
			}
		}
	})
}

func (r *run) after(d time.Duration, f func()) {
	if d != host.Never {
		r.director.Go(func() {
			r.director.Sleep(d)
			f()
		})
	}
}
