package main

import (
	"bytes"
	"encoding/xml"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func figures(t *testing.T, args ...string) (string, error) {
	var out bytes.Buffer
	cmd := rootCommand()
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(t.Output())
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func read(t *testing.T, path ...string) string {
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// copyOfDocs returns a directory with the project's page and no results.
func copyOfDocs(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, writeFile(filepath.Join(dir, "performance.md"), []byte(read(t, "../../docs/performance.md"))))
	return dir
}

func TestTablesComeFromSavedResults(t *testing.T) {
	docs := copyOfDocs(t)
	require.NoError(t, writeFile(filepath.Join(docs, "figures/results.jsonl"), []byte(`
{"machine":{"cpu":"Abacus","cores":4,"linux":"6.1","go":"1.26"},"versions":{"MPICH":"5.0.2","Open MPI":"5.0.11"}}
{"trial":"2 plain latency:8","rounds":[
	{"verbena":4,"ompi":12,"ompi-ucx":8,"floor":3},{"verbena":10,"ompi":15,"floor":9},{"verbena":5,"mpich-ofi":20,"floor":4},{"ompi":15}]}
{"trial":"2 frames bandwidth:1048576 --link xdp","rounds":[{"verbena --link xdp":1048.576,"ompi":524.288}]}
{"trial":"2 local rate:8","rounds":[{"verbena":0.1,"mpich":0.4}]}
{"trial":"8 rate=1gbit bcast:4194304","rounds":[{"verbena":35800}]}
{"trial":"2 plain overlap-idle:4194304","rounds":[{"verbena":94,"ompi":3,"mpich-async":29}]}
`)))
	before := read(t, docs, "performance.md")
	_, err := figures(t, "draw", "--docs", docs)
	require.NoError(t, err)
	after := read(t, docs, "performance.md")
	for _, line := range []string{
		"A machine with 4 cores (Abacus), Linux 6.1 and Go 1.26, beside MPICH 5.0.2 and Open MPI 5.0.11.",
		"| Latency, 8 B | | 5.00 µs | 15.0 µs | 2.00 | 80% |",
		"| Bandwidth, 1 MiB, with `--link xdp` | offload off | 1,000 MB/s | 2,000 MB/s | 0.50 | |",
		"| Rate, 8 B | 2 | 10.0 million/s | 2.50 million/s | 4.00 |",
		"| Bcast, 4 MiB, and a barrier | 8 | 1 Gbit/s | 35.8 ms | not measured | |",
		"| The share of a 4 MiB `Ialltoall` that a sleep of its length hides | 2 | | 94% | 29% | |",
		"| Barrier | 8 | | not measured | not measured | |",
	} {
		assert.Contains(t, strings.Split(after, "\n"), line)
	}
	const lastMarker = "<!-- figures: end -->"
	assert.Equal(t, before[strings.LastIndex(before, lastMarker):], after[strings.LastIndex(after, lastMarker):])

	_, err = figures(t, "draw", "--docs", docs)
	require.NoError(t, err)
	assert.Equal(t, after, read(t, docs, "performance.md"), "drawing again changes nothing")
}

func TestPlotsShowWhoeverWasMeasured(t *testing.T) {
	p, err := openPage(copyOfDocs(t))
	require.NoError(t, err)
	for _, s := range p.sweeps {
		for i, trial := range s.trials {
			trial.rounds = rounds{{"verbena": float64(1 + i), "ompi": float64(3 * (1 + i))}}
		}
	}
	require.NoError(t, p.save())
	_, err = figures(t, "draw", "--docs", p.dir)
	require.NoError(t, err)
	for _, name := range []string{"latency", "bandwidth", "overlap"} {
		assert.Contains(t, read(t, p.path()), "](figures/"+name+".svg)")
		var svg struct {
			Labels []string `xml:"g>text"`
		}
		require.NoError(t, xml.Unmarshal([]byte(read(t, p.dir, "figures", name+".svg")), &svg))
		assert.Subset(t, svg.Labels, []string{"Verbena", "Open MPI, TCP", "0", "256 MiB"})
		assert.NotContains(t, svg.Labels, "The floor")
	}
}

func TestWordsSelectRowsAndPlots(t *testing.T) {
	p, err := openPage(copyOfDocs(t))
	require.NoError(t, err)
	assert.Len(t, p.trials(), len(p.rows)+len(p.sweeps)*len(sweepSizes), "two rows have one key")
	for words, want := range map[string][]int{
		"core latency:8": {1, 1}, // with loss and without
		"xdp":            {2, 1},
		"--multicast":    {1},
		"8 --rate=1gbit": {3},
		"plot latency":   {len(sweepSizes)},
		"shm put":        nil,
	} {
		var got []int
		for _, b := range p.batches(strings.Fields(words), 1) {
			got = append(got, len(b.trials))
		}
		assert.Equal(t, want, got, words)
	}
}

func TestTryMarksASizeThatIsSlowerThanTheNext(t *testing.T) {
	e := experiment{ranks: []int{2}, networks: []string{"loss=0.5,mtu=9000"}, trees: []string{"old", "new"}, flags: []string{""}}
	batches, err := e.batches([]string{"latency:2K,8,1001", "alltoall:1G"}, io.Discard)
	require.NoError(t, err)
	require.Len(t, batches[0], 3, "the alltoall needs too much memory")
	for i, output := range []string{"old:0 10\nnew:0 10.5\n", "a warning: 3\nold:0 10\nnew:0 20\n", "old:0 10\nnew:0 1e+01\n"} {
		got := map[string]float64{}
		parseOutput(output, got)
		require.Len(t, got, 2)
		batches[0][i].rounds = rounds{{"old": got["old:0"], "new": got["new:0"], "ompi": 40, "mpich-ofi": 30}}
	}
	var out strings.Builder
	printTrials(&out, batches[0])
	assert.Contains(t, out.String(), "2 ranks, mtu=9000,loss=0.5")
	assert.Regexp(t, `latency:1001 +new +20.0 µs +30.0 µs +mpich-ofi +1.50 +0.50x the first; SLOWER than 2 KiB by 2.00x\n`, out.String())
	assert.Equal(t, 1, strings.Count(out.String(), "SLOWER"))
}

func TestBadInputIsNamed(t *testing.T) {
	unmarked, garbled := t.TempDir(), copyOfDocs(t)
	require.NoError(t, writeFile(filepath.Join(unmarked, "performance.md"), []byte("<!-- figures: collectives -->\n<!-- figures: pairs -->\n<!-- figures: end -->\n")))
	require.NoError(t, writeFile(filepath.Join(garbled, "figures/results.jsonl"), []byte("{}\n{")))
	for want, args := range map[string][]string{
		`no workload "ping"`:                 {"try", "ping"},
		`"big" is not a size`:                {"try", "latency:big"},
		"not mtu=9":                          {"try", "latency", "--net", "frames,mtu=9"},
		"not rate=fast":                      {"try", "latency", "--net", "rate=fast"},
		`no peer "lam"`:                      {"try", "latency", "--against", "lam"},
		"ranks, not 1":                       {"try", "latency", "-n", "1"},
		"must be positive":                   {"try", "latency", "--rounds", "0"},
		"no results to draw":                 {"draw", "--docs", copyOfDocs(t)},
		"results.jsonl: unexpected EOF":      {"draw", "--docs", garbled},
		"no region from <!-- figures: colle": {"--docs", unmarked},
	} {
		_, err := figures(t, args...)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheLauncherLinksNoPlotting(t *testing.T) {
	packages, err := exec.Command("go", "list", "-buildvcs=false", "-deps", "../verbena").Output()
	require.NoError(t, err)
	assert.NotContains(t, string(packages), "gonum.org")
}
