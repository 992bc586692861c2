package model

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// A tally counts the calls that succeeded, the errors that were right, and the faults that struck.
type tally map[string]int

func (t tally) note(name string, happened bool) {
	if happened {
		t[name]++
	}
}

// A theatre is what runs share, one after another.
type theatre struct {
	memory  *arena
	seen    tally
	journal func(format string, args ...any) // or nil
}

func newTheatre() *theatre { return &theatre{memory: new(arena), seen: tally{}} }

// A run is one seed's job, and all that the model knows of it.
type run struct {
	*theatre
	dice
	*cluster
	director *sim.Host // has no rank, so no fault stops it

	acts     int
	bulk     int  // the bytes of the longest message
	wary     bool // calls may fail, so the program agrees on each step
	revokes  bool // it revokes communicators for no reason
	deserted bool
	clogged  bool // messages on the world take all credit until the end, so all others wait at their senders
	relapses bool // each act has a long outage, and a rest before it

	faults []*fault
	armed  int         // the acts whose faults have been started
	down   map[any]int // how many faults hold an interface, or a pair of hosts

	rifts     []rift
	blackouts []blackout // that are too brief for a rift
	// muddled is set by a rift that heals or that some rank bridges, so that ranks which are in touch may differ on who is dead.
	muddled bool

	ranks   []*rank // nil until it has joined
	whole   *team
	shrunk  []*team
	waiters []host.Parker
}

// play runs a seed, and returns the hash of its packets.
func (t *theatre) play(seed uint64) (trace uint64, err error) {
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	r := &run{theatre: t, dice: d, cluster: drawCluster(d, seed), acts: 1 + d.IntN(3), revokes: d.oneIn(10), down: map[any]int{}}
	size := len(r.hosts)
	r.director, r.ranks, r.whole, r.wary = r.network.NewHost(), make([]*rank, size), newTeam(upTo(size)), r.revokes
	if r.bulk = 12 * kib; size <= 8 && d.oneIn(5) {
		r.bulk = pick(d, 100*kib, 100*kib, 100*kib, 100*kib, 300*kib, 300*kib, 300*kib, 2*mib+100*kib)
	}
	r.clogged = r.limit.messages > 0 && size <= 8 && d.oneIn(2)
	r.drawFaults()
	options := r.options()
	if r.wary {
		options = append(options, mpi.WithKeepGoing())
	}
	err = mpitest.SimulateOn(r.network, r.hosts, func(world *mpi.Comm, h *sim.Host) error {
		r.join(world, h).live()
		return nil
	}, options...)
	if intact := t.memory.reset(); err == nil && !intact {
		err = errors.New("memory was written that was not lent, or after its call had ended")
	}
	if r.census(t.seen); err != nil {
		err = fmt.Errorf("%w\n\n%v\nfaults: %v", err, r.cluster, r.faults)
	}
	return r.network.Trace(), err
}

// length returns the bytes of a message or a vector. Most are short, and some lie at the limit of a protocol.
func (r *run) length() int {
	switch {
	case !r.oneIn(6):
		return r.IntN(pick(r.dice, 2, 100, 100, 3000))
	case r.oneIn(4):
		return min(pick(r.dice, 250, 4*kib, 6*kib, 62*kib, 64*kib, 256*kib, mib)+r.IntN(3)-1, r.bulk)
	}
	return r.IntN(pick(r.dice, r.bulk, min(r.bulk, 300*kib)))
}

func (r *run) logf(format string, args ...any) {
	if r.journal != nil {
		r.journal("%12v "+format, append([]any{r.network.Now()}, args...)...)
	}
}

// await waits for a condition that only changes before an announce. It sends no packet.
func (r *run) await(h *sim.Host, holds func() bool) {
	for !holds() {
		p := h.NewParker()
		r.waiters = append(r.waiters, p)
		p.Park()
	}
}

func (r *run) announce() {
	for _, p := range r.waiters {
		p.Unpark()
	}
	r.waiters = nil
}

// A rank is one process of the job.
type rank struct {
	*run
	self  int
	world *mpi.Comm
	h     *sim.Host

	dropped  bool // it is not going to finish the program
	finished bool // with its calls, but for Close
	leaving  bool
	left     bool
	lent     [][]word // that the library may use until the rank has left

	history   []string // what Agree and Shrink have returned
	shrinking bool
}

func (r *run) join(world *mpi.Comm, h *sim.Host) *rank {
	k := &rank{run: r, self: world.Rank(), world: world, h: h}
	r.ranks[k.self] = k
	r.announce()
	return k
}

func (k *rank) live() {
	if k.perform() {
		k.requireIdle()
	} else {
		k.dropped = true
	}
	k.finished = true
	k.announce()
	// The news that a rank has left cannot cross a lasting rift.
	k.await(k.h, func() bool {
		return !slices.ContainsFunc(k.ranks, func(o *rank) bool { return o == nil || !o.finished && k.isCutOff(k.self, o.self, host.Never) })
	})
	k.leave()
	k.await(k.h, func() bool { return k.left })
	reclaim(k.lent...)
}

func (k *rank) desert() {
	k.dropped = k.dropped || !k.finished
	k.leave()
}

func (k *rank) leave() {
	if k.leaving {
		return
	}
	k.leaving = true
	begun := k.h.Now()
	err := k.world.Close()
	k.logf("rank %d has left: %v", k.self, err)
	openEpoch := k.dropped && errors.Is(err, mpi.ErrInvalid)
	k.must(err == nil || openEpoch || !k.wary && k.excuse(k.whole, err) == "unreachable", "leaving failed: %v", err)
	k.noteFarewell(begun)
	k.left = true
	k.announce()
}

// requireIdle requires that no operation and no message is left over, once the other ranks have caught up.
func (k *rank) requireIdle() {
	if k.clogged && k.wary || k.oneIn(2) {
		return // so that leaving also meets work in progress
	}
	k.poll(func() bool {
		a := k.world.Activity(3)
		idle := k.leaving || len(a.Pending)+len(a.Unexpected) == 0
		k.must(idle || k.h.Now() < k.network.Config().Limit/2, "it still has %q and %q", a.Pending, a.Unexpected)
		return idle
	})
}

// must ends the run if the model has been contradicted.
func (k *rank) must(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf("rank %d: ", k.self) + fmt.Sprintf(format, args...))
	}
}

// dawdle sometimes sleeps, so that either side of an exchange may come first.
func (k *rank) dawdle() {
	if k.oneIn(4) {
		k.h.Sleep(k.span(time.Microsecond, 300*time.Microsecond))
	}
}

// poll tries ever more rarely.
func (k *rank) poll(done func() bool) {
	for wait := time.Microsecond; !done(); wait = min(2*wait, time.Second) {
		k.h.Sleep(wait)
	}
}

// wait ends a request in one of the ways that a program can.
func (k *rank) wait(r mpi.Request) (status mpi.Status, err error) {
	switch k.IntN(6) {
	case 0:
		k.poll(func() (done bool) {
			status, done, err = r.Test()
			return done
		})
	case 1:
		_, status, err = mpi.WaitAny([]mpi.Request{{}, r})
	default:
		status, err = r.Wait()
	}
	return status, err
}

func (k *rank) waitErr(r mpi.Request) error {
	_, err := k.wait(r)
	return err
}

// together runs each function on a goroutine of its own, and reports whether all succeeded.
func (k *rank) together(parts ...func() bool) bool {
	all, running, ended := true, len(parts), k.h.NewParker()
	for _, part := range parts {
		k.h.Go(func() {
			ok := part()
			if all, running = all && ok, running-1; running == 0 {
				ended.Unpark()
			}
		})
	}
	ended.Park()
	return all
}
