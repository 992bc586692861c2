package rails

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

var programs = proc.NewPrograms("./tools/verbena", "./test/rails/internal/rank")

func TestMain(m *testing.M) { programs.Main(m, "verbena-rails-test-") }

// A cluster is test hosts with some rails.
type cluster struct{ *testnet.Network }

func newCluster(t testing.TB, hosts, rails int) cluster {
	c := cluster{testnet.New(t, hosts, "tc")}
	for rail := 1; rail < rails; rail++ {
		c.AddRail(t, rail)
	}
	return c
}

// verbena returns one of its commands, for all the hosts.
func (c cluster) verbena(t testing.TB, command string, args ...string) *proc.Command {
	return programs.Command(t, "verbena", slices.Concat([]string{command}, c.HostFlags(t), args)...)
}

func (c cluster) job(t testing.TB, flags ...string) *proc.Command {
	return c.verbena(t, "run", append(slices.Clone(flags), programs.Path(t, "rank"))...)
}

// parseRails reads what the rank program prints.
func parseRails(t testing.TB, output string) (rails []mpi.Rail) {
	for line := range strings.Lines(strings.TrimPrefix(output, "running\n")) {
		var addr, link string
		_, err := fmt.Sscan(line, &addr, &link)
		require.NoError(t, err, line)
		rails = append(rails, mpi.Rail{Addr: netip.MustParseAddrPort(addr), Link: mpi.Link(link)})
	}
	return rails
}

// addresses runs a job, and returns rank 0's on its rails.
func (c cluster) addresses(t testing.TB, flags ...string) (addrs []string) {
	t.Helper()
	for _, rail := range parseRails(t, c.job(t, flags...).Output()) {
		addrs = append(addrs, rail.Addr.Addr().String())
	}
	return addrs
}
