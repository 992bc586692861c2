// Package launch runs a job: it starts an agent on each host, serves PMI to the ranks through them, merges their
// output, and ends them all at the first failure.
package launch

import (
	"io"
	"os"
)

// A Job says what to run, and where.
type Job struct {
	Args []string // the program, then its arguments
	Dir  string
	// Env is set for every rank, on top of the environment that its host gives it.
	Env       []string
	Placement Placement

	// Agent is the command that calls agent.Serve, the same on every host.
	Agent []string
	// RemoteShell is run with a host and a shell command as its last arguments, as ssh is.
	RemoteShell string

	Stdin          io.Reader // for rank 0
	Stdout, Stderr io.Writer
	// Signals stop the job. The first is passed on to the ranks, which get a moment to obey; a second kills them.
	Signals <-chan os.Signal
}

// Run returns when the job's processes are gone and their output is written, or sooner after a signal. Its error is a
// [*Failure]. It may leave a goroutine blocked on one of the job's streams.
func (j Job) Run() error {
	if failure := newLauncher(j).run(); failure != nil {
		return failure
	}
	return nil
}
