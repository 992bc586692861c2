package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

func newTune(t *testing.T, args ...string) *job {
	return newCommand(t, append([]string{"tune"}, args...)...)
}

// tuneLongEnough does as tune advises, since a busy machine measures less in the same time.
func tuneLongEnough(t *testing.T, tuning func(time string) *job) outcome {
	for limit := 3 * time.Second; ; limit *= 3 {
		if o := tuning(limit.String()).run(); limit > 20*time.Second || !strings.Contains(o.stderr, "too short to measure") {
			require.Zero(t, o.status, o.stderr)
			return o
		}
	}
}

var finding = regexp.MustCompile(`(?m)^# (\w+) of (\d+) bytes on (\d+) ranks: (\S+)`)

func TestTunedTableIsObeyed(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "an older table")
	o := tuneLongEnough(t, func(time string) *job {
		tuning := newTune(t, onHosts(twoHosts, "-n", "3", "--groups", "2", "-s", "16,32K", "-t", time, "-o", path, "--progress", "allreduce", "barrier")...)
		tuning.Env = append(tuning.Env, "VERBENA_TUNING="+path)
		return tuning
	})
	assert.Contains(t, o.stderr, "[1/6] Barrier of 0 bytes on 3 ranks: ")

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	findings := finding.FindAllStringSubmatch(string(text), -1)
	require.NotEmpty(t, findings)
	for _, f := range findings {
		if f[3] == "3" { // a job of two may be less crowded than two ranks of three
			job := newBench(t, strings.ToLower(f[1]), "-s", f[2], "-n", f[3], "--tuning", path, "--json")
			assert.Equal(t, f[4], decodeResults(t, job.succeed())[0].Algorithm, f[0])
		}
	}
}

func TestTuneTriesEveryCollective(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	o := tuneLongEnough(t, func(time string) *job { return newTune(t, "-n", "3", "-s", "64", "-t", time, "--reproducible") })
	assert.NotContains(t, o.stderr, "[1/", "progress is for a terminal")
	if o.stderr == "" { // or else it says how many it had no time for
		assert.Len(t, finding.FindAllString(o.stdout, -1), 11)
	}
}

func TestFailedTuningKeepsTheOldTable(t *testing.T) {
	path := writeFile(t, "an older table")
	o := newTune(t, "-t", "1ns", "-o", path).run()
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "1ns was too short to measure anything")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "an older table", string(text))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func TestTuneRefusesMistakesAtOnce(t *testing.T) {
	dir := t.TempDir()
	for want, args := range map[string][]string{
		"2 or more ranks":            {"-n", "1"},
		`unknown collective "cast"`:  {"cast"},
		"Alltoallv is not measured":  {"alltoallv"},
		"--sizes must be multiples":  {"-s", "6"},
		"--groups must be from 2":    {"--groups", "3"},
		"--time must be positive":    {"-t", "0"},
		"takes no --tuning":          {"--tuning", "t"},
		"is not a regular file":      {"-o", dir},
		"cannot write the table in ": {"-o", filepath.Join(dir, "missing", "t")},
	} {
		o := newTune(t, slices.Concat(onHosts("127.0.0.1"), args)...).run()
		assert.Equal(t, 1, o.status, args)
		assert.Contains(t, o.stderr, want)
		assert.NotContains(t, o.stderr, "Welcome", "%v reached a host", args)
	}
}
