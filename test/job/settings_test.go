package job

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

const chainTable = "verbena-tuning 1\nbcast * * * chain/1K\nallreduce * * * knomial:3\n"

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "a file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// unanimous returns the line that every rank prints.
func unanimous(t *testing.T, output string) string {
	t.Helper()
	lines := slices.Compact(strings.Split(strings.TrimSpace(output), "\n"))
	require.Len(t, lines, 1, "the ranks differ")
	return lines[0]
}

// wrapped returns a rank's command line that runs a line of shell first.
func wrapped(line string, args []string) []string {
	return append([]string{"sh", "-c", line + `; exec "$@"`, "sh"}, args...)
}

func TestOptionsComeBeforeFlagsAndFlagsBeforeTheEnvironment(t *testing.T) {
	table := writeFile(t, chainTable)
	for _, c := range []struct {
		env, flags, options []string
		want                string
	}{
		{env: []string{"VERBENA_TUNING=" + table}, want: "chain/1K knomial:3 false"},
		{env: []string{"VERBENA_TUNING=missing"}, flags: []string{"--tuning", table}, want: "chain/1K knomial:3 false"},
		{flags: []string{"--tuning", table, "--algorithms=allreduce=ring"}, want: "chain/1K ring false"},
		{env: []string{"VERBENA_REPRODUCIBLE=1", "VERBENA_ALGORITHMS=bcast=chain,allreduce=knomial"}, want: "chain knomial true"},
		{env: []string{"VERBENA_REPRODUCIBLE=1"}, flags: []string{"--tuning", table, "--reproducible=false"}, want: "chain/1K knomial:3 false"},
		{
			flags:   []string{"--algorithms=bcast=chain,allreduce=doubling"},
			options: []string{"-algorithms=allreduce=ring"}, want: "chain ring false",
		},
		{
			flags:   []string{"--tuning", table},
			options: []string{"-tuning=verbena-tuning 1\nbcast,allreduce * * * knomial:5"}, want: "knomial:5 knomial:5 false",
		},
	} {
		job := newJob(t, 3, append(c.flags, scenario(t, "choices", c.options...)...)...)
		job.Env = append(job.Env, c.env...)
		assert.Equal(t, c.want, unanimous(t, job.Output()), c)
	}
}

func TestOnlyRankZeroReadsTheFiles(t *testing.T) {
	long := "verbena-tuning 1\n" + strings.Repeat("scan 1000 * * chain\n", 200) + chainTable
	const hide = `[ $PMI_RANK = 0 ] || export VERBENA_TUNING=missing VERBENA_TOPOLOGY=missing`
	job := newJob(t, 3, on("--tuning="+writeFile(t, long), wrapped(hide, scenario(t, "choices")))...)
	assert.Equal(t, "chain/1K knomial:3 false", unanimous(t, job.Output()))
}

func TestRankAloneObeysTheEnvironment(t *testing.T) {
	alone := func(setting string) *proc.Command {
		c := programs.Command(t, "rank", "choices")
		c.Env = append(c.Env, setting)
		return c
	}
	assert.Equal(t, "chain/1K knomial:3 false\n", alone("VERBENA_TUNING="+writeFile(t, chainTable)).Output())
	assert.Contains(t, alone("VERBENA_MULTICAST=maybe").Run().Stderr, `VERBENA_MULTICAST is "maybe"`)
}

func TestEveryRankLearnsOfADisagreement(t *testing.T) {
	for change, want := range map[string]string{
		"export VERBENA_MULTICAST=1":                                   "its multicast setting is true, and that of rank 0 is false",
		"export VERBENA_REPRODUCIBLE=1":                                "its reproducible setting is true, and that of rank 0 is false",
		"export VERBENA_ALGORITHMS=bcast=chain":                        "its list of forced algorithms is bcast=chain, and that of rank 0 is empty",
		`p=$1 && shift && set -- "$p" -nowhere "$@"`:                   "its WithTopology option is one with the hash",
		`p=$1 && shift && set -- "$p" "-tuning=verbena-tuning 1" "$@"`: "its WithTuning option is one with the hash",
	} {
		o := newJob(t, 3, wrapped("[ $PMI_RANK = 2 ] && "+change, scenario(t, "choices", "-refused"))...).Run()
		assert.Contains(t, unanimous(t, o.Stdout), "true mpi: cannot join the job: rank 2: mpi: ranks disagree: "+want)
	}
}

func TestEveryRankLearnsOfAFileThatRankZeroCannotRead(t *testing.T) {
	o := newJob(t, 3, wrapped("export VERBENA_TUNING=missing", scenario(t, "choices", "-refused"))...).Run()
	assert.Contains(t, unanimous(t, o.Stdout), "false mpi: cannot join the job: rank 0: cannot use the tuning table: open missing")
}

func TestJobOnLoopbackIsOneHost(t *testing.T) {
	elsewhere := "--topology=" + writeFile(t, "SwitchName=s Nodes=other")
	assert.Equal(t, "hosts [0 0 0] switches []", unanimous(t, newJob(t, 3, on(elsewhere, scenario(t, "places"))...).Output()))
	assert.Equal(t, "hosts [] switches []", unanimous(t, newJob(t, 3, scenario(t, "places", "-nowhere")...).Output()))
}
