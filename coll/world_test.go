package coll

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/verbs"
)

// A world runs one list for each rank, and makes whatever can happen next happen in seeded random order. A send waits
// for its receive, except that with eager set, half of them are done at once.
type world struct {
	t       *testing.T
	rng     *rand.Rand
	eager   bool
	ranks   []*rank
	events  []func()
	waiting map[envelope]*side
	onEvent func() // called before each event, and inside each Port.Start
}

type envelope struct {
	from, to int
	tag      uint32
}

// A side is one end of a message.
type side struct {
	rank     *rank
	transfer *offload.Transfer // nil once it is done
	data     []byte            // what a send's buffer held when it started
}

// A rank is the port of its run.
type rank struct {
	*world
	id               int
	run              *offload.Run
	sides            []*side
	failed           bool
	aborts, finishes []error
}

func newWorld(t *testing.T, seed uint64) *world {
	return &world{
		t: t, rng: rand.New(rand.NewPCG(seed, 0)), eager: seed%2 == 1, waiting: make(map[envelope]*side), onEvent: func() {},
	}
}

func (w *world) join(l *offload.List, args offload.Args) {
	r := &rank{world: w, id: len(w.ranks)}
	var err error
	if r.run, err = offload.NewExecutor(w).NewRun(l, args, r); err != nil {
		w.t.Fatal(err)
	}
	if slices.Contains(l.Endpoints(), r.id) {
		w.t.Fatalf("rank %d talks to itself", r.id)
	}
	w.ranks = append(w.ranks, r)
}

// start lets a rank arrive at some later time.
func (w *world) start(r *rank) { w.later(r.run.Start) }

// settle runs until nothing more can happen.
func (w *world) settle() {
	for len(w.events) > 0 {
		w.onEvent()
		i, last := w.rng.IntN(len(w.events)), len(w.events)-1
		event := w.events[i]
		w.events[i], w.events = w.events[last], w.events[:last]
		event()
	}
}

func (w *world) runAll() {
	for _, r := range w.ranks {
		w.start(r)
	}
	w.settle()
}

func (w *world) succeeded() bool {
	return len(w.waiting) == 0 &&
		!slices.ContainsFunc(w.ranks, func(r *rank) bool { return !slices.Equal(r.finishes, []error{nil}) })
}

func (w *world) later(event func()) { w.events = append(w.events, event) }

func (w *world) Defer(j verbs.Job) { w.later(j.Run) }

func (r *rank) Start(t *offload.Transfer) {
	if r.failed {
		r.t.Errorf("rank %d started a transfer after it failed", r.id)
	}
	ours := &side{rank: r, transfer: t}
	r.sides = append(r.sides, ours)
	e := envelope{t.Endpoint, r.id, t.Tag}
	if t.Send {
		e.from, e.to, ours.data = e.to, e.from, bytes.Clone(t.Buf)
	} else {
		// The buffer is the port's now. This shows up a task that still needs what it held.
		for i := range t.Buf {
			t.Buf[i] = 0xA5
		}
	}

	if theirs := r.waiting[e]; theirs == nil {
		r.waiting[e] = ours
	} else {
		delete(r.waiting, e)
		send, recv := ours, theirs
		if !t.Send {
			send, recv = recv, send
		}
		r.later(func() { r.deliver(send, recv) })
	}
	if t.Send && r.eager && r.rng.IntN(2) == 0 {
		ours.done(nil)
	}
	r.onEvent()
}

func (w *world) deliver(send, recv *side) {
	if t := recv.transfer; t != nil {
		if len(t.Buf) != len(send.data) {
			w.t.Errorf("rank %d sent %d bytes, but rank %d expects %d", send.rank.id, len(send.data), recv.rank.id, len(t.Buf))
		}
		copy(t.Buf, send.data)
	}
	w.later(func() { send.done(nil) })
	w.later(func() { recv.done(nil) })
}

func (s *side) done(err error) {
	t := s.transfer
	if t == nil {
		return
	}
	if t.Send && !bytes.Equal(t.Buf, s.data) {
		s.rank.t.Errorf("rank %d changed a buffer while it was being sent", s.rank.id)
	}
	s.transfer = nil
	t.Done(err)
}

func (r *rank) Abort(err error) {
	r.aborts = append(r.aborts, err)
	for _, s := range r.sides {
		if r.rng.IntN(2) == 0 {
			s.done(err)
		} else {
			r.later(func() { s.done(err) })
		}
	}
}

func (r *rank) Finish(err error) {
	r.finishes = append(r.finishes, err)
	if slices.ContainsFunc(r.sides, func(s *side) bool { return s.transfer != nil }) {
		r.t.Errorf("rank %d finished with a transfer under way", r.id)
	}
}
