package test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

// tag is the version that the tree is published as.
const tag = "v0.0.1"

// An outsider has a git repository of the tree, which stands in for the module's URL, and no network. Its only other source
// of modules is the user's cache, and it changes nothing of the user's but the build cache.
type outsider struct {
	home string
	env  []string
}

func newOutsider(t *testing.T) *outsider {
	root, err := filepath.Abs("..")
	require.NoError(t, err)
	o := &outsider{home: t.TempDir(), env: os.Environ()}
	url, repository := strings.TrimSuffix(module, "/"), o.path("origin.git")
	downloads := filepath.Join(strings.TrimSpace(o.run(t, "", "go", "env", "GOMODCACHE")), "cache", "download")
	o.env = append(o.env,
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+url,
		"GOPROXY=file://"+downloads, "GONOPROXY="+url, "GOSUMDB=off", "GOMODCACHE="+o.path("modules"), "GOBIN="+o.path("bin"),
		"GOFLAGS=-trimpath", // or packages in a new directory would be compiled anew each time
		"CGO_ENABLED=0", "GOWORK=off", "VERBENA_CACHE="+o.home)
	t.Cleanup(func() { o.run(t, "", "go", "clean", "-modcache") }) // it is read-only

	o.run(t, "", "git", "init", "--bare", repository)
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message", "Publish"}, {"tag", tag}} {
		where := []string{"-C", root, "--git-dir", repository, "--work-tree", root, "-c", "user.name=Test", "-c", "user.email=test@example.org"}
		o.run(t, "", "git", append(where, args...)...)
	}
	return o
}

func (o *outsider) path(elements ...string) string {
	return filepath.Join(o.home, filepath.Join(elements...))
}

// command returns one that runs in a directory of the home. It may have to compile the standard library.
func (o *outsider) command(t *testing.T, dir, name string, args ...string) *proc.Command {
	c := proc.NewWithin(t, 10*time.Minute, name, args...)
	c.Dir, c.Env = o.path(dir), o.env
	return c
}

func (o *outsider) run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	return o.command(t, dir, name, args...).Output()
}

func (o *outsider) solve(t *testing.T, dir, verbena, cg string) {
	t.Helper()
	assert.Contains(t, o.run(t, dir, verbena, "run", "-n", "4", cg), "true residual: ")
}

func TestOutsideTheCheckout(t *testing.T) {
	testenv.Slow(t)
	o := newOutsider(t)
	verbena := o.path("bin", "verbena")
	o.run(t, "", "go", "install", module+"tools/verbena@"+tag, module+"examples/cg@"+tag)

	t.Run("installed", func(t *testing.T) {
		assert.Contains(t, o.run(t, "", verbena, "--version"), "verbena version "+tag+", go")
		o.solve(t, "", verbena, o.path("bin", "cg"))
	})

	t.Run("fetched", func(t *testing.T) {
		o.solve(t, "", verbena, module+"examples/cg@"+tag)
		absent := o.command(t, "", verbena, "run", module+"examples/cg@v0.9.9").Run()
		assert.Equal(t, 1, absent.Status)
		assert.Contains(t, absent.Stderr, "unknown revision")
	})

	// The compiler lets no other module import an internal package, so the research examples need none.
	t.Run("a new module", func(t *testing.T) {
		for _, name := range []string{"algorithm", "controller", "irn", "transfer"} {
			require.NoError(t, os.CopyFS(o.path("mine", name), os.DirFS(filepath.Join("..", "examples", name))))
		}
		o.run(t, "mine", "go", "mod", "init", "example.org/mine")
		o.run(t, "mine", "go", "get", module+"mpi@"+tag)
		o.run(t, "mine", "go", "build", "./...")
		assert.Contains(t, o.run(t, "mine", verbena, "run", "-n", "2", "./transfer"), "arrived intact")
	})

	t.Run("archive", func(t *testing.T) {
		release := func(clone string) string {
			o.run(t, "", "git", "clone", "https://"+strings.TrimSuffix(module, "/"), clone)
			o.run(t, clone, "go", "run", "./tools/release", runtime.GOOS+"/"+runtime.GOARCH)
			return read(t, o.path(clone, "dist", "SHA256SUMS"))
		}
		sums, name := release("first"), fmt.Sprintf("verbena-%s-%s-%s", tag, runtime.GOOS, runtime.GOARCH)
		archive := o.path("first", "dist", name+".tar.gz")
		assert.Equal(t, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(read(t, archive))), name), sums)
		assert.Equal(t, sums, release("second"), "it is not reproducible")

		o.run(t, "", "tar", "-xzf", archive)
		commit := strings.TrimSpace(o.run(t, "first", "git", "rev-parse", "HEAD"))
		assert.Contains(t, o.run(t, name, "./verbena", "--version"), tag+", commit "+commit)
		o.solve(t, name, "./verbena", "./examples/cg")
		assert.FileExists(t, o.path(name, "docs", "running.md"))
		assert.Regexp(t, `(?s)== Go: LICENSE.*== github.com/spf13/cobra: LICENSE`, read(t, o.path(name, "NOTICES")))
	})
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
