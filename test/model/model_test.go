package model

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
)

var seedRange = flag.String("seeds", "", "run the seed `N`, or the range N-M, in place of the usual ones")

func seeds(t *testing.T) (first, last uint64) {
	if *seedRange == "" {
		return 0, testenv.Seeds(testenv.Scale[uint64](300, 4000), 100_000) - 1
	}
	from, to, isRange := strings.Cut(*seedRange, "-")
	first, err := strconv.ParseUint(from, 10, 64)
	if last = first; isRange && err == nil {
		last, err = strconv.ParseUint(to, 10, 64)
	}
	require.NoError(t, err, "-seeds takes N or N-M")
	require.LessOrEqual(t, first, last, "-seeds")
	return first, last
}

func TestSeeds(t *testing.T) {
	first, last := seeds(t)
	stage := newTheatre()
	if first == last {
		stage.journal = t.Logf
	}
	var ran uint64
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			ran++
			if _, err := stage.play(seed); err != nil {
				t.Fatal(err)
			}
		})
	}
	if ran >= 4000 {
		assert.Empty(t, slices.DeleteFunc(repertoire(), func(name string) bool { return stage.seen[name] > 0 }), "these never happened")
		t.Log(stage.seen)
	}
}

// repertoire is all that four thousand seeds must have shown.
func repertoire() []string {
	names := slices.Concat(blockingSends, otherSends, startedRecvs, blockingRecvs, formNames[:], derivations, epochKinds, uses, []string{
		"AnySource", "AnyTag", "empty message", "rendezvous", "several chunks", "ordered reduction", "long collective", "long access",
		"Post", "Wait", "Complete", "Unlock", "UnlockAll", "FlushAll", "FlushLocalAll", "Win.Close", "Win.Free",
		"Close", "Revoke", "Agree", "Shrink", "agreement on a death", "fewer ranks",
		"rails", "shared host", "tight limit", "clogged", "go-back-N", "multicast", "loss", "duplication", "reordering", "corruption", "overflow",
		"ErrCancelled send", "ErrCancelled receive", "ErrTruncate", "ErrRevoked", "ErrClosed", "ErrLeft", "ErrCutOff",
		"unreachable", "withdrawal",
	})
	for _, kind := range []faultKind{pause, outage, railLoss, partition, brokenLink, death, desertion} {
		names = append(names, string(kind))
	}
	for _, wire := range mpi.Wires() {
		names = append(names, wire.String())
	}
	for _, kind := range coll.Kinds() {
		names = append(names, kind.String())
		for _, a := range coll.Algorithms(kind) {
			names = append(names, a.String())
		}
	}
	return names
}

func TestASeedReplays(t *testing.T) {
	stage := newTheatre()
	for seed := range testenv.Seeds(testenv.Scale[uint64](20, 100), 2000) {
		first, _ := stage.play(seed)
		second, _ := stage.play(seed)
		require.Equal(t, first, second, "the packets of seed %d", seed)
	}
}
