package job

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

// requireSolved checks what cg prints.
func requireSolved(t *testing.T, output string) {
	t.Helper()
	_, rest, _ := strings.Cut(output, "true residual:")
	var residual float64
	_, err := fmt.Sscan(rest, &residual)
	require.NoError(t, err, output)
	require.Positive(t, residual)
	require.LessOrEqual(t, residual, 1e-8)
}

func TestFirstCommandOfTheREADME(t *testing.T) {
	job := newJob(t, 4, "./examples/cg")
	job.Dir = moduleRoot
	requireSolved(t, job.Output())
}

func TestCGRunsWithoutALauncher(t *testing.T) {
	requireSolved(t, programs.Command(t, "cg", "-grid=13").Output())
}

func TestCGRunsOnEveryWire(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		requireSolved(t, newJob(t, 4, wire, programs.Path(t, "cg"), "-grid=32").Output())
	})
}

func TestCGRefusesArgumentsThatItWouldIgnore(t *testing.T) {
	for reason, args := range map[string][]string{`unexpected argument "a.mtx"`: {"a.mtx"}, "not both": {"-grid=8", "-matrix=a.mtx"}} {
		o := newJob(t, 3, append([]string{programs.Path(t, "cg")}, args...)...).Run()
		assert.Equal(t, 1, o.Status)
		assert.Contains(t, o.Stderr, reason)
	}
}

func TestJobRunsUnderHydra(t *testing.T) {
	const mpiexec = "mpiexec.hydra"
	testenv.Root(t, mpiexec)
	requireSolved(t, proc.New(t, mpiexec, "-n", "3", programs.Path(t, "cg"), "-grid=16").Output())
}
