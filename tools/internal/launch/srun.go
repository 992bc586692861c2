package launch

import (
	"bytes"
	"slices"
	"strings"
)

// srunOptions make a step of one task with all that the job has on its node, and with streams that pass any bytes at once.
var srunOptions = []string{
	"--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--overlap", "--whole", "--cpu-bind=none", "--mpi=none",
	"--unbuffered", "--input=all", "--export=ALL", "--quiet", "--job-name=verbena",
}

// srunVariables are those that srun takes for options, and that no option undoes. They describe the job's own tasks, and
// sbatch sets several of them.
var srunVariables = []string{
	// With these srun ignores --whole, and all ranks of a node would have the processors of one.
	"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_TRES_PER_TASK",
	// These count or lay out the tasks and GPUs of all nodes.
	"SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_DISTRIBUTION",
	// It refuses these beside --whole and --quiet.
	"SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_DEBUG",
	// These would change the agent's streams, or send them to files.
	"SLURM_LABELIO", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_OUTPUT", "SRUN_ERROR",
}

// srun returns the command line that runs words on host, and its environment. The variables that srun must not see go
// round it, since ranks may read them.
func srun(host string, words, environment []string) (args, env []string) {
	var withheld []string
	for _, setting := range environment {
		if name, _, _ := strings.Cut(setting, "="); slices.Contains(srunVariables, name) {
			withheld = append(withheld, setting)
		} else {
			env = append(env, setting)
		}
	}
	return slices.Concat([]string{"srun"}, srunOptions, []string{"--nodelist=" + host, "/usr/bin/env"}, withheld, words), env
}

// withoutNoise drops what srun says to --cpu-bind where it binds nothing anyway, even with --quiet. Elsewhere the option is
// needed, or a site's default would confine the agent, and so all its ranks, to one core.
func withoutNoise(lines []byte) []byte {
	return bytes.ReplaceAll(lines, []byte("srun: cluster configuration lacks support for cpu binding\n"), nil)
}
