package proc

import (
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// Programs are those that the tests of a package run. They are built when the first is needed.
type Programs struct {
	// Dir holds them while Main runs.
	Dir   string
	build func() error
}

// NewPrograms names their packages, from the module's root.
func NewPrograms(packages ...string) *Programs {
	p := new(Programs)
	p.build = sync.OnceValue(func() error { return testenv.Build(p.Dir, Environ(), packages...) })
	return p
}

// Main runs the tests. The name of the directory starts with prefix. Their launchers keep copies there, not in the user's
// cache, and see no allocation that the tests may run in.
func (p *Programs) Main(m *testing.M, prefix string) {
	var err error
	if p.Dir, err = os.MkdirTemp("", prefix); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(p.Dir)
	os.Setenv("VERBENA_CACHE", p.Dir)
	for _, allocation := range []string{"SLURM_JOB_NODELIST", "SLURM_NODELIST", "K_MPI_JOB_ROLE"} {
		os.Unsetenv(allocation)
	}
	m.Run()
}

// Path returns that of a program.
func (p *Programs) Path(t testing.TB, name string) string {
	t.Helper()
	require.NoError(t, p.build())
	return filepath.Join(p.Dir, name)
}

// Command returns one that runs a program. Its ranks choose their own GOMAXPROCS, as a user's do.
func (p *Programs) Command(t testing.TB, name string, args ...string) *Command {
	t.Helper()
	c := New(t, p.Path(t, name), args...)
	c.Env = Environ("GOMAXPROCS=")
	return c
}

// Portable reports whether the tests, and so their programs, are built without Linux's fast paths.
func Portable() bool {
	return strings.Contains(strings.Join(testenv.BuildFlags("-tags"), ""), "verbena_portable")
}

// Environ is the tests' environment with further variables. What is built in it gets the tests' own build tags, and so
// shares their compiled packages.
func Environ(further ...string) []string {
	flags := append(testenv.BuildFlags("-tags"), os.Getenv("GOFLAGS"), "-buildvcs=false")
	return slices.Concat(os.Environ(), []string{"GOFLAGS=" + strings.Join(flags, " ")}, further)
}
