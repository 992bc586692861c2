package main

import (
	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/mpi"
)

// Some commands are MPI programs: they start a job of themselves, unless a launcher has done so.

// runSelf starts a job whose ranks are this command, with the given arguments.
func (f *runFlags) runSelf(args []string) error {
	job, err := f.job()
	if err != nil {
		return err
	}
	if job.Apps, err = f.apps([]section{{program: job.Agent, args: args, ranks: f.ranks}}); err != nil {
		return err
	}
	return run(job)
}

// runRank obeys the flags itself, as the launcher may be another.
func runRank(cmd *cobra.Command, rank func(*mpi.Comm) error, opts ...mpi.Option) error {
	if err := exportSettingFlags(cmd); err != nil {
		return err
	}
	mpi.Run(rank, opts...)
	return nil
}
