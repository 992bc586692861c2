package model

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// A rift is a grave fault between two ranks, after which either may take the other for dead.
type rift struct {
	from, to int
	since    time.Duration
	forGood  bool
}

func (r *run) sever(parts func(a, b *sim.Host) bool, forGood bool) {
	for from, a := range r.hosts {
		for to, b := range r.hosts {
			if from != to && parts(a, b) {
				r.rifts = append(r.rifts, rift{from, to, r.network.Now(), forGood})
			}
		}
	}
}

// A blackout is a fault of the network between some hosts, however brief.
type blackout struct {
	parts func(a, b *sim.Host) bool
	until time.Duration
}

// noteFarewell is for a rank that has just left. It repeats its last acknowledgement only briefly, so a peer from which a
// blackout hides that cannot tell it from a rank that has died.
func (k *rank) noteFarewell(begun time.Duration) {
	const firstRepeats = 100 * time.Millisecond
	for other, h := range k.hosts {
		hidden := func(b blackout) bool { return b.until > begun+firstRepeats && b.parts(k.h, h) }
		if other != k.self && slices.ContainsFunc(k.blackouts, hidden) {
			k.rifts = append(k.rifts, rift{from: other, to: k.self, since: begun})
		}
	}
}

// isCutOff reports whether two ranks have had no contact since the given time, and never will.
func (r *run) isCutOff(a, b int, since time.Duration) bool {
	return slices.ContainsFunc(r.rifts, func(f rift) bool { return f.from == a && f.to == b && f.forGood && f.since <= since })
}

// hearsOf reports whether a rank could have news, also through others, of what another found after the given time.
func (k *rank) hearsOf(other int, since time.Duration) bool {
	reached := []int{k.self}
	for i := 0; i < len(reached); i++ { // the list grows meanwhile
		for next := range k.ranks {
			if !slices.Contains(reached, next) && !k.isCutOff(reached[i], next, since) {
				reached = append(reached, next)
			}
		}
	}
	return slices.Contains(reached, other)
}

// mayBlame reports whether this rank, or one that could tell it, has been unable to reach another for long enough. Brief faults
// and losses just before a grave one may have used up some of the patience.
func (k *rank) mayBlame(other int) bool {
	return slices.ContainsFunc(k.rifts, func(f rift) bool {
		noticed := f.since + k.patience/2
		unmarked := f.from == other && k.ranks[other].leaving // it does not say that it has left, for the sake of the rank that it lost
		return noticed <= k.h.Now() && (unmarked || f.to == other && k.hearsOf(f.from, f.since))
	})
}

// mayMiss reports whether an agreement may go on without a rank.
func (k *rank) mayMiss(other int) bool {
	return k.ranks[other].dropped || k.mayBlame(other) || k.muddled && k.ranks[other].mayHaveParted(k)
}

// learn notes the outcome of an agreement.
func (k *rank) learn(outcome string) {
	k.logf("rank %d: %s", k.self, outcome)
	k.history = append(k.history, outcome)
}

// mayHaveParted reports whether the rank has had other outcomes than another, or may be about to. It then stays out of that
// rank's agreements, although the two are in touch.
func (k *rank) mayHaveParted(other *rank) bool {
	n := min(len(k.history), len(other.history))
	return k.shrinking || !slices.Equal(k.history[:n], other.history[:n])
}

// excuse names the outcome of a call that failed for a good reason, and is empty otherwise.
func (k *rank) excuse(t *team, err error) string {
	gone, named := errors.AsType[*mpi.PeerError](err)
	troubled := t.revoked || len(k.rifts) > 0 || slices.ContainsFunc(k.ranks, func(o *rank) bool { return o != nil && o.dropped })
	switch {
	case errors.Is(err, mpi.ErrRevoked) && t.revoked:
		return "ErrRevoked"
	case errors.Is(err, mpi.ErrClosed) && k.dropped:
		return "ErrClosed"
	case !named || !troubled || !slices.Contains(t.members, gone.Rank):
	case errors.Is(err, mpi.ErrLeft):
		if k.ranks[gone.Rank].leaving {
			return "ErrLeft"
		}
	case isWithdrawal(gone.Err):
		return "withdrawal"
	case k.mayBlame(gone.Rank):
		return "unreachable"
	}
	return ""
}

// isWithdrawal reports whether a rank that can be reached has given up its part, as it does after a failure of its own.
func isWithdrawal(cause error) bool {
	return slices.ContainsFunc([]string{"closed the", "withdrew", "went while it held"}, func(words string) bool {
		return strings.Contains(cause.Error(), words)
	})
}

// ok judges the end of a call on a team's communicator, and reports whether it succeeded.
func (k *rank) ok(t *team, call string, err error) bool {
	if k.journal != nil {
		k.logf("rank %d: %s: %v", k.self, call, err)
	}
	if err == nil {
		k.seen[call]++
		return true
	}
	excuse := k.excuse(t, err)
	k.must(excuse != "", "%s failed without cause: %v", call, err)
	k.seen[excuse]++
	return false
}
