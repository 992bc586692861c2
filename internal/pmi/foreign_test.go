package pmi_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/pmi"
)

var starterVariable = regexp.MustCompile(`^(PMIX?|OMPI|SLURM|FLUX|WORLD|JOB|VERBENA)_`)

// clearEnvironment hides whatever started the test.
func clearEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); starterVariable.MatchString(name) {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
}

func openWith(t *testing.T, variables string) error {
	clearEnvironment(t)
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	_, err := pmi.Open(t.Context())
	return err
}

func TestForeignLaunchersGetARemedyL1(t *testing.T) {
	for variables, want := range map[string]string{
		"SLURM_STEP_NUM_TASKS=4":                            "srun --mpi=pmi2",
		"SLURM_STEP_NUM_TASKS=4 PMIX_RANK=0":                "srun --mpi=pmi2",
		"OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=0":                "Open MPI's mpiexec offers only PMIx, so start the job with verbena run",
		"PMIX_RANK=0":                                       "the launcher offers only PMIx",
		"PMIX_RANK=1 SLURM_STEP_NUM_TASKS=1":                "the launcher offers only PMIx",
		"FLUX_JOB_SIZE=4":                                   "flux run -o pmi=simple",
		"PMI_SIZE=4 PMI_RANK=0":                             "PMI_SIZE is 4, but PMI_FD is not set",
		"PMI_PORT=" + freeAddress(t) + " PMI_ID=0":          "PMI_PORT=127.0.0.1:",
		"PMI_PORT=" + freeAddress(t) + " PMI_ID=unexpected": `PMI_ID="unexpected" is not a number`,
		"PMI_PORT=" + freeAddress(t) + " VERBENA_SIZE=1":    `PMI_ID="" is not a number`,
	} {
		assert.ErrorContains(t, openWith(t, variables), want, variables)
	}
}

func TestPodsWithOnlyAWorldSizeAreToldWhatToSetL18(t *testing.T) {
	assert.ErrorContains(t, openWith(t, "WORLD_SIZE=4 JOB_COMPLETION_INDEX=0"),
		"set VERBENA_RANK, VERBENA_SIZE, VERBENA_MEET and VERBENA_SECRET_FILE")
	assert.ErrorContains(t, openWith(t, "VERBENA_SIZE=4 JOB_COMPLETION_INDEX=0"), "also set VERBENA_MEET, VERBENA_SECRET_FILE")
}

func TestProcessesThatAreRightlyAlone(t *testing.T) {
	for _, variables := range []string{
		"",
		"SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0",
		"SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1",
		"OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0",
		"WORLD_SIZE=1",
		"JOB_COMPLETION_INDEX=3",
		"VERBENA_SECRET_FILE=/etc/verbena/secret",
		"VERBENA_SIZE=1 SLURM_STEP_NUM_TASKS=4",
	} {
		assert.ErrorIs(t, openWith(t, variables), pmi.ErrNoLauncher, variables)
		assert.False(t, pmi.IsRank(), variables)
	}
}
