package router

import (
	"fmt"

	"github.com/verbena-mpi/verbena/mpi"
)

// In a round, a rank takes the stages in order: it sends each of the stage's buckets, even an empty one, and then sorts what
// its sources send into the buckets of later stages. It waits only for messages of the stage that it is at, and for its own
// sends only once it has started them all, so there is no cycle of waits. Every rank has a route to every other, so a flag
// that travels with the buckets reaches all within the round, and no rank gets more than a round ahead of any other.

// A message's tag says what its sender knows.
const (
	tagIdle  = iota // the round's last on this link, and no rank that the sender has heard of added to the round
	tagBusy         // the round's last, and some rank did
	tagEarly        // a bucket that left to make room, so another follows
)

// maxRefills is how often a rank replaces its own items before a round. With two ranks, that fills a message to 15/16 of the
// limit in place of half. Without a bound, a rank that sent only to itself would keep the others waiting.
const maxRefills = 3

// admit adds items of this rank's to the coming round, which has room for them.
func (r *Router[T]) admit(items []T) {
	r.added = r.added || len(items) > 0
	r.sort(items, home+1)
}

func (r *Router[T]) admitBacklog() {
	next := r.inbox[:min(r.backlog.Len(), r.Room())]
	for i := range next {
		next[i] = r.backlog.Pop()
	}
	r.admit(next)
}

// relieve moves items out of a full router. The backlog may fill it again.
func (r *Router[T]) relieve() {
	if len(r.buckets[home]) == 0 || r.refills == maxRefills {
		r.round()
		return
	}
	r.refills++
	r.handleOwn()
	r.admitBacklog()
}

// postpone keeps the handler's items for later rounds. To wait for room would deadlock, as only handlers make any.
func (r *Router[T]) postpone(items []T) {
	backlog := r.backlog.Len() + len(items)
	if backlog > MaxBacklog {
		r.fail(fmt.Errorf("%w: the handler has sent over %d items that wait for a round", mpi.ErrInvalid, MaxBacklog))
		return
	}
	for _, item := range items {
		r.backlog.Push(item)
	}
	r.counters.PeakBacklog = max(r.counters.PeakBacklog, backlog)
}

// round runs one, and starts the next with the backlog. It reports whether any rank had added to it.
func (r *Router[T]) round() (busy bool) {
	busy, r.added, r.refills = r.added, false, 0
	r.counters.Rounds++
	for _, s := range r.stages {
		tag := tagIdle
		if busy {
			tag = tagBusy
		}
		for link := s.first; link < s.end && r.err == nil; link++ {
			r.sends = append(r.sends, r.post(link, tag))
		}
		r.handleOwn() // while the messages travel
		for _, source := range s.sources {
			busy = r.receive(source, s) || busy
		}
	}
	r.handleOwn()
	r.fail(mpi.WaitAll(r.sends...))
	r.sends = r.sends[:0]
	r.admitBacklog()
	return busy
}

// post starts to send a bucket, and empties it. Nothing may be added to it until the send has ended.
func (r *Router[T]) post(link, tag int) mpi.Request {
	r.counters.Messages++
	return mpi.Isend(r.comm, r.take(link), r.links[link], tag)
}

func (r *Router[T]) take(link int) []T {
	items := r.buckets[link]
	r.buckets[link] = items[:0]
	r.held -= len(items)
	return items
}

// receive takes a source's messages of this round, and reports whether the source knew the round to be busy.
func (r *Router[T]) receive(source int, s stage) (busy bool) {
	for r.makeRoom(source); r.err == nil; r.makeRoom(source) {
		status, err := mpi.Recv(r.comm, r.inbox, source, mpi.AnyTag)
		if r.fail(err); err != nil {
			break
		}
		if items := r.inbox[:status.Count]; s.end < len(r.links) {
			r.sort(items, s.end)
		} else { // the last stage, which only this rank's items reach
			r.counters.PeakHeld = max(r.counters.PeakHeld, r.held+len(items))
			r.handle(items)
		}
		if status.Tag != tagEarly {
			return status.Tag == tagBusy
		}
	}
	return false
}

// makeRoom empties buckets, this rank's own and then the fullest, until the source's next message is within the limit.
func (r *Router[T]) makeRoom(source int) {
	if r.held == 0 || r.err != nil {
		return
	}
	envelope, err := r.comm.Probe(source, mpi.AnyTag)
	if r.fail(err); err != nil {
		return
	}
	count, err := mpi.Count[T](envelope)
	if r.fail(err); count > r.Room() {
		r.handleOwn()
	}
	for count > r.Room() && r.err == nil {
		r.sendEarly(r.fullest())
	}
}

func (r *Router[T]) fullest() (link int) {
	for i, bucket := range r.buckets {
		if len(bucket) > len(r.buckets[link]) {
			link = i
		}
	}
	return link
}

// sendEarly cannot wait for its send, as the receiver may be at an earlier stage, and doing the same.
func (r *Router[T]) sendEarly(link int) {
	request := r.post(link, tagEarly)
	_, done, err := request.Test()
	if r.fail(err); !done {
		r.sends, r.buckets[link] = append(r.sends, request), nil
	}
}

// sort puts each item into its bucket: this rank's own, or that of a link from first on. The earlier ones have been sent.
func (r *Router[T]) sort(items []T, first int) {
	owner, route, buckets := r.config.Owner, r.route, r.buckets
	for _, item := range items {
		rank := owner(item)
		if uint(rank) >= uint(len(route)) {
			r.fail(fmt.Errorf("%w: the owner of %v is %d, and there are %d ranks", mpi.ErrInvalid, item, rank, len(route)))
			return
		}
		link := route[rank]
		if uint(link-1) < uint(first-1) { // home wraps round, which saves a branch that could not be predicted
			r.fail(fmt.Errorf("%w: the owner of %v is %d here, but not at the rank that sent it", mpi.ErrMismatch, item, rank))
			return
		}
		buckets[link] = append(buckets[link], item)
	}
	r.held += len(items)
	r.counters.PeakHeld = max(r.counters.PeakHeld, r.held)
}

func (r *Router[T]) handleOwn() { r.handle(r.take(home)) }

func (r *Router[T]) handle(items []T) {
	if len(items) > 0 && r.err == nil {
		r.handling = true
		r.fail(r.config.Handle(r, items))
		r.handling = false
	}
}
