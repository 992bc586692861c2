package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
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

func TestEachLineIsTaggedOnce(t *testing.T) {
	long := strings.Repeat("x", 100_000) // passes in pieces
	j := newJob(t, "--tag-output", "-n", "2", "sh", "-c", `[ $PMI_RANK = 0 ] && exec cat; echo trouble >&2`)
	j.Stdin = strings.NewReader("a\n\n" + long + "\nend")
	assert.Equal(t, outcome{stdout: "[0] a\n[0] \n[0] " + long + "\n[0] end", stderr: "[1] trouble\n"}, j.run())
}

func TestOutputGoesToFiles(t *testing.T) {
	everywhere(t, func(t *testing.T, newJob func(...string) *job) {
		dir := filepath.Join(t.TempDir(), "new")
		for _, word := range []string{"a long first", "second"} {
			o := newJob("--output-dir", dir, "-n", "2", "sh", "-c", `printf "$0 $PMI_RANK"; echo trouble $PMI_RANK >&2`, word).run()
			assert.Equal(t, outcome{}, o)
		}
		for name, want := range map[string]string{"0.out": "second 0", "1.out": "second 1", "0.err": "trouble 0\n", "1.err": "trouble 1\n"} {
			assert.Equal(t, want, read(t, filepath.Join(dir, name)))
		}
	})
}

func TestStuckOutputIsNotTakenForASilentHost(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const size = 4 << 20
	j := newJob(t, onHosts("far", "--patience=1s", "head", "-c", fmt.Sprint(size), "/dev/zero")...)
	out := j.startPiped()
	time.Sleep(7 * time.Second)
	n, err := io.Copy(io.Discard, out)
	require.NoError(t, err)
	assert.EqualValues(t, size, n)
	assert.Equal(t, outcome{}, j.wait())
}
