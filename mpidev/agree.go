package mpidev

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/verbena-mpi/verbena/verbs"
)

// An agreement is led by the lowest rank that is present. It gathers the votes, has every rank hold the outcome, and only
// then lets them return. So if any has returned, all hold what it did, but for those that the leader took for dead. One of
// these may live to lead, so a rank that holds an offer appeals to it in place of a vote, and a leader repeats the latest
// offer that it hears of. If there is none, it may decide afresh.
//
// A rank that has returned answers with a recap of its latest outcome, which serves one that has lost only its link to the
// leader. For an earlier agreement it answers that it is out, like one that has closed the context, and the others go on
// without it.

// An Agreement is what all the members of a context that return from [Context.Agree] get.
type Agreement struct {
	// And is the bitwise AND of the flags, and Max the highest of the bids, of at least all ranks but the missing.
	And, Max uint64
	// Missing has the ranks that had died, left or closed the context, in order.
	Missing []int
}

type agreementID struct{ context, number uint64 }

// The steps, which an agreement's record names.
const (
	voteStep  = iota // flag, bid
	offerStep        // flag, bid; then a bit for each rank, set if it is missing
	holdStep         // the rank holds the offer
	commitStep
	reminderStep // from the leader to a rank that it is waiting for; the flag says whether it knows of an offer
	outStep
	appealStep // as an offer, with its author in the upper half of the step's word
	recapStep  // as an offer
)

// An offering is an outcome that a leader has offered.
type offering struct {
	Agreement
	author int // the later, the higher
}

type agreement struct {
	agreementID
	c *Context // nil until the rank has entered

	flag, bid uint64       // the rank's own
	votes     Agreement    // the sum of those that have come
	voted     map[int]bool // by peer number, as votes may come before the context exists
	out       map[int]bool
	holding   map[int]bool // nil until this rank has made its offer
	leader    int
	told      bool // the leader has its vote
	next      int  // the first rank that the leader may still be waiting for

	outcome   *offering // that it holds
	latest    *offering // of that and those in appeals
	committed bool
	ended     verbs.Cond
}

// Agree returns the same at every member that returns, whichever die meanwhile. The calls of the members match in order, and
// apart from collectives. It works in a revoked context, and cannot be cancelled.
func (c *Context) Agree(flag, bid uint64) (Agreement, error) {
	d := c.d
	defer d.enter().leave()
	switch {
	case !c.isOpen():
		return Agreement{}, ErrClosed
	case c.size > 8*maxPayload || c.id == mailboxID:
		return Agreement{}, fmt.Errorf("%w: an agreement can have %d members", ErrInvalid, 8*maxPayload)
	}
	a := d.agreementOf(agreementID{c.id, c.agreements})
	c.agreements++
	a.c, a.flag, a.bid = c, flag, bid
	a.count(d.config.Self, flag, bid)
	a.advance()
	err := d.await(context.Background(), &a.ended, func() bool { return a.committed || d.closing.begun })
	if !a.committed {
		delete(d.agreements, a.agreementID)
		return Agreement{}, cmp.Or(err, ErrClosed)
	}
	return Agreement{a.outcome.And, a.outcome.Max, slices.Clone(a.outcome.Missing)}, nil
}

func (d *Device) agreementOf(id agreementID) *agreement {
	if d.agreements == nil {
		d.agreements = map[agreementID]*agreement{}
	}
	if d.agreements[id] == nil {
		d.agreements[id] = &agreement{agreementID: id, votes: Agreement{And: ^uint64(0)}, voted: map[int]bool{}, out: map[int]bool{}}
	}
	return d.agreements[id]
}

// agreementsInOrder lists those that the rank has entered, alike in every run of the simulator.
func (d *Device) agreementsInOrder() []*agreement {
	entered := slices.DeleteFunc(slices.Collect(maps.Values(d.agreements)), func(a *agreement) bool { return a.c == nil })
	slices.SortFunc(entered, func(a, b *agreement) int {
		return cmp.Or(cmp.Compare(a.context, b.context), cmp.Compare(a.number, b.number))
	})
	return entered
}

func (a *agreement) count(peer int, flag, bid uint64) {
	a.voted[peer], a.votes.And, a.votes.Max = true, a.votes.And&flag, max(a.votes.Max, bid)
}

func (a *agreement) isPresent(rank int) bool {
	return !a.out[a.c.Member(rank)] && a.c.peer(rank).err == nil
}

func (a *agreement) tell(rank int, step, flag, bid uint64, rest []byte) {
	p := a.c.peer(rank)
	copy(p.record(agree, len(rest), a.context, a.number, step, flag, bid), rest)
	p.hurry()
}

func (a *agreement) tellAll(step, flag, bid uint64, rest []byte) {
	for rank := a.c.rank + 1; rank < a.c.size; rank++ {
		if a.isPresent(rank) {
			a.tell(rank, step, flag, bid, rest)
		}
	}
}

func (a *agreement) vote() {
	if o := a.outcome; o != nil {
		a.tell(a.leader, uint64(o.author)<<32|appealStep, o.And, o.Max, a.bitsOf(o.Missing))
	} else {
		a.tell(a.leader, voteStep, a.flag, a.bid, nil)
	}
}

func (a *agreement) advance() {
	c := a.c
	for a.leader < c.rank && !a.isPresent(a.leader) {
		a.leader, a.told = a.leader+1, false
	}
	if a.leader < c.rank {
		if !a.told {
			a.told = true
			a.vote()
		}
		return
	}
	if a.holding == nil && a.allHave(a.voted) {
		a.offer()
	}
	if a.holding != nil && a.allHave(a.holding) {
		a.tellAll(commitStep, 0, 0, nil)
		a.commit()
	}
}

// allHave reports whether every higher rank that is present is in the set.
func (a *agreement) allHave(set map[int]bool) bool {
	for a.next = max(a.next, a.c.rank+1); a.next < a.c.size; a.next++ {
		if !set[a.c.Member(a.next)] && a.isPresent(a.next) {
			return false
		}
	}
	return true
}

func (a *agreement) offer() {
	o := &offering{Agreement: a.votes, author: a.c.rank}
	for rank := range a.c.size {
		if rank < a.c.rank || rank > a.c.rank && !a.isPresent(rank) {
			o.Missing = append(o.Missing, rank)
		}
	}
	if a.latest != nil {
		o.Agreement = a.latest.Agreement
	}
	a.outcome, a.holding, a.next = o, map[int]bool{}, 0
	a.tellAll(offerStep, o.And, o.Max, a.bitsOf(o.Missing))
}

func (a *agreement) bitsOf(ranks []int) []byte {
	bits := make([]byte, (a.c.size+7)/8)
	for _, rank := range ranks {
		bits[rank/8] |= 1 << (rank % 8)
	}
	return bits
}

// learn decodes an offer and notes it. It returns nil for one that is malformed.
func (a *agreement) learn(author int, flag, bid uint64, missing []byte) *offering {
	if len(missing) != (a.c.size+7)/8 {
		return nil
	}
	o := &offering{Agreement{And: flag, Max: bid}, author}
	for rank := range a.c.size {
		if missing[rank/8]>>(rank%8)&1 != 0 {
			o.Missing = append(o.Missing, rank)
		}
	}
	if a.latest == nil || author > a.latest.author {
		a.latest = o
	}
	return o
}

func (a *agreement) commit() {
	a.committed, a.c.settled = true, a
	a.voted, a.out, a.holding = nil, nil, nil
	delete(a.c.d.agreements, a.agreementID)
	a.ended.Signal()
}

// awaited is a peer that it is waiting for.
func (a *agreement) awaited() *peer {
	if a.leader < a.c.rank {
		return a.c.peer(a.leader)
	}
	return a.c.peer(a.next)
}

// remind finds out which of the ranks that it waits for have died or will never come.
func (a *agreement) remind() {
	if a.leader < a.c.rank {
		a.vote()
		a.c.peer(a.leader).awaited = true
		return
	}
	for rank := a.next; rank < a.c.size; rank++ {
		if p := a.c.peer(rank); a.isPresent(rank) && !a.holding[p.number] && (a.holding != nil || !a.voted[p.number]) {
			a.tell(rank, reminderStep, word(a.latest != nil), 0, nil)
			p.awaited = true
		}
	}
}

// mayEnter reports whether the rank has yet to come to an agreement that it has not entered.
func (d *Device) mayEnter(id agreementID) bool {
	if c := d.contexts[id.context]; c != nil {
		return c.isOpen() && id.number >= c.agreements
	}
	return d.expecting > 0 && !d.isBuried(id.context)
}

func (p *peer) onAgree(id agreementID, step, flag, bid uint64, rest []byte) bool {
	d := p.d
	a := d.agreements[id]
	author, step := int(step>>32), step&math.MaxUint32
	switch {
	case a != nil && a.c != nil:
	// Once there is an outcome, a rank that is not in the agreement has returned, or is among the missing.
	case step == offerStep || step == appealStep || step == recapStep || step == reminderStep && flag != 0 || !d.mayEnter(id):
		if step != holdStep && step != commitStep && step != outStep && step != recapStep {
			p.standAside(id)
		}
		return true
	case step == voteStep:
		d.agreementOf(id).count(p.number, flag, bid)
		return true
	default:
		return step == reminderStep
	}
	switch step {
	case voteStep:
		a.count(p.number, flag, bid)
	case appealStep:
		if a.learn(author, flag, bid, rest) == nil {
			return false
		}
		a.voted[p.number] = true
	case recapStep:
		// A rank that knows of an offer keeps to it, as others may have returned with that.
		if a.latest != nil || a.outcome != nil {
			a.out[p.number] = true
		} else if a.outcome = a.learn(0, flag, bid, rest); a.outcome != nil {
			a.commit()
		} else {
			return false
		}
	case outStep:
		a.out[p.number] = true
	case holdStep:
		if a.holding == nil {
			return false
		}
		a.holding[p.number] = true
	default:
		if !a.follow(p, step, flag, bid, rest) {
			return false
		}
	}
	if !a.committed {
		a.advance()
	}
	return true
}

// standAside answers for an agreement that the rank is not in, and never will be.
func (p *peer) standAside(id agreementID) {
	if c := p.d.contexts[id.context]; c != nil && c.settled != nil && c.settled.agreementID == id && c.has(p) {
		a := c.settled
		a.tell(c.rankOf(p), recapStep, a.outcome.And, a.outcome.Max, a.bitsOf(a.outcome.Missing))
	} else {
		p.control(agree, id.context, id.number, outStep, 0, 0)
	}
}

// follow obeys a leader, unless a later one has spoken. That a rank leads shows that all below it are missing.
func (a *agreement) follow(p *peer, step, flag, bid uint64, missing []byte) bool {
	rank := a.c.rankOf(p)
	switch {
	case rank < 0 || rank >= a.c.rank:
		return false
	case rank < a.leader:
		return true
	case rank > a.leader:
		a.leader, a.told = rank, false
	}
	switch {
	case step == offerStep:
		o := a.learn(rank, flag, bid, missing)
		if o == nil {
			return false
		}
		a.outcome = o
		a.tell(rank, holdStep, 0, 0, nil)
	case step == commitStep && a.outcome != nil:
		a.commit()
	default:
		return step == reminderStep
	}
	return true
}
