package soak

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
	"github.com/verbena-mpi/verbena/test/soak/internal/usage"
)

const hosts, rails, ranks = 2, 2, 4

var programs = proc.NewPrograms("./tools/verbena", "./test/soak/internal/rank")

func TestMain(m *testing.M) { programs.Main(m, "verbena-soak-test-") }

// A job is the rank program, on a lossy network of its own.
type job struct {
	t       *testing.T
	net     *testnet.Network
	command *proc.Command
	input   io.Closer
	// arrivals has the samples that are not yet in samples. It is closed when the job ends.
	arrivals chan usage.Sample
	samples  [ranks][]usage.Sample
}

func start(t *testing.T, flags []string, cores float64) *job {
	n := testnet.New(t, hosts, "ethtool", "nft")
	n.AddRail(t, 1)
	n.Drop(t, "meta l4proto { tcp, udp } numgen random mod 100 < 1")
	args := slices.Concat([]string{"run", "-n", fmt.Sprint(ranks)}, n.HostFlags(t), flags,
		[]string{programs.Path(t, "rank"), fmt.Sprint("-cores=", cores)})
	// A loaded machine may be slow. Only a round that does not end is a hang.
	c := proc.NewWithin(t, *length+minRounds*proc.HangLimit, programs.Path(t, "verbena"), args...)
	c.Env, c.Stdout = proc.Environ("VERBENA_CACHE="+programs.Dir), nil
	output, err := c.StdoutPipe()
	require.NoError(t, err)
	input, err := c.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, c.Start())

	j := &job{t: t, net: n, command: c, input: input, arrivals: make(chan usage.Sample, 1<<10)}
	go func() {
		defer close(j.arrivals)
		for lines, s := json.NewDecoder(output), (usage.Sample{}); lines.Decode(&s) == nil; {
			j.arrivals <- s
		}
	}()
	return j
}

// awaitRound returns as a round begins, and not before every rank has ended one since the call.
func (j *job) awaitRound() {
	for len(j.arrivals) > 0 {
		j.receive()
	}
	goal := len(j.samples[0]) + 1
	for rank := range ranks {
		for len(j.samples[rank]) < goal {
			if !j.receive() {
				j.t.Fatalf("the job ended early: %+v", j.command.Wait())
			}
		}
	}
}

// receive takes the next sample, unless the job has ended.
func (j *job) receive() bool {
	select {
	case s, ok := <-j.arrivals:
		if ok {
			j.samples[s.Rank] = append(j.samples[s.Rank], s)
		}
		return ok
	case <-time.After(proc.HangLimit):
		// The ranks answer by saying what they wait for.
		require.NoError(j.t, j.command.Process.Signal(syscall.SIGQUIT))
		time.Sleep(time.Second)
		j.t.Fatalf("the job is stuck in round %d", len(j.samples[0]))
		return false
	}
}

// finish ends the job, which must succeed.
func (j *job) finish() {
	require.NoError(j.t, j.input.Close())
	for j.receive() {
	}
	if said := j.command.Wait(); said != (proc.Outcome{}) {
		j.t.Log(said.Stderr)
		require.Zero(j.t, said.Status)
	}
}
