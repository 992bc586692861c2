package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/tools/internal/bench"
)

var briefly = []string{"--iterations", "3", "--rounds", "1", "--sizes", "8"}

func newBench(t *testing.T, args ...string) *job {
	return newCommand(t, slices.Concat([]string{"bench"}, briefly, args)...)
}

func decodeResults(t *testing.T, lines []string) []bench.Result {
	results := make([]bench.Result, len(lines))
	for i, line := range lines {
		require.NoError(t, json.Unmarshal([]byte(line), &results[i]), line)
	}
	return results
}

func TestBenchStartsItsOwnRanks(t *testing.T) {
	names := []string{"floor", "mpi-lat", "write-lat"}
	for _, where := range [][]string{nil, onHosts(twoHosts)} {
		results := decodeResults(t, newBench(t, slices.Concat(where, names, []string{"--json"})...).succeed())
		require.Len(t, results, len(names))
		for i, r := range results {
			assert.Equal(t, names[i], r.Measurement)
			assert.Equal(t, 2, r.Ranks)
		}
	}
}

func TestBenchTakesAWire(t *testing.T) {
	for _, wire := range mpi.Wires() {
		args := []string{"send-lat", "mpi-lat", "--json", "--wire", wire.String()}
		asRank := newJob(t, slices.Concat([]string{"-n", "2", verbena, "bench"}, briefly, args)...)
		results := decodeResults(t, slices.Concat(newBench(t, args...).succeed(), asRank.succeed()))
		require.Len(t, results, 4)
		for _, r := range results {
			assert.Equal(t, wire, r.Wire)
		}
	}
}

func TestBenchTakesANumberOfRanks(t *testing.T) {
	job := newBench(t, "-n", "3", "allreduce", "--json")
	assert.Equal(t, 3, decodeResults(t, job.succeed())[0].Ranks)
}

func TestBenchRunsAsARank(t *testing.T) {
	job := newJob(t, slices.Concat([]string{"-n", "4", verbena, "bench", "mpi-rate", "--json"}, briefly)...)
	results := decodeResults(t, job.succeed())
	require.Len(t, results, 1)
	assert.Equal(t, 4, results[0].Ranks)
}

func TestBenchStartsNoJobOfItsOwnWhereRanksAreToMeet(t *testing.T) {
	rank := newBench(t, "mpi-lat")
	rank.Env = append(rank.Env, "VERBENA_RANK=1", "VERBENA_SIZE=2")
	o := rank.run()
	assert.Empty(t, o.stdout)
	assert.Contains(t, o.stderr, "for the ranks to meet without a launcher, also set")
}

func TestBenchPrintsATable(t *testing.T) {
	lines := newBench(t, "write-bw").succeed()
	require.Len(t, lines, 2)
	assert.Equal(t, []string{"measurement", "wire", "bytes", "MB/s", "messages/s"}, strings.Fields(lines[0]))
	assert.Equal(t, []string{"write-bw", "roce", "8"}, strings.Fields(lines[1])[:3])
}

func TestBenchHelpNamesEveryMeasurement(t *testing.T) {
	assert.Subset(t, strings.Fields(strings.ReplaceAll(benchHelp, ",", "")), bench.Names())
}

func TestBenchRefusesBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"":                                    "nothing to measure",
		"write":                               `there is no measurement "write"`,
		"floor -n 3":                          "floor needs 2 ranks, not 3",
		"mpi-rate -n 3":                       "needs an even number of ranks",
		"barrier -n 1":                        "needs 2 or more ranks",
		"floor --sizes 8X":                    `"8X" is not a size`,
		"floor --sizes 2K":                    "takes none of the sizes",
		"floor --time 0":                      "--time must be positive",
		"floor --host=":                       "--host names no host",
		"mpi-bw --sizes 1G":                   "needs room for 64 messages",
		"read-lat --transport ud":             "needs a transport among [RC RD], not UD",
		"send-lat --transport xrc":            "it must be one of rc, rd, uc, ud",
		"send-lat --inline 100000000":         "but the device allows",
		"send-lat --idle-qps -1":              "--idle-qps must be from 0",
		"write-bw --depth 4 --signal-every 5": "--signal-every must be from 1 to 4, not 5",
		"write-bw --transport uc --sleeping-target": "--sleeping-target needs RC",
		"record-bw":                                    "the wire roce has no Write-Record",
		"record-bw --wire iwarp-tcp":                   "the wire iwarp-tcp has no Write-Record",
		"record-bw --wire iwarp-udp --sizes 0,64M":     "takes none of the sizes",
		"record-bw --drop 0,51":                        "--drop must be from 0 to 50, not 51",
		"record-bw --drop NaN":                         "--drop must be from 0 to 50, not NaN",
		"mpi-bw --drop 1":                              "mpi-bw cannot take --drop",
		"send-lat --transport ud --drop 1":             "send-lat cannot take --drop on UD",
		"write-bw --wire iwarp-tcp --drop 1":           "the wire iwarp-tcp has no packets of its own",
		"send-lat --wire ib":                           `unknown wire "ib"`,
		"send-lat --transport rd":                      "the wire roce has no RD",
		"send-lat --transport uc --wire iwarp-udp":     "the wire iwarp-udp has no UC",
		"send-lat --transport ud --wire iwarp-tcp":     "the wire iwarp-tcp has no UD",
		"write-lat --sleeping-target --wire iwarp-tcp": "has no completion that says the target has the data",
	} {
		t.Run(args, func(t *testing.T) {
			o := newBench(t, strings.Fields(args)...).run()
			assert.Equal(t, 1, o.status)
			assert.Contains(t, o.stderr, want)
			assert.Empty(t, o.stdout)
		})
	}
}
