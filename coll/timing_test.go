package coll_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/offload"
)

func TestBarrierHoldsEveryoneUntilTheLastArrives(t *testing.T) {
	eachForm(t, only(coll.Barrier), func(t *testing.T, f form, rng *rand.Rand) {
		for _, size := range upTo33Ranks(rng) {
			for _, late := range rng.Perm(size)[:min(size, int(testenv.Seeds(5, 33)))] {
				j := f.sample(rng, size).prepare(t)
				j.runWithout(late)
				for _, r := range j.ranks {
					require.Empty(t, r.finishes, "rank %d left before rank %d came to %v", r.id, late, j.trial)
				}
				j.admit(late)
				j.check(t)
			}
		}
	})
}

func TestRunFailedAtAnyMomentFinishesOnce(t *testing.T) {
	eachForm(t, anyKind, func(t *testing.T, f form, rng *rand.Rand) {
		for range testenv.Seeds(1, 20) {
			tr := f.sample(rng, 2+rng.IntN(5))
			tr.count = min(tr.count, 3)
			moments := failAt(t, tr, -1)
			for _, moment := range rng.Perm(moments)[:min(moments, int(testenv.Seeds(20, 1000)))] {
				failAt(t, tr, moment)
			}
		}
	})
}

// failAt fails one rank at the given moment, and the others some time later. It returns how many moments there were.
func failAt(t *testing.T, tr *trial, moment int) (moments int) {
	j, errLost := tr.prepare(t), errors.New("a rank is lost")
	fail := func(r *rank) {
		if len(r.finishes) == 0 {
			r.run.Fail(errLost)
		}
	}
	j.onEvent = func() {
		if moments++; moments-1 == moment {
			for _, r := range j.ranks {
				j.later(func() { fail(r) })
			}
			fail(oneOf(j.rng, j.ranks...))
		}
	}
	j.runWithout()

	require.Empty(t, j.faults, "moment %d of %v", moment, tr)
	for _, r := range j.ranks {
		require.Len(t, r.finishes, 1, "rank %d at moment %d of %v", r.id, moment, tr)
		if len(r.aborts) > 0 || r.finishes[0] != nil {
			require.Equal(t, []error{errLost, errLost}, slices.Concat(r.aborts, r.finishes), "moment %d of %v", moment, tr)
		} else if p := j.parts[r.id]; !slices.Equal(p.wantDst, p.dst[:len(p.wantDst)]) {
			require.Fail(t, "a wrong result passed for success", "rank %d at moment %d of %v", r.id, moment, tr)
		}
	}
	return moments
}

// receivedFrom lists the ranks whose data has come.
func (r *rank) receivedFrom() (peers []int) {
	for _, s := range r.sides {
		if s.Op == offload.Recv && s.Dst.Len > 0 && s.transfer == nil {
			peers = append(peers, s.Endpoint)
		}
	}
	return peers
}

func TestOnlyArrivalServesEarlyRanksWhileOneIsLate(t *testing.T) {
	const size = 9
	for _, kind := range []coll.Kind{coll.Alltoall, coll.Allgather} {
		for late := range size {
			served := func(choice string) (pairs int) {
				j := forced(t, kind, choice, size, 100).prepare(t)
				j.eager = false
				j.runWithout(late)
				for _, r := range j.ranks {
					pairs += len(r.receivedFrom())
				}
				j.admit(late)
				j.check(t)
				return pairs
			}
			const earlyPairs = (size - 1) * (size - 2)
			assert.Equal(t, earlyPairs, served("arrival:1"), kind)
			assert.Equal(t, earlyPairs, served("arrival"), kind)
			assert.Less(t, served("pairwise"), earlyPairs, kind)
		}
	}
}

func TestRadixBoundsTheSendsUnderWay(t *testing.T) {
	for choice, want := range map[string]int{"pairwise:1": 1, "pairwise:3": 3, "arrival:1": 1, "arrival:3": 3} {
		j, most := forced(t, coll.Alltoall, choice, 12, 100).prepare(t), 0
		j.onEvent = func() {
			for _, r := range j.ranks {
				most = max(most, r.count(func(s *side) bool { return s.Op == offload.Send && s.A.Len > 0 && s.transfer != nil }))
			}
		}
		j.runWithout()
		j.check(t)
		assert.Equal(t, want, most, choice)
	}
}

// count is of the rank's transfers so far.
func (r *rank) count(wanted func(*side) bool) (n int) {
	for _, s := range r.sides {
		if wanted(s) {
			n++
		}
	}
	return n
}

func isMulticast(s *side) bool { return s.Op == offload.Multicast }

func TestOnlyShortDataIsMulticastBeforeAllHaveArrived(t *testing.T) {
	for bytes, want := range map[int]int{100: 1, 9 << 10: 0} {
		for late := 1; late < 11; late++ {
			j := forced(t, coll.Bcast, "multicast:3", 11, bytes).prepare(t)
			j.runWithout(late)
			assert.Equal(t, want, j.ranks[0].count(isMulticast))
			j.admit(late)
			j.check(t)
		}
	}
}

func TestMulticastKeepsWithinTheWindow(t *testing.T) {
	const window = 32 << 10
	for seed := range uint64(12) {
		tr := forced(t, coll.Bcast, "multicast:2/8K", 7, 5*window+int(seed))
		tr.setting.MulticastWindow, tr.seed = window, seed
		j := tr.prepare(t)
		j.onEvent = func() {
			for _, r := range j.ranks[1:] {
				awaited := 0
				for _, s := range j.ranks[0].sides {
					if isMulticast(s) && (r.shared[s.Tag] == nil || r.shared[s.Tag].transfer != nil) {
						awaited += s.A.Len
					}
				}
				if awaited > window {
					j.fault("rank %d has yet to take %d bytes", r.id, awaited)
				}
			}
		}
		j.runWithout()
		j.check(t)
	}
}
