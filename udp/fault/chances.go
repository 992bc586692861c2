package fault

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/verbena-mpi/verbena/udp"
)

// Faults are chances per datagram, from 0 for never to 1 for always.
type Faults struct {
	Loss      float64
	Duplicate float64
	// Reorder lets the next datagram pass, if one has arrived.
	Reorder float64
	// Corrupt flips one bit of the payload.
	Corrupt float64
	// Mark sets the ECN mark Congestion Experienced.
	Mark float64
}

// Counters say how many datagrams each fault has struck. One counts as reordered only if another really passed it.
type Counters struct {
	Lost, Duplicated, Reordered, Corrupted, Marked int
}

// Wrap returns a Link that receives from link, and leaves all else to it. It is for plain chances; [Plan.Wrap] has more.
// It owns link, even if it fails.
func Wrap(link udp.Link, seed uint64, faults Faults) (*Link, error) {
	var rules []rule
	chances := [...]float64{
		drop: faults.Loss, duplicate: faults.Duplicate, corrupt: faults.Corrupt, mark: faults.Mark, reorder: faults.Reorder,
	}
	for a, chance := range chances {
		if !(chance >= 0 && chance <= 1) {
			return nil, errors.Join(fmt.Errorf("fault: a chance must be from 0 to 1, not %v, in %+v", chance, faults), link.Close())
		}
		if chance > 0 {
			r := newRule(action(a))
			r.chance = chance
			rules = append(rules, r)
		}
	}
	return newLink(link, rules, Site{}, rand.NewPCG(seed, 0)), nil
}

// Counters returns the counts so far. It is safe from any goroutine.
func (l *Link) Counters() Counters {
	var fired [actions]int
	for i, count := range l.Tally() {
		fired[l.rules[i].action] += int(count.Fired)
		fired[drop] += int(count.Overflowed)
	}
	return Counters{fired[drop], fired[duplicate], fired[reorder], fired[corrupt], fired[mark]}
}
