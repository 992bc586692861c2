package signals

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

var programs = proc.NewPrograms("./tools/verbena", "./examples/survivor", "./test/signals/internal/rank")

func TestMain(m *testing.M) { programs.Main(m, "verbena-signals-test-") }

func job(t *testing.T, args ...string) *proc.Command {
	t.Parallel()
	return programs.Command(t, "verbena", append([]string{"run"}, args...)...)
}

func signalled(t *testing.T, c *proc.Command, sig os.Signal) proc.Outcome {
	c.StartUntil("ready")
	require.NoError(t, c.Process.Signal(sig))
	return c.Wait()
}

func TestTimeLimitHasEachRankSayWhatItWaitsFor(t *testing.T) {
	testenv.Slow(t)
	outcome := job(t, "-n", "2", "--time-limit", "5s", programs.Path(t, "rank"), "deadlock").Run()
	assert.Equal(t, 124, outcome.Status)
	assert.Regexp(t, `rank 0 waits at .*rank/main.go:\d+\n`, outcome.Stderr)
	assert.Contains(t, outcome.Stderr, "pending: a receive from rank 1 with tag 7")
	assert.Contains(t, outcome.Stderr, "pending: a receive from rank 0 with tag 7")
}

func TestJobSavesItsStateAfterSIGTERM(t *testing.T) {
	outcome := signalled(t, job(t, "-n", "3", programs.Path(t, "rank"), "save"), syscall.SIGTERM)
	assert.Equal(t, 3, strings.Count(outcome.Stdout, "saved by 3\n"), outcome)
}

func TestRankThatGivesUpAfterSIGTERMLetsTheOthersSave(t *testing.T) {
	outcome := signalled(t, job(t, "-n", "2", programs.Path(t, "rank"), "quit"), syscall.SIGTERM)
	assert.Equal(t, 143, outcome.Status)
	assert.Contains(t, outcome.Stdout, "saved\n")
	assert.Contains(t, outcome.Stderr, "rank 0: "+mpi.ErrTerminated.Error())
}

// Alone, so that no launcher ends it.
func TestRankOutlivesSIGQUITButNotItsGrace(t *testing.T) {
	t.Parallel()
	c := programs.Command(t, "rank", "user")
	c.Env = append(os.Environ(), "VERBENA_GRACE=1s")
	c.Stderr = nil
	pipe, err := c.StderrPipe()
	require.NoError(t, err)
	stderr := bufio.NewReader(pipe)
	c.StartUntil("ready")
	answer := func(sig os.Signal) string {
		require.NoError(t, c.Process.Signal(sig))
		line, _ := stderr.ReadString('\n')
		return line
	}
	assert.Equal(t, "rank 0 is in no blocking call\n", answer(syscall.SIGQUIT))
	assert.Contains(t, answer(syscall.SIGTERM), "has not ended 1s after SIGTERM")
	assert.Equal(t, 143, c.Wait().Status)
}

func TestUserSignalsAreTheProgramsOwn(t *testing.T) {
	outcome := signalled(t, job(t, "-n", "2", programs.Path(t, "rank"), "user"), syscall.SIGUSR1)
	assert.Zero(t, outcome.Status, outcome)
	assert.Equal(t, 2, strings.Count(outcome.Stdout, syscall.SIGUSR1.String()))
}

// The patience outlasts the test, so on UDP only the launcher can have told the survivors.
func TestSurvivorsFinishWithoutTheDead(t *testing.T) {
	for _, flag := range []string{"--wire=roce", "--wire=iwarp-udp", "--wire=iwarp-tcp", "--network-only=false"} {
		t.Run(flag, func(t *testing.T) {
			outcome := job(t, "-n", "5", "--patience", "1h", flag, programs.Path(t, "survivor"), "-kill", "0,3").Run()
			assert.Zero(t, outcome.Status, outcome)
			assert.Equal(t, "π is 3.141592654, by ranks [1 2 4] of 5\n", outcome.Stdout)
			assert.Contains(t, outcome.Stderr, "rank 3")
		})
	}
}

// In shared memory the survivor notices the death before the launcher has told it, and has no quorum until then.
func TestDeathThatTheLauncherHasSeenCostsNoQuorum(t *testing.T) {
	outcome := job(t, "-n", "2", programs.Path(t, "survivor"), "-kill", "0").Run()
	assert.Zero(t, outcome.Status, outcome)
	assert.Equal(t, "π is 3.141592654, by ranks [1] of 2\n", outcome.Stdout)
}
