package model

import (
	"cmp"
	"errors"
	"slices"

	"github.com/verbena-mpi/verbena/mpi"
)

// A window's life is a few rounds between fences, each with one kind of epoch. In a round, the memory of each rank is cut into
// plots that each have one use, so that the outcome does not depend on who comes first.

var (
	epochKinds = []string{"Fence", "Start", "Lock", "LockAll"}
	uses       = []string{"Put", "Get", "Accumulate", "GetAccumulate", "FetchAndOp", "CompareAndSwap", "increment under a lock"}
)

type round struct {
	epoch    string
	accesses []*access
	after    [][]word // each rank's memory
	cutShort bool     // an origin has ended its epoch without making all its accesses
}

type access struct {
	use                    string
	origin, target, offset int
	data, want             []word
	// tickets are what the rivals for one word have yet to find there, in any order.
	tickets *[]word
}

func (r *run) drawWindow(size int) scene {
	initial := make([][]word, size)
	for i := range initial {
		initial[i] = sample[word](r.dice, pick(r.dice, 40, 1000, min(r.bulk, 300*kib)/4))
	}
	rounds, memory := make([]*round, 1+r.IntN(3)), initial
	for i := range rounds {
		rounds[i] = r.drawRound(memory)
		memory = rounds[i].after
	}
	allocated := r.oneIn(4)
	return func(s *seat) bool {
		w := s.openWindow(initial[s.c.Rank()], allocated)
		if w == nil {
			return false
		}
		ok := !slices.ContainsFunc(rounds, func(d *round) bool { return !w.play(d) })
		return w.close(allocated) && ok
	}
}

func (r *run) drawRound(before [][]word) *round {
	size := len(before)
	d := &round{epoch: pick(r.dice, epochKinds...), after: slices.Clone(before)}
	used := make([]int, size)
	for range 1 + r.IntN(8) {
		a := access{use: pick(r.dice, uses...), target: r.IntN(size), tickets: new([]word)}
		if a.use == "increment under a lock" && d.epoch != "Lock" {
			a.use = "Put"
		}
		if a.offset = used[a.target]; a.offset == len(before[a.target]) {
			continue
		} else if a.offset == 0 {
			d.after[a.target] = slices.Clone(before[a.target])
		}
		plot := d.after[a.target][a.offset:]
		if slices.Index(uses, a.use) < slices.Index(uses, "FetchAndOp") {
			plot = plot[:min(1+max(r.length(), r.length())/4, len(plot))]
		} else {
			plot = plot[:1]
		}
		used[a.target] += len(plot)
		d.accesses = append(d.accesses, r.drawAccesses(a, plot, size)...)
	}
	return d
}

// drawAccesses returns those of one plot, and applies them to it.
func (r *run) drawAccesses(like access, plot []word, size int) (accesses []*access) {
	first := plot[0]
	like.origin = r.IntN(size)
	for range 1 + r.IntN(4) {
		a := like
		if a.data = sample[word](r.dice, len(plot)); a.use != "GetAccumulate" { // which shows the order of one origin's calls
			a.origin = r.IntN(size)
		}
		switch accesses = append(accesses, &a); a.use {
		case "Put":
			copy(plot, a.data)
			return accesses
		case "Get":
			a.want = plot
		case "Accumulate":
			for i, x := range a.data {
				plot[i] += x
			}
		case "GetAccumulate":
			a.want = slices.Clone(plot)
			copy(plot, a.data)
		case "CompareAndSwap":
			a.data, *a.tickets, plot[0] = []word{first}, append(*a.tickets, plot[0]), first+1
		default:
			*a.tickets = append(*a.tickets, plot[0])
			plot[0]++
		}
	}
	return accesses
}

// A window is one rank's.
type window struct {
	*seat
	*mpi.Win[word]
	local   []word
	round   *round
	pending []loan
}

// A loan is the buffers of an access that has not been completed.
type loan struct {
	*access
	src, dst []word
}

// openWindow returns nil after a failure.
func (s *seat) openWindow(initial []word, allocated bool) *window {
	c, w := s.c.Keyed(1), &window{seat: s} // another scene may be in a collective
	var err error
	if s.dawdle(); allocated {
		if w.Win, err = mpi.AllocateWin[word](c, len(initial)); err == nil {
			w.local = w.Local()
			copy(w.local, initial)
		}
	} else {
		w.local = copyOf(s.memory, initial)
		w.Win, err = mpi.CreateWin(c, w.local)
		s.lent = append(s.lent, w.local)
	}
	if !s.ok("window", err) {
		return nil
	}
	return w
}

func (w *window) close(allocated bool) bool {
	if w.oneIn(2) {
		return w.ok("Win.Close", w.Close())
	}
	err := w.Free()
	if !allocated && !errors.Is(err, mpi.ErrClosed) {
		reclaim(w.local)
	}
	return w.ok("Win.Free", err)
}

// either makes a call in its blocking form or in the other.
func (w *window) either(call string, block func() error, start func() mpi.Request) bool {
	if w.dawdle(); w.oneIn(3) {
		return w.ok(call, w.waitErr(start()))
	}
	return w.ok(call, block())
}

func (w *window) play(d *round) bool {
	self := w.c.Rank()
	var own []*access
	var origins, targets []int
	for _, a := range d.accesses {
		if a.origin == self {
			own, targets = append(own, a), append(targets, a.target)
		}
		if a.target == self {
			origins = append(origins, a.origin)
		}
	}
	origins, targets = slices.Compact(slices.Sorted(slices.Values(origins))), slices.Compact(slices.Sorted(slices.Values(targets)))
	w.round = d
	ok := w.either("Fence", w.Fence, w.Ifence)
	switch {
	case !ok:
	case d.epoch == "Fence":
		return w.epoch(own, "Fence", w.Fence, w.Ifence) && w.holds()
	case d.epoch == "Start":
		ok = w.ok("Post", w.Post(origins...))
		ok = w.ok("Start", w.Start(targets...)) && w.epoch(own, "Complete", w.Complete, w.Icomplete) && ok
		ok = w.either("Wait", w.Wait, w.Iwait) && w.holds() && ok
	case d.epoch == "LockAll":
		ok = w.ok("LockAll", w.LockAll()) && w.epoch(own, "UnlockAll", w.UnlockAll, w.IunlockAll)
	default:
		shuffle(w.dice, targets)
		for _, target := range targets {
			ok = ok && w.locked(target, slices.DeleteFunc(slices.Clone(own), func(a *access) bool { return a.target != target }))
		}
	}
	return ok && w.either("Fence", w.Fence, w.Ifence) && w.holds()
}

func (w *window) locked(target int, accesses []*access) bool {
	mode := pick(w.dice, mpi.Shared, mpi.Exclusive)
	if slices.ContainsFunc(accesses, func(a *access) bool { return a.use == "increment under a lock" }) {
		mode = mpi.Exclusive
	}
	if w.oneIn(3) {
		_ = w.Ilock(target, mode).Free() // the end of the epoch has its error too
	} else if !w.ok("Lock", w.Lock(target, mode)) {
		return false
	}
	return w.epoch(accesses, "Unlock", func() error { return w.Unlock(target) }, func() mpi.Request { return w.Iunlock(target) })
}

func (w *window) holds() bool {
	d := w.round
	w.must(d.cutShort || same(w.local, d.after[w.c.Rank()]), "the window is wrong after an epoch of %s", d.epoch)
	return true
}

// epoch makes accesses, and then the call that completes them.
func (w *window) epoch(accesses []*access, call string, block func() error, start func() mpi.Request) bool {
	ok := true
	for _, a := range accesses {
		w.dawdle()
		l := loan{a, copyOf(w.memory, a.data), blank[word](w.memory, len(a.data))}
		w.pending = append(w.pending, l)
		if ok = w.ok(a.use, w.issue(l)); ok && w.oneIn(6) {
			ok = w.settle(pick(w.dice, w.flush, w.flushLocal)())
		}
		if !ok {
			w.round.cutShort = true
			break
		}
	}
	return w.settle(w.either(call, block, start) && ok) && ok
}

func (w *window) flush() bool { return w.either("FlushAll", w.FlushAll, w.IflushAll) }
func (w *window) flushLocal() bool {
	return w.either("FlushLocalAll", w.FlushLocalAll, w.IflushLocalAll)
}

func (w *window) issue(l loan) error {
	target, offset := l.target, l.offset
	switch l.use {
	case "Put":
		if w.oneIn(4) {
			defer reclaim(l.src)
			return w.waitErr(w.Rput(l.src, target, offset))
		}
		return w.Put(l.src, target, offset)
	case "Get":
		return w.Get(l.dst, target, offset)
	case "Accumulate":
		return w.Accumulate(l.src, target, offset, mpi.Sum)
	case "GetAccumulate":
		return w.GetAccumulate(l.dst, l.src, target, offset, mpi.Replace)
	case "FetchAndOp":
		return w.FetchAndOp(&l.dst[0], 1, target, offset, mpi.Sum)
	case "CompareAndSwap":
		return w.CompareAndSwap(&l.dst[0], l.data[0], l.data[0]+1, target, offset)
	}
	if err := w.waitErr(w.Rget(l.dst, target, offset)); err != nil {
		return err
	}
	w.dawdle()
	l.src[0] = l.dst[0] + 1
	return cmp.Or(w.Put(l.src, target, offset), w.Flush(target))
}

// settle takes back the buffers of the accesses that a call has completed, and checks them if it succeeded.
func (w *window) settle(ok bool) bool {
	for _, l := range w.pending {
		if ok && l.want != nil {
			w.must(same(l.dst, l.want), "%s of %d words at rank %d has a wrong result", l.use, len(l.want), l.target)
		} else if ok && len(*l.tickets) > 0 {
			i := slices.Index(*l.tickets, l.dst[0])
			w.must(i >= 0, "%s at rank %d found %d, which is not among %v", l.use, l.target, l.dst[0], *l.tickets)
			*l.tickets = slices.Delete(*l.tickets, i, i+1)
		}
		w.seen.note("long access", ok && 4*len(l.data) > 64*kib)
		if w.leaving {
			w.lent = append(w.lent, l.src, l.dst) // the call was refused, and completed nothing
		} else {
			reclaim(l.src, l.dst)
		}
	}
	w.pending = nil
	return ok
}
