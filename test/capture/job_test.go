package capture

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
)

func TestAJobsCaptureHasEachByteOnce(t *testing.T) {
	for _, flag := range []string{"--rails=1", "--wire=iwarp-udp", "--wire=iwarp-tcp"} { // the first leaves shared memory to --capture
		path := newPath(t)
		o := run(t, "transfer", "--capture", path, flag).Run()
		require.Zero(t, o.Status, o.Stderr)
		assert.Regexp(t, `^verbena: captured \d+ packets in .*job.pcapng\n$`, o.Stderr)
		assert.Equal(t, messageSize, written(decodeMerged(t, path)), flag)
	}
}

func TestAJobThatIsFasterThanItsLauncherLeavesNoGap(t *testing.T) {
	testenv.Slow(t)
	path := newPath(t)
	o := run(t, "flood", "--capture", path, "--patience", "1h").Run()
	require.Zero(t, o.Status, o.Stderr)
	assert.NotContains(t, o.Stderr, "gaps")
	assert.Equal(t, floodMessages*messageSize, written(decode(t, path)))
}

func TestAFullDiskFailsTheJob(t *testing.T) {
	const full = "/dev/full"
	if _, err := os.Stat(full); err != nil {
		t.Skip("this system has no", full)
	}
	o := run(t, "hang", "--capture", full).Run()
	assert.Equal(t, 1, o.Status)
	assert.Equal(t, 1, strings.Count(o.Stderr, "cannot write the capture: write /dev/full: no space left"), o.Stderr)
	assert.NotContains(t, o.Stderr, "captured")
}

func TestEveryFaultThatFiresShowsInTheCapture(t *testing.T) {
	const third = "drop opcode=write from=0 to=1 nth=3"
	rules := map[string]string{
		third: "lost", "drop opcode=write every=7 nth=1-15": "lost", "corrupt nth=8": "corrupted", "duplicate every=5": "duplicated",
		"mark nth=9": "marked", "delay=2ms jitter=1ms nth=10-12": "delayed",
	}
	spec := "seed=42, rate=10G queue=1h"
	for rule := range rules {
		spec += "," + rule
	}
	for _, wire := range []mpi.Wire{mpi.RoCE, mpi.IWARPUDP} {
		path := newPath(t)
		o := run(t, "transfer", "--wire", wire.String(), "--capture", path, "--faults", spec).Run()
		require.Zero(t, o.Status, o.Stderr)
		assert.Contains(t, o.Stderr, "seed=42")
		assert.Equal(t, 1, fired(t, o.Stderr, third))
		packets := decodeMerged(t, path)
		for rule, outcome := range rules {
			shown := 0
			for _, p := range packets {
				shown += strings.Count(p.Comment, outcome+" at rank 0: "+rule) + strings.Count(p.Comment, outcome+" at rank 1: "+rule)
			}
			assert.Positive(t, shown, rule)
			assert.Equal(t, fired(t, o.Stderr, rule), shown, rule)
		}
		assert.Contains(t, strings.ToLower(remarked(packets, third)[0].Name), "write")
		assert.Equal(t, messageSize, written(packets))
	}
}

func TestACrashLosesNoPacketAndNoCount(t *testing.T) {
	path := newPath(t)
	o := run(t, "crash", "--capture", path, "--faults", "drop opcode=write nth=2").Run()
	assert.Contains(t, o.Stderr, "was killed by SIGKILL")
	assert.Equal(t, 1, fired(t, o.Stderr, "drop opcode=write nth=2"))
	packets := decodeMerged(t, path)
	assert.Equal(t, messageSize, written(packets))
	assert.Len(t, remarked(packets, "lost at rank 1"), 1)
}

func TestAnInterruptedJobLeavesAWholeFile(t *testing.T) {
	path := newPath(t)
	job := run(t, "hang", "--capture", path, "--grace", "10ms")
	job.StartUntil("received")
	require.NoError(t, job.Process.Signal(syscall.SIGTERM))
	assert.Contains(t, job.Wait().Stderr, "captured")
	assert.Equal(t, messageSize, written(decodeMerged(t, path)))
}

func TestMistakesFailBeforeAnyRankStarts(t *testing.T) {
	dir, program := t.TempDir(), filepath.Join(t.TempDir(), "solver")
	require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\n"), 0o777))
	for want, flags := range map[string][]string{
		"cannot write the capture: open " + dir: {"--capture", filepath.Join(dir, "missing", "job.pcapng")},
		"exists and is another kind of file":    {"--capture", program},
		"is a directory":                        {"--capture", dir},
		`in the rule "drop=1": drop: it must`:   {"--faults", "drop=1"},
		"names rank 2, and the job's last is 1": {"--faults", "drop to=2", "--capture", filepath.Join(dir, "job.pcapng")},
		"the option faults acts on datagrams":   {"--faults", "drop=1%", "--wire", "iwarp-tcp"},
		"go-back-n needs the wire roce":         {"--recovery", "go-back-n", "--wire", "iwarp-udp"},
	} {
		o := programs.Command(t, "verbena", append(append([]string{"run", "-n", "2"}, flags...), "touch", filepath.Join(dir, "ran"))...).Run()
		assert.Equal(t, 1, o.Status)
		assert.Contains(t, o.Stderr, want)
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestRanksWriteAFileEachIfTheLauncherDoesNot(t *testing.T) {
	path := newPath(t)
	o := run(t, "transfer", "-x", "VERBENA_CAPTURE="+path, "-x", "VERBENA_FAULTS=drop opcode=write nth=2").Run()
	require.Zero(t, o.Status, o.Stderr)
	assert.Contains(t, o.Stderr, "rank 1: faults, with seed=1:\n  drop opcode=write nth=2: fired for 1 of")
	sender, receiver := decode(t, strings.Replace(path, ".pcapng", ".0.pcapng", 1)), decode(t, strings.Replace(path, ".pcapng", ".1.pcapng", 1))
	assert.Equal(t, messageSize, written(sender))
	assert.Equal(t, messageSize, written(receiver))
	assert.Len(t, remarked(receiver, "lost at rank 1"), 1)
}

// MPI's messages never need a READ or an atomic, and the devices of bench are ones that use verbs alone.
func TestRulesKnowTheOpcodesOfVerbs(t *testing.T) {
	names := map[string]string{
		"read-request": "read request", "read-response": "read response", "atomic-request": "fetch-add|atomic request",
		"atomic-response": "atomic (ack|response)", "send": "send", "cm": "^(req|rep|rtu)$",
	}
	var spec string
	for opcode := range names {
		spec += "drop nth=1 opcode=" + opcode + ","
	}
	for _, wire := range []mpi.Wire{mpi.RoCE, mpi.IWARPUDP} {
		path := newPath(t)
		programs.Command(t, "verbena", "bench", "read-lat", "fetch-add-lat", "--sizes=8", "--iterations=3", "--rounds=1", "--wire", wire.String(),
			"--capture", path, "--faults", spec).Output()
		packets := decodeMerged(t, path)
		for opcode, name := range names {
			lost := remarked(packets, "opcode="+opcode)
			require.NotEmpty(t, lost, opcode)
			for _, p := range lost {
				assert.Regexp(t, name, strings.ToLower(p.Name))
			}
		}
	}
}
