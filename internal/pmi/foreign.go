package pmi

import (
	"fmt"
	"os"
	"strconv"
)

const (
	useLauncher = "start the job with verbena run, srun --mpi=pmi2 or MPICH's mpiexec"
	useMeeting  = "set " + envRank + ", " + envSize + ", " + envMeet + " and " + envSecretFile
)

// foreignSizes are the variables in which starters that give no PMI-1.1 say how many processes they have started. Those
// of an allocation, such as SLURM_NTASKS, are not among them: a batch script has them too. Nor is JOB_COMPLETION_INDEX,
// as the pods of an Indexed Job are often independent. A starter comes before those that it may run under.
var foreignSizes = []struct{ name, remedy string }{
	{EnvSize, useLauncher},
	{"OMPI_COMM_WORLD_SIZE", "Open MPI's mpiexec offers only PMIx, so " + useLauncher},
	{"WORLD_SIZE", useMeeting + " for the ranks to meet without a launcher"},
	{"FLUX_JOB_SIZE", "start the job with flux run -o pmi=simple"},
	{"SLURM_STEP_NUM_TASKS", "start the job with srun --mpi=pmi2, or with verbena run in the allocation"},
}

// checkAlone fails if the process is one of several, each of which would otherwise take itself for the whole job.
func checkAlone() error {
	if os.Getenv(envSize) == "1" {
		return nil
	}
	only := false
	for _, foreign := range foreignSizes {
		size, _ := strconv.Atoi(os.Getenv(foreign.name))
		if size > 1 {
			return notAlone(foreign.name, foreign.remedy)
		}
		only = only || size == 1
	}
	// PMIx puts no size in the environment.
	if rank := os.Getenv("PMIX_RANK"); rank != "" && (rank != "0" || !only) {
		return notAlone("PMIX_RANK", "the launcher offers only PMIx, so "+useLauncher)
	}
	return nil
}

func notAlone(name, remedy string) error {
	return fmt.Errorf("%s is %s, but %s is not set: %s; if each process is meant to be a job of its own, set %s=1",
		name, os.Getenv(name), EnvFD, remedy, envSize)
}
