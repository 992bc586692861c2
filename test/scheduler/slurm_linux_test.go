package scheduler

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

func TestSlurm(t *testing.T) {
	t.Parallel()
	c, rank := newCluster(t), programs.Path(t, "rank")
	srun := func(t *testing.T, args ...string) *proc.Command {
		return c.user(t, append([]string{"srun", "--ntasks=4"}, args...)...)
	}

	t.Run("srun starts ranks through PMI", func(t *testing.T) {
		assertRan(t, srun(t, "--mpi=pmi2", rank).Output(), 2, 2, 3, 3)
		assertRan(t, srun(t, "--mpi=pmi2", "--distribution=cyclic", rank).Output(), 2, 3, 2, 3)
	})
	t.Run("values of any length pass", func(t *testing.T) {
		srun(t, "--mpi=pmi2", programs.Path(t, "values")).Output()
	})
	t.Run("a failing rank ends the step", func(t *testing.T) {
		o := srun(t, "--mpi=pmi2", rank, "error").Run()
		assert.Positive(t, o.Status)
		assert.Contains(t, o.Stderr, "rank 3: the matrix is singular")
	})
	t.Run("a rank that alone cannot join ends the step", func(t *testing.T) {
		o := srun(t, "--mpi=pmi2", "sh", "-c", `[ $PMI_RANK = 3 ] && export VERBENA_INTERFACE=eth9; exec "$0"`, rank).Run()
		assert.Contains(t, []int{1, 128 + 9}, o.Status, o.Stderr) // the rank's own, or that of the others
		assert.Contains(t, o.Stderr, "--interface eth9 matches no usable address")
	})
	t.Run("a killed rank ends the step if srun is asked to", func(t *testing.T) {
		o := srun(t, "--mpi=pmi2", "--kill-on-bad-exit", rank, "kill").Run()
		assert.Positive(t, o.Status)
		assert.Contains(t, o.Stderr, "task 3: Killed")
	})
	t.Run("plain srun gets a remedy L1", func(t *testing.T) {
		o := srun(t, rank).Run()
		assert.Equal(t, 1, o.Status)
		assert.Empty(t, o.Stdout)
		assert.Equal(t, 4, strings.Count(o.Stderr, "srun --mpi=pmi2"), o.Stderr)
	})
	t.Run("plain srun starts independent ranks on request", func(t *testing.T) {
		assert.Equal(t, strings.Repeat(alone, 4), srun(t, "env", "VERBENA_SIZE=1", rank).Output())
	})
	t.Run("a lost descriptor is explained L14", func(t *testing.T) {
		o := srun(t, append(append([]string{"--mpi=pmi2"}, closeDescriptor...), rank)...).Run()
		assert.Equal(t, 1, o.Status)
		assert.Empty(t, o.Stdout)
		assert.Regexp(t, `PMI_FD=\d+ is not .* closed it`, o.Stderr)
	})
	t.Run("one process in an allocation is alone", func(t *testing.T) {
		assert.Equal(t, alone, c.user(t, "salloc", "--ntasks=4", rank).Output())
		assert.Equal(t, alone+alone, c.batch(t, `"$1" && srun --nodes=1 --ntasks=1 "$1"`, rank))
	})

	verbena := programs.Path(t, "verbena")
	t.Run("verbena run finds the hosts of an allocation", func(t *testing.T) {
		// No host runs sshd, so the agents can start only through srun.
		assertRan(t, c.user(t, "salloc", "--ntasks=4", verbena, "run", rank).Output(), 2, 2, 3, 3)
		assertRan(t, c.user(t, "salloc", "--ntasks=3", verbena, "run", rank).Output(), 2, 2, 3)
	})
	t.Run("verbena run finds the hosts of a batch job", func(t *testing.T) {
		assertRan(t, c.batch(t, `"$1" run "$2"`, verbena, rank), 2, 2, 3, 3)
	})
	t.Run("verbena run has whole nodes and its own streams, whatever srun's variables say", func(t *testing.T) {
		for _, setting := range []string{
			"SLURM_CPUS_PER_TASK=1", "SRUN_CPUS_PER_TASK=1", "SLURM_EXACT=1", "SLURM_DEBUG=1", "SLURM_LABELIO=1", "SLURM_STDOUTMODE=none",
		} {
			name, value, _ := strings.Cut(setting, "=")
			job := c.user(t, "salloc", "--ntasks=4", "env", setting, verbena, "run", "sh", "-c", "echo $SLURM_CPUS_ON_NODE $"+name)
			assert.Equal(t, strings.Repeat("2 "+value+"\n", 4), job.Run().Stdout, setting)
		}
	})
	t.Run("verbena run ends a job whose rank is killed", func(t *testing.T) {
		o := c.user(t, "salloc", "--ntasks=4", verbena, "run", rank, "kill").Run()
		assert.Equal(t, 128+9, o.Status, o.Stderr)
		assert.Regexp(t, "rank 3.*node3", o.Stderr)
	})
}
