package launch

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"

	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/tools/internal/control"
)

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

// signalFailure is that of a job whose launcher got a signal.
func signalFailure(sig syscall.Signal) *Failure {
	return newFailure(control.SignalStatus(sig), "stopped by "+control.SignalName(sig))
}

func (h *host) failure(code int, reason string) *Failure {
	return newFailure(code, fmt.Sprintf("host %s: %s", h.name, reason))
}

func (h *host) rankFailure(rank, code int, reason string) *Failure {
	return newFailure(code, fmt.Sprintf("rank %d on %s %s", rank, h.name, reason))
}

func (l *launcher) blame(fault *pmi.Fault) *Failure {
	return l.ranks[fault.Rank].host.rankFailure(fault.Rank, fault.Code, fault.Reason)
}

func outputFailure(err error) *Failure {
	code := 1
	if errors.Is(err, syscall.EPIPE) {
		code = control.SignalStatus(syscall.SIGPIPE)
	}
	return newFailure(code, "cannot pass on the job's output: "+err.Error())
}
