package limits

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// The program does not exist and the remote shell fails, so a missing check starts no rank.
func TestCommandsPastALimitAreRefused(t *testing.T) {
	testenv.Slow(t)
	dir := t.TempDir()
	long := strings.Repeat("n", 4000)
	for name, text := range map[string]string{
		"huge":       "",
		"long-hosts": long + "[1-1000000]",
		"long-user":  long + "@n[1-1000000]",
		"long-nodes": "SwitchName=s Nodes=" + long + "[1-1000000]",
		"uneven":     "n[1-100000]\nlarge:900000",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	require.NoError(t, os.Truncate(filepath.Join(dir, "huge"), 64<<30))
	require.NoError(t, os.Symlink("out", filepath.Join(dir, "link")))

	for line, want := range map[string]string{
		"run -n 2000000000 absent": "at most 1048576 ranks",
		"run -n 100000 absent":     "at most 4096 ranks, and localhost would have 100000",
		"run --rsh false absent : -n 1048576 --host n[1-1000] absent":         "at most 1048576 ranks",
		"run --rsh false --host n[1-99999999999] absent":                      "more than 1048576 names",
		"run --rsh false --hostfile /dev/zero absent":                         "larger than 16 MiB",
		"run --rsh false --hostfile long-hosts absent":                        "more than 255 bytes",
		"run --rsh false --hostfile long-user absent":                         "not a user name",
		"run --rsh false --hostfile uneven absent":                            "large would have 900000",
		"run --tuning /dev/zero absent":                                       "not a regular file",
		"run --tuning huge absent":                                            "larger than 1 MiB",
		"run --topology huge absent":                                          "larger than 16 MiB",
		"run --topology long-nodes absent":                                    "more than 255 bytes",
		"run --rails 9 absent":                                                "from 1 to 8",
		"run --capture out --trace link absent":                               "link is named twice",
		"run --capture out --report ../" + filepath.Base(dir) + "/out absent": "out is named twice",
		"run --output-dir . --trace 0.out absent":                             "0.out is named twice",
		"bench send-bw --depth 2000000000":                                    "from 1 to 16384",
		"bench mpi-lat --sizes 1:1024G":                                       "from 0 to 1G",
		"sim allreduce -n 65536 --size 1T":                                    "this needs about",
		"sim random --count 2000000000":                                       "this needs about",
		"sim ring --network fat-tree:2000000":                                 "from 1 to 256",
		"sim --flows /dev/zero":                                               "line 1 is longer than",
		"dump /dev/zero":                                                      "not a capture",
	} {
		command := programs.Command(t, "verbena", strings.Fields(line)...)
		command.Dir = dir
		outcome := command.Run()
		assert.Equal(t, 1, outcome.Status, line)
		assert.Contains(t, outcome.Stderr, want, line)
	}
}
