package apps

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

// A cluster is two test hosts, and an example that has been built for them.
type cluster struct {
	*testnet.Network
	verbena, program string
	cache            string
}

func newCluster(b testing.TB, example string) cluster {
	c := cluster{Network: testnet.New(b, 2, "tc")}
	programs := proc.NewPrograms("./tools/verbena", "./examples/"+example)
	programs.Dir = b.TempDir()
	c.verbena, c.program, c.cache = programs.Path(b, "verbena"), programs.Path(b, example), programs.Dir
	return c
}

// run runs the example with a rank on each host, and returns what it prints.
func (c cluster) run(b testing.TB, args ...string) string {
	cmd := proc.New(b, c.verbena, slices.Concat([]string{"run", "-n=2"}, c.HostFlags(b), []string{c.program}, args)...)
	cmd.Env = proc.Environ("VERBENA_CACHE=" + c.cache)
	return cmd.Output()
}

// figure returns the number that follows a label in a program's output.
func figure(b testing.TB, output, label string) float64 {
	match := regexp.MustCompile(regexp.QuoteMeta(label) + `\s*([-+.e0-9]+)`).FindStringSubmatch(output)
	require.NotNil(b, match, "no %q in %s", label, output)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(b, err)
	return value
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
