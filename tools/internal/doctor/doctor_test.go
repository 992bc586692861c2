package doctor_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/tools/internal/doctor"
	"github.com/verbena-mpi/verbena/tools/internal/hostfile"
)

// These hosts are shell scripts, for what no test host can be made to do.

// introduce is the script that says a probe's facts.
func introduce(version string, segments, buffer int) string {
	return fmt.Sprintf(`echo 'verbena doctor: {"Version":%q,"Endpoints":[{"Addr":"127.0.0.1:9","Segments":%d,"Buffer":%d}]}';`,
		version, segments, buffer)
}

const hearNothing = `while read -r request; do echo 'verbena doctor: {}'; done`

const noTrial = "echo 'verbena: no trial' >&2; exit 1"

// examine runs the doctor on the hosts a, b and so on, one for each of the scripts of probes.
func examine(ctx context.Context, wait time.Duration, trial string, probes ...string) (string, error) {
	config := doctor.Config{Wait: wait, Launcher: func(ctx context.Context, hosts []string, role string) *exec.Cmd {
		if role == doctor.TrialRole {
			return exec.CommandContext(ctx, "sh", "-c", trial)
		}
		return exec.CommandContext(ctx, "sh", "-c", probes[hosts[0][0]-'a'])
	}}
	for i := range probes {
		config.Hosts = append(config.Hosts, hostfile.Host{Name: string(rune('a' + i)), Slots: 1})
	}
	var report strings.Builder
	err := doctor.Run(ctx, config, &report)
	return report.String(), err
}

func TestASlowPairIsNamed(t *testing.T) {
	t.Parallel()
	const trial = `printf 'verbena doctor: {"Rank":%d,"Small":%d,"Large":%d}\n' 2 12000 10485760  0 10000 1048576  1 11000 1048576`
	probe := introduce("new", 64, 8<<20) + hearNothing
	report, err := examine(t.Context(), time.Minute, trial, probe, probe, probe, probe)
	assert.NoError(t, err)
	assert.Regexp(t, "ok +latency +11.0 µs is the median of 3 pairs, and 12.0 µs the worst", report)
	assert.Regexp(t, "warn +bandwidth +100 MB/s between c and d, where the median is 1000 MB/s", report)
}

func TestAnOldHostIsNamed(t *testing.T) {
	t.Parallel()
	report, err := examine(t.Context(), time.Minute, noTrial, introduce("new", 64, 8<<20)+hearNothing, introduce("old", 1, 416<<10)+hearNothing)
	assert.ErrorContains(t, err, "the trial job failed")
	for _, line := range []string{
		"note +versions +new: a", "note +versions +old: b",
		"warn +offloads +no UDP segmentation on b,",
		"warn +buffers +a socket gets 416 KiB to receive into on b,.*\n +-> sysctl -w net.core.rmem_max=4194304",
		"FAIL +job +no trial",
	} {
		assert.Regexp(t, line, report)
	}
}

func TestAHostThatIsLostMidwayIsNotTakenForAFirewall(t *testing.T) {
	t.Parallel()
	facts := introduce("new", 64, 8<<20)
	lose := func(t *testing.T, wait time.Duration, end, want string) {
		report, err := examine(t.Context(), wait, noTrial, facts+hearNothing, facts+end)
		assert.ErrorContains(t, err, "1 of 2 hosts cannot be used")
		assert.Regexp(t, "FAIL +hosts +b: "+want, report)
		assert.NotContains(t, report, "udp")
	}
	t.Run("reset", func(t *testing.T) {
		lose(t, time.Minute, "read -r request; echo 'Connection reset' >&2", "Connection reset")
	})
	t.Run("silent", func(t *testing.T) {
		testenv.Slow(t)
		lose(t, 5*time.Second, "exec sleep 60", "no answer within 5s")
	})
}

func TestAnInterruptionBlamesNoHost(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	report, err := examine(ctx, time.Hour, noTrial, "exec sleep 60", "exec sleep 60")
	assert.ErrorContains(t, err, "interrupted")
	assert.Empty(t, report)
}
