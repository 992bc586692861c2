package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newSim(t *testing.T, words string, more ...string) *job {
	return newCommand(t, append(strings.Fields("sim "+words), more...)...)
}

func TestSimTimesACollectiveTheSameWayTwice(t *testing.T) {
	t.Parallel()
	const words = "allreduce -n 8 --network leaf-spine:4:2 --algorithms allreduce=ring --loss 1% --controller dcqcn --rate 25G --seed "
	lines := newSim(t, words+"1").succeed()
	assert.Contains(t, lines, "work         Allreduce of 65536 bytes, by ring")
	assert.Contains(t, lines, "protocol     roce, tail probe on, controller dcqcn:25G")
	assert.Contains(t, lines, "Simulated results, with seed 1:")
	assert.Equal(t, lines, newSim(t, words+"1").succeed())
}

func TestSimWritesTimesAndACaptureOfAList(t *testing.T) {
	t.Parallel()
	flows, capture := writeFile(t, "src,dst,bytes,start_us\n0,2,10K,0\n1,2,100,50\n"), filepath.Join(t.TempDir(), "sim.pcapng")
	o := newSim(t, "--csv - --flows", flows, "--capture", capture).run()
	require.Zero(t, o.status, o.stderr)
	assert.Regexp(t, `^flow,src,dst,bytes,start_us,ideal_us,simulated_fct_us,.*\n0,0,2,10240,0.000,18.192,\d.*\n1,1,2,100,50.000,10.080,\d.*\n$`, o.stdout)
	assert.Contains(t, o.stderr, "for 2 of 2 flows")

	writes := newCommand(t, "dump", "--opcode", "write", "--rank", "1", capture).succeed()
	require.Len(t, writes, 1)
	assert.Contains(t, writes[0], "len=100")
	file, err := os.ReadFile(capture)
	require.NoError(t, err)
	assert.Contains(t, string(file), "Simulated")
}

func TestSimReplacesOnlyFilesOfTheSameKind(t *testing.T) {
	t.Parallel()
	times, capture := filepath.Join(t.TempDir(), "times.csv"), filepath.Join(t.TempDir(), "sim.pcapng")
	for _, work := range []string{"ring", "barrier", "ring"} {
		newSim(t, work+" -n 2", "--csv", times, "--capture", capture).succeed()
	}
	flows := writeFile(t, "src,dst,bytes\n0,1,100\n")
	for _, flag := range []string{"--csv", "--capture"} {
		assert.Contains(t, newSim(t, "ring -n 2", flag, flows).run().stderr, "exists and is another kind of file")
	}
	assert.Contains(t, newSim(t, "ring -n 2", "--csv", times, "--capture", times).run().stderr, "named twice")
}

func TestSimRefusesMistakesAndKeepsTheFiles(t *testing.T) {
	t.Parallel()
	const list = "0 9 100\n"
	kept := writeFile(t, list)
	for words, want := range map[string]string{
		"":                                           "give one pattern or collective",
		"gossip":                                     "neither one of the patterns",
		"all-to-all -n 65536":                        "TiB of memory",
		"alltoall -n 65536 -s 1G":                    "of memory",
		"allgather -n 64 -s 16M --memory 4G":         "GiB of memory",
		"bcast -s 3":                                 "multiple of 8",
		"ring -n 17 --network fat-tree:4":            "room for 16 hosts",
		"ring --network fat-tree:5":                  "even number",
		"ring --ecn 200K:5K:0.1":                     "LOW below HIGH",
		"ring --ecn 2M":                              "would mark nothing",
		"ring -s 64,000":                             "commas part a list",
		"ring --rate 25":                             "write 25G",
		"ring --rate 10GB/s":                         "bytes a second",
		"ring --wire iwarp-tcp --buffer 10K":         "--buffer applies only to",
		"ring --spray":                               "--spray applies only to",
		"ring --wire iwarp-tcp --pfc 100K":           "TCP knows no",
		"ring --wire iwarp-udp --recovery go-back-n": "needs the wire roce",
		"-n 4 --flows":                               "names rank 9",
		"--flows":                                    "named twice",
	} {
		more := []string{"--csv", kept}
		if strings.HasSuffix(words, "--flows") {
			more = []string{kept, "--csv", kept}
		}
		o := newSim(t, words, more...).run()
		assert.Equal(t, 1, o.status, words)
		assert.Contains(t, o.stderr, want, words)
	}
	after, err := os.ReadFile(kept)
	require.NoError(t, err)
	assert.Equal(t, list, string(after))
}
