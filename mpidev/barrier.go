package mpidev

import (
	"cmp"
	"math/bits"
)

// A barrier is how the ranks of a window meet, by dissemination. It is no collective, as it has to start from inside the
// engine when an epoch has drained, and to go on while the device closes. Once it has failed it always fails.
type barrier struct {
	w       *Window
	id      uint64
	rounds  []barrierRound
	round   int
	waiting bool // it has sent its part of the round
	err     error
}

type barrierRound struct {
	arrived int
	broken  error // follows those that arrived
}

const (
	fenceBarrier = iota
	farewellBarrier
)

func (w *Window) newBarrier(id uint64) barrier {
	return barrier{w: w, id: id, rounds: make([]barrierRound, bits.Len(uint(w.context.size-1)))}
}

// partner is the round's peer in a direction: 1 to send, and -1 to receive.
func (b *barrier) partner(direction int) *peer {
	c := b.w.context
	return c.peer((c.rank + c.size + direction<<b.round) % c.size)
}

// pass enters the barrier or goes on with it, and reports whether it has ended.
func (b *barrier) pass() bool {
	for b.err == nil && b.round < len(b.rounds) {
		if !b.waiting {
			b.waiting = true
			b.tell(nil)
		}
		switch r := &b.rounds[b.round]; {
		case r.arrived > 0:
			r.arrived--
			b.round, b.waiting = b.round+1, false
		case r.broken != nil || b.absence() != nil:
			b.abandon(cmp.Or(r.broken, b.absence()))
		default:
			return false
		}
	}
	b.round = 0
	return true
}

// absence is why the round's message will never come, or nil.
func (b *barrier) absence() error {
	p := b.partner(-1)
	if l := b.w.links[p.number]; l != nil && p.err == nil {
		return l.lost
	}
	return p.err
}

// inquire finds out whether the partner has the window. One that failed to make it may have said so before this rank had.
func (b *barrier) inquire() {
	if b.waiting {
		b.partner(-1).control(mark, b.w.config.ID, uint64(flushMark), word(false))
	}
}

func (b *barrier) tell(err error) {
	p := b.partner(1)
	p.expectant = p.expectant || err == nil
	p.controlFailure(round, err, b.w.config.ID, b.id, uint64(b.round))
}

// abandon tells every rank that could wait for this one.
func (b *barrier) abandon(err error) {
	if b.err == nil {
		for b.round = range b.rounds {
			b.tell(err)
		}
		b.err, b.waiting = err, false
	}
}

func (w *Window) onRound(id, round uint64, err error) bool {
	b := &w.fences
	if id == farewellBarrier {
		b = &w.farewell
	}
	if round >= uint64(len(b.rounds)) {
		return false
	}
	if r := &b.rounds[round]; err == nil {
		r.arrived++
	} else {
		r.broken = err
	}
	w.reconsider = true
	return true
}
