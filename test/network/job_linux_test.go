package network

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

var programs = proc.NewPrograms("./tools/verbena", rankPackage)

func TestMain(m *testing.M) { programs.Main(m, "verbena-network-test-") }

const rankPackage = "./test/network/internal/rank"

// A job describes a run of the rank program, with two ranks on each host.
type job struct {
	net   *testnet.Network
	flags []string // of the launcher
	shell string   // that each rank runs first
	args  []string // of the program
}

func (j job) with(flags ...string) job {
	j.flags = slices.Concat(j.flags, flags)
	return j
}

func (j job) on(wire mpi.Wire) job { return j.with("--wire", wire.String()) }

func (j job) command(t *testing.T) *proc.Command {
	program := []string{programs.Path(t, "rank")}
	if j.shell != "" {
		program = []string{"sh", "-c", j.shell + "\n" + `exec "$@"`, "sh", program[0]}
	}
	return programs.Command(t, "verbena", slices.Concat([]string{
		"run", "-n", strconv.Itoa(2 * len(j.net.Hosts)),
	}, j.net.HostFlags(t), j.flags, program, j.args)...)
}

// A report is what a rank prints.
type report struct {
	addr      netip.AddrPort
	host      int
	multicast bool
}

func parseReports(t *testing.T, output string) []report {
	output = strings.TrimPrefix(output, "held\n")
	reports := make([]report, strings.Count(output, "\n"))
	for line := range strings.Lines(output) {
		var r report
		var rank int
		var addr string
		_, err := fmt.Sscanf(line, "rank %d %s %d %t", &rank, &addr, &r.host, &r.multicast)
		require.NoError(t, err, line)
		r.addr = netip.MustParseAddrPort(addr)
		reports[rank] = r
	}
	return reports
}

// addresses runs the job, and returns the address of each host. It requires the ranks to know who shares theirs.
func (j job) addresses(t *testing.T) (byHost []string) {
	t.Helper()
	reports := parseReports(t, j.command(t).Output())
	require.Len(t, reports, 2*len(j.net.Hosts))
	for host := range j.net.Hosts {
		first, second := reports[2*host], reports[2*host+1]
		require.Equal(t, []int{host, host}, []int{first.host, second.host})
		require.Equal(t, first.addr.Addr(), second.addr.Addr())
		byHost = append(byHost, first.addr.Addr().String())
	}
	return byHost
}

// refusal returns the error with which Init must fail at every rank.
func (j job) refusal(t *testing.T) string {
	t.Helper()
	j.args = []string{"-refused", t.TempDir()}
	lines := strings.Split(strings.TrimSpace(j.command(t).Run().Stdout), "\n")
	require.Equal(t, slices.Repeat(lines[:1], 2*len(j.net.Hosts)), lines)
	return lines[0]
}

// failure returns what a job that must fail says.
func (j job) failure(t *testing.T) string {
	t.Helper()
	o := j.command(t).Run()
	require.Equal(t, 1, o.Status, o.Stderr)
	return o.Stderr
}

// eachWire runs a subtest for each of the wires, or for all.
func eachWire(t *testing.T, j job, f func(*testing.T, job), wires ...mpi.Wire) {
	if wires == nil {
		wires = mpi.Wires()
	}
	for _, wire := range wires {
		t.Run(wire.String(), func(t *testing.T) { f(t, j.on(wire)) })
	}
}

// newJob makes a network for a test that runs in parallel. Its ranks are not told the names of their hosts, as under other
// launchers, so they have only the probes to go by.
func newJob(t *testing.T, hosts int, programs ...string) job {
	t.Parallel()
	return job{net: testnet.New(t, hosts, programs...), shell: "unset VERBENA_HOST"}
}

// named lets the ranks know the names.
func (j job) named() job {
	j.shell = ""
	return j
}
