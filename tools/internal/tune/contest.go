package tune

import (
	"cmp"
	"slices"
	"time"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/tools/internal/bench"
)

const (
	// heatRounds is how often each entrant of a heat plays, unless it is hopeless. The best few go on.
	heatRounds, survivors = 3, 3
	// hopeless is how many times as long as the best an entrant may take, and still play again.
	hopeless = 2

	// A challenger must win all but one of the final's rounds, as chance does once in a hundred, and gain at least margin.
	finalRounds, finalLosses = 10, 1
	margin                   = 0.05

	maxLaps = 1000
)

// A contest finds the best algorithm for one case.
type contest struct {
	Case
	group  *mpi.Comm
	trial  *bench.Trial
	budget *budget
	turn   time.Duration // how long an entrant should play at a time
}

// An entrant is a choice, and how it has done.
type entrant struct {
	choice coll.Choice
	view   *mpi.Comm
	// best is its time in its best turn, which is the one least disturbed, or zero before the first.
	best time.Duration
}

// hold runs a contest in about the given time: a heat of algorithms and radices, a heat of segment sizes, and a final against
// the default. The final measures afresh, as the winner of a heat owes some of its lead to luck.
func hold(group *mpi.Comm, k Case, b *budget, share time.Duration) (f Finding, err error) {
	choices := candidates(k, group.CollGroup().Traits())
	turns := heatRounds*(len(choices)+survivors) + 2*finalRounds
	c := &contest{k, group, bench.NewTrial(k.Kind, group, k.Bytes), b, share / time.Duration(turns)}

	holder := &entrant{view: group}
	if _, err := c.play(holder); err != nil {
		return f, err
	}
	if holder.choice, err = c.choiceOf(group); err != nil {
		return f, err
	}
	field, err := c.heat(nil, choices)
	if err != nil {
		return f, err
	}
	choices = nil
	for _, e := range field {
		choices = append(choices, resegmented(e.choice, k.Bytes)...)
	}
	if field, err = c.heat(field, choices); err != nil {
		return f, err
	}
	f = Finding{Case: k, Traits: group.CollGroup().Traits(), Default: holder.choice, Best: holder.choice}
	if len(field) == 0 || field[0].choice == holder.choice {
		return f, nil
	}
	if f.Gain, err = c.final(holder, field[0]); f.Gain > 0 {
		f.Best = field[0].choice
	}
	return f, err
}

// choiceOf returns what the rule chooses in a view, without a message. It fails if that is forced and does not suit.
func (c *contest) choiceOf(view *mpi.Comm) (coll.Choice, error) {
	shape := coll.Shape{Group: view.CollGroup(), Kind: c.Kind, Bytes: c.Bytes, Unit: 1}
	if c.Kind.Reduces() {
		shape.Unit = elementSize
	}
	plan, err := coll.Build(&coll.Call{Shape: shape})
	if err != nil {
		return coll.Choice{}, err
	}
	return plan.Choice, nil
}

// heat adds entrants to a field, and returns the survivors, the best first. They take turns, so that drift affects all alike.
func (c *contest) heat(field []*entrant, choices []coll.Choice) ([]*entrant, error) {
	for _, choice := range choices {
		view, err := c.group.Using(c.Kind.String() + "=" + choice.String())
		if err != nil {
			return nil, err
		}
		if _, err := c.choiceOf(view); err == nil {
			field = append(field, &entrant{choice: choice, view: view})
		}
	}
	for round := 0; round < heatRounds && len(field) > 1; round++ {
		for _, e := range field {
			if _, err := c.play(e); err != nil {
				return nil, err
			}
		}
		slices.SortStableFunc(field, func(a, b *entrant) int { return cmp.Compare(a.best, b.best) })
		limit := hopeless * field[0].best
		field = slices.DeleteFunc(field, func(e *entrant) bool { return e.best > limit })
	}
	return field[:min(len(field), survivors)], nil
}

// final returns the share of the holder's time that the challenger saves, or zero if that may be noise.
func (c *contest) final(holder, challenger *entrant) (gain float64, err error) {
	pair, losses := [2]*entrant{holder, challenger}, 0
	var gains []float64
	for round := range finalRounds {
		var times [2]time.Duration
		for _, i := range [...]int{round % 2, 1 - round%2} {
			if times[i], err = c.play(pair[i]); err != nil {
				return 0, err
			}
		}
		if times[1] >= times[0] {
			losses++
		}
		if losses > finalLosses {
			return 0, nil
		}
		gains = append(gains, 1-times[1].Seconds()/times[0].Seconds())
	}
	if gain = median(gains); gain < margin {
		return 0, nil
	}
	return gain, nil
}

// play gives an entrant a turn, and returns the median time of a call, at the rank where it took longest. A barrier keeps
// each call from overlapping the next.
func (c *contest) play(e *entrant) (time.Duration, error) {
	if c.budget.left() <= 0 {
		return 0, errOutOfTime
	}
	// The first lap makes the connections and the list, and does not count.
	laps, err := c.run(e, 1)
	if err != nil {
		return 0, err
	}
	perLap := 2 * max(cmp.Or(e.best, laps[0]), 1) // with its barrier
	if laps, err = c.run(e, int(min(max(c.turn/perLap, 1), maxLaps))); err != nil {
		return 0, err
	}
	took := median(laps)
	e.best = min(cmp.Or(e.best, took), took)
	return took, nil
}

func (c *contest) run(e *entrant, n int) ([]time.Duration, error) {
	laps := make([]time.Duration, n)
	for i := range laps {
		if err := c.group.Barrier(); err != nil {
			return nil, err
		}
		start := time.Now()
		if err := c.trial.Call(e.view); err != nil {
			return nil, err
		}
		laps[i] = time.Since(start)
	}
	return c.budget.agree(c.group, laps)
}

func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}
