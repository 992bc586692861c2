package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinesOfRanksDoNotMix(t *testing.T) {
	everywhere(t, func(t *testing.T, newJob func(...string) *job) {
		const dribble = `i=0; while [ $((i += 1)) -le 300 ]; do printf $PMI_RANK; printf ' says '; echo $PMI_RANK; done
			printf "$PMI_RANK ends"`
		var want []string
		for rank := range 4 {
			want = append(want, fmt.Sprint(rank, " ends"))
			want = append(want, slices.Repeat([]string{fmt.Sprint(rank, " says ", rank)}, 300)...)
		}
		assert.Equal(t, want, newJob("-n", "4", "sh", "-c", dribble).succeed())
	})
}

func TestStreamsStayApartAndUnchanged(t *testing.T) {
	assert.Equal(t, outcome{stdout: "a\nb", stderr: "c"}, newJob(t, "sh", "-c", `printf 'a\nb'; printf c >&2`).run())
}

func TestOnlyRankZeroGetsInputL3(t *testing.T) {
	input := make([]byte, 10<<20)
	rand.Read(input[:len(input)/2]) // the rest is one long line
	everywhere(t, func(t *testing.T, newJob func(...string) *job) {
		j := newJob("-n", "3", "cat")
		j.Stdin = bytes.NewReader(input)
		o := j.run()
		assert.Zero(t, o.status, o.stderr)
		assert.Zero(t, strings.Compare(string(input), o.stdout), "the output differs from the input")
	})
}

func TestUnreadInputHoldsNothingUp(t *testing.T) {
	endless, err := os.Open("/dev/zero")
	require.NoError(t, err)
	defer endless.Close()
	j := newJob(t, "-n", "2", rankProgram, "init,meet,finalize")
	j.Stdin = endless
	assert.Len(t, j.succeed(), 2)
}

func TestOutputOfFilterOutlivesRank(t *testing.T) {
	assert.Equal(t, []string{"late"}, newJob(t, "sh", "-c", "echo late | cat &").succeed())
}

func TestClosedOutputEndsTheJob(t *testing.T) {
	j := newJob(t, "-n", "2", "yes")
	out := j.startPiped()
	require.NoError(t, out.Close())
	o := j.wait()
	assert.Equal(t, 141, o.status)
	assert.Contains(t, o.stderr, "broken pipe")
}
