package main

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withoutVerbena returns a remote shell to hosts on which verbena's path leads nowhere. Its input passes through filter.
func withoutVerbena(t *testing.T, filter string) string {
	return script(t, `command=$(printf %s "$2" | sed "s|/verbena' |/absent' |"); `+filter+` sh -c "$command"`)
}

func filesIn(t *testing.T, cache string) []string {
	files, err := filepath.Glob(filepath.Join(cache, "*", "*", "*"))
	require.NoError(t, err)
	return files
}

func TestJobsShareOneCopyOfVerbena(t *testing.T) {
	t.Parallel()
	cache, rsh := t.TempDir(), withoutVerbena(t, "exec")
	jobs := make([]*job, 3)
	for i := range jobs {
		jobs[i] = newJob(t, "--rsh", rsh, "--cache", cache, "--host", twoHosts, "echo", "up")
	}
	for _, j := range jobs[1:] {
		require.NoError(t, j.Start())
	}
	for _, j := range jobs[1:] {
		assert.Equal(t, outcome{stdout: "up\nup\n"}, j.wait())
	}
	files := filesIn(t, cache)
	require.Len(t, files, 1)
	for path := files[0]; path != cache; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm(), path)
	}

	before, err := os.Stat(files[0])
	require.NoError(t, err)
	assert.Len(t, jobs[0].succeed(), 2)
	after, err := os.Stat(files[0])
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after), "it was copied again")
}

func TestNothingIsCopiedToAHostThatHasIt(t *testing.T) {
	cache := t.TempDir()
	newJob(t, onHosts(twoHosts, "--cache", cache, rankProgram, "init,finalize")...).succeed()
	assert.Empty(t, filesIn(t, cache))
}

func TestStaleProgramInAHostsPathIsNotRun(t *testing.T) {
	stale := script(t, "echo stale")
	ours := filepath.Join(t.TempDir(), filepath.Base(stale))
	require.NoError(t, os.Symlink(rankProgram, ours))
	j := newJob(t, onHosts("far", "-x", "PATH="+filepath.Dir(stale), filepath.Base(stale), "init,finalize")...)
	j.Env = append(j.Env, "PATH="+filepath.Dir(ours)+":"+os.Getenv("PATH"))
	assert.NotContains(t, j.succeed(), "stale")
}

func TestBrokenCopyIsNotKept(t *testing.T) {
	cache := t.TempDir()
	o := newJob(t, "--rsh", withoutVerbena(t, "head -c 100000 |"), "--cache", cache, "--host", "far", "true").run()
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "host far: ")
	assert.Empty(t, filesIn(t, cache))
}

func TestCacheMustBeTheUsersOwnDirectory(t *testing.T) {
	cache, elsewhere := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(cache, "verbena-"+strconv.Itoa(os.Geteuid()))))
	o := newJob(t, "--rsh", withoutVerbena(t, "exec"), "--cache", cache, "--host", "far", "true").run()
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "no private directory")
	assert.Empty(t, filesIn(t, cache))
}
