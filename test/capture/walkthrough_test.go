package capture

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

var update = flag.Bool("update", false, "replace the pictures of the walk-through")

func TestWalkthrough(t *testing.T) {
	if !*update {
		testenv.Slow(t)
	}
	const docs = "../../docs"
	page, err := os.ReadFile(filepath.Join(docs, "walkthrough.md"))
	require.NoError(t, err)
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script.Write(block[1])
	}
	shell := proc.New(t, "sh", "-ec", script.String())
	shell.Dir, shell.Env = t.TempDir(), append(os.Environ(), "PATH="+filepath.Dir(programs.Path(t, "verbena"))+":"+os.Getenv("PATH"))
	o := shell.Run()
	require.Zero(t, o.Status, o.Stderr)
	t.Log(o.Stdout)

	assert.Equal(t, strings.Count(script.String(), "verbena run")+1, strings.Count(o.Stdout, "262144 bytes arrived intact"), "one is in a loop")
	assert.Equal(t, 4, strings.Count(o.Stderr, ": fired for 1 of"), o.Stderr)
	assert.Regexp(t, `(?s) REQ .* REP .*\{rendezvous .*\{cts .* WRITE First `, o.Stdout)
	assert.Regexp(t, `(?s)fate="lost at rank 1: drop opcode=write nth=20".*held=.*\[NAK.*\[retransmitted\]`, o.Stdout)
	assert.Regexp(t, `(?s)fate="lost at rank 1: drop opcode=0x09 nth=1".*WRITE Last[^\n]*\[retransmitted\]`, o.Stdout)

	pictures := regexp.MustCompile(`\(pictures/(\S+)\)`).FindAllSubmatch(page, -1)
	require.NotEmpty(t, pictures)
	for _, match := range pictures {
		picture, err := os.ReadFile(filepath.Join(shell.Dir, string(match[1])))
		require.NoError(t, err)
		assert.Regexp(t, `<path stroke="#cc0000" fill="none" d="M`, string(picture), "the lost packet has a ring")
		kept := filepath.Join(docs, "pictures", string(match[1]))
		if *update {
			require.NoError(t, os.WriteFile(kept, picture, 0o666))
		}
		assert.FileExists(t, kept)
	}
}
