package job

import (
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const moduleRoot = "../.."

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "verbena-job-test-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// built returns the path of verbena, cg or rank.
func built(t testing.TB, name string) string {
	t.Helper()
	require.NoError(t, build())
	return filepath.Join(binDir, name)
}

var build = sync.OnceValue(func() error {
	if err := noteSources(); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-o", binDir, "./tools/verbena", "./examples/cg", "./test/job/internal/rank")
	cmd.Dir, cmd.Env = moduleRoot, environment()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
})

// noteSources reads the module's directories. The tests do not import the code that they run, so go test would otherwise
// keep their cached result when it changes.
func noteSources() error {
	return fs.WalkDir(os.DirFS(moduleRoot), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}

// environment is that of every command. What is built gets the tests' own build tags, and no cgo.
func environment() []string {
	flags := os.Getenv("GOFLAGS") + " -buildvcs=false -tags=" + buildTags()
	return append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS="+flags, "GOMAXPROCS=")
}

func buildTags() string {
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if setting.Key == "-tags" {
			return setting.Value
		}
	}
	return ""
}
