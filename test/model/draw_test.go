package model

import (
	"math"
	"math/rand/v2"
	"time"
)

// dice are the source of all that a seed decides. The simulator runs one goroutine at a time, so all ranks share them.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// span returns a duration between two others, with each order of magnitude as likely as the next.
func (d dice) span(low, high time.Duration) time.Duration {
	return time.Duration(float64(low) * math.Pow(float64(high)/float64(low), d.Float64()))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func shuffle[T any](d dice, s []T) {
	d.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
