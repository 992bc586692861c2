package launch

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"

	"github.com/verbena-mpi/verbena/tools/internal/control"
)

// statusNotFound is a shell's exit status for a missing program.
const statusNotFound = 127

// sharedFileSystem ends the report of a file that another host lacks.
const sharedFileSystem = "; every host must see verbena, the program and the working directory at the same paths," +
	" as on a shared file system"

// A Failure is the first thing that went wrong in a job.
type Failure struct {
	// Status is the launcher's exit status, from 1 to 255.
	Status int
	Reason string
}

func (f *Failure) Error() string { return f.Reason }

// newFailure keeps the byte of code that a parent process would see, unless that would look like success.
func newFailure(code int, reason string) *Failure {
	return &Failure{Status: cmp.Or(code&0xff, 1), Reason: reason}
}

// Interrupted returns the failure of a job whose launcher got a signal.
func Interrupted(sig syscall.Signal) *Failure {
	return newFailure(control.SignalStatus(sig), "stopped by "+control.SignalName(sig))
}

func (h *host) failure(code int, reason string) *Failure {
	return newFailure(code, fmt.Sprintf("host %s: %s", h.name, reason))
}

func (h *host) rankFailure(rank, code int, reason string) *Failure {
	return newFailure(code, fmt.Sprintf("rank %d on %s %s", rank, h.name, reason))
}

func (h *host) exitFailure(exit control.Exit) *Failure {
	if exit.Signal != "" {
		return h.rankFailure(exit.Rank, exit.Code, "was killed by "+exit.Signal)
	}
	return h.rankFailure(exit.Rank, exit.Code, fmt.Sprintf("exited with status %d", exit.Code))
}

func (h *host) startFailure(done control.Done) *Failure {
	if h.remote && done.Code == statusNotFound {
		return h.failure(done.Code, done.Problem+sharedFileSystem)
	}
	return h.failure(done.Code, done.Problem)
}

func outputFailure(err error) *Failure {
	code := 1
	if errors.Is(err, syscall.EPIPE) {
		code = control.SignalStatus(syscall.SIGPIPE)
	}
	return newFailure(code, "cannot pass on the job's output: "+err.Error())
}
