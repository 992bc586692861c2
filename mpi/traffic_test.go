package mpi_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestRandomTrafficArrivesOnceAndInOrder(t *testing.T) { sweep(t, 33, randomTraffic) }

func randomTraffic(t *testing.T, tr trial) {
	ranks := tr.ranks()
	letters := make([]letter, 100+4*ranks)
	for i := range letters {
		n := tr.IntN(pick(tr.Rand, 2, 100, 100, 100, 3000, 3000))
		if tr.IntN(20) == 0 {
			n = pick(tr.Rand, maxEager, maxEager+1, tr.IntN(maxLetter))
		}
		// Low ranks are busier, so that even a large job has pairs with a queue between them.
		letters[i] = newLetter(tr, tr.IntN(1+tr.IntN(ranks)), tr.IntN(1+tr.IntN(ranks)), 4, n)
	}
	exchange(t, tr, ranks, letters, mpi.WithUnexpectedLimit(pick(tr.Rand, 0, 0, 1, 3, 16), pick(tr.Rand, 0, 0, 1, 500, 8*kib)))
}

// Each sender has many times more messages than credit, so most receives need one that is still held there.
func TestStarvedSendersServeReceivesOutOfOrder(t *testing.T) {
	sweep(t, 40, func(t *testing.T, tr trial) {
		ranks, tags := 2+tr.IntN(5), pick(tr.Rand, 2, 8, 50)
		letters := make([]letter, 300)
		for i := range letters {
			letters[i] = newLetter(tr, tr.IntN(ranks), 0, tags, tr.IntN(200))
		}
		exchange(t, tr, ranks, letters, mpi.WithUnexpectedLimit(pick(tr.Rand, 1, 2, 5, 12), pick(tr.Rand, 0, 100, 400)))
	})
}

func TestASeedGivesTheSameTraceTwice(t *testing.T) {
	testenv.Heavy(t)
	t.Parallel()
	eachWire(t, func(t *testing.T, wire mpi.Wire) {
		for _, property := range []func(*testing.T, trial){randomTraffic, randomCollectives} {
			trace := func(seed uint64) uint64 {
				tr := newTrial(wire, seed)
				property(t, tr)
				return tr.network.Trace()
			}
			first, second := trace(1), trace(5)
			require.Equal(t, first, trace(1))
			require.Equal(t, second, trace(5))
			require.NotEqual(t, first, second)
		}
	})
}

const maxLetter = 150 * kib

// An address is a message's envelope or a receive's pattern, on the world (0) or its duplicate (1).
type address struct{ comm, source, tag int }

// meets reports whether one message could fit both.
func (a address) meets(b address) bool {
	return a.comm == b.comm &&
		(a.source == b.source || a.source == mpi.AnySource || b.source == mpi.AnySource) &&
		(a.tag == b.tag || a.tag == mpi.AnyTag || b.tag == mpi.AnyTag)
}

// A letter is a message that is planned.
type letter struct {
	address
	dest int
	data []byte
}

func newLetter(tr trial, source, dest, tags, n int) letter {
	return letter{address{pick(tr.Rand, 0, 0, 1), source, tr.IntN(tags)}, dest, payload(tr.IntN(mib), n)}
}

// exchange has each rank send its letters in order, while it receives in random order.
func exchange(t *testing.T, tr trial, ranks int, letters []letter, opts ...mpi.Option) {
	simulateOn(t, tr.network, ranks, func(world *mpi.Comm, h *sim.Host) {
		dup, err := world.Dup()
		require.NoError(t, err)
		comms, r := []*mpi.Comm{world, dup}, tr.forRank(world.Rank())
		join := spawn(h, func() {
			var sends []mpi.Request
			for _, l := range letters {
				if l.source == world.Rank() {
					dawdle(r, h)
					sends = append(sends, mpi.Isend(comms[l.comm], l.data, l.dest, l.tag))
				}
			}
			require.NoError(t, mpi.WaitAll(sends...))
		})
		due := slices.DeleteFunc(slices.Clone(letters), func(l letter) bool { return l.dest != world.Rank() })
		var bufs [][]byte
		for len(due) > 0 {
			patterns := choosePatterns(r, due)
			requests := make([]mpi.Request, len(patterns))
			for i, p := range patterns {
				if i == len(bufs) {
					bufs = append(bufs, make([]byte, maxLetter))
				}
				dawdle(r, h)
				requests[i] = mpi.Irecv(comms[p.comm], bufs[i], p.source, p.tag)
			}
			for i, request := range requests {
				status, err := request.Wait()
				require.NoError(t, err)
				due = strikeOff(t, due, patterns[i], status, bufs[i])
			}
		}
		join()

		// A duplicate would be ahead of this last message.
		require.NoError(t, world.Barrier())
		requireUsable(t, world)
		requireUsable(t, dup)
	}, opts...)
}

// choosePatterns returns receives that will all be satisfied, whichever messages the earlier ones take.
func choosePatterns(r *rand.Rand, due []letter) (patterns []address) {
	for range 1 + r.IntN(8) {
		p := pick(r, due...).address
		p.source, p.tag = pick(r, p.source, p.source, mpi.AnySource), pick(r, p.tag, p.tag, mpi.AnyTag)
		spare := 0
		for _, l := range due {
			if p.meets(l.address) {
				spare++
			}
		}
		for _, rival := range patterns {
			if p.meets(rival) {
				spare--
			}
		}
		if spare > 0 {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// strikeOff is MPI's rule of order: in the order of posting, each receive gets its source's oldest message that matches.
func strikeOff(t *testing.T, due []letter, pattern address, status mpi.Status, buf []byte) []letter {
	i := slices.IndexFunc(due, func(l letter) bool { return l.source == status.Source && pattern.meets(l.address) })
	require.NotEqual(t, -1, i, "%+v got %+v, which is not due", pattern, status)
	require.Equal(t, mpi.Status{Source: due[i].source, Tag: due[i].tag, Count: len(due[i].data)}, status, "%+v", pattern)
	requireSame(t, due[i].data, buf[:status.Count])
	return slices.Delete(due, i, i+1)
}
