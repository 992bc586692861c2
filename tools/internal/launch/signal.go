package launch

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/verbena-mpi/verbena/tools/internal/control"
)

// StopSignals returns the signals that end a command.
func StopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // under nohup
		return []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	}
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
}

// Signals returns those that a launcher deals with.
func Signals() []os.Signal {
	return append(StopSignals(), syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP)
}

func (l *launcher) obey(received os.Signal) {
	switch sig := received.(syscall.Signal); {
	case sig == syscall.SIGQUIT || sig == syscall.SIGUSR1 || sig == syscall.SIGUSR2:
		l.broadcast(control.Signal{Name: control.SignalName(sig)})
	case sig == syscall.SIGTSTP:
		l.suspend()
	case l.interrupted == 0:
		l.interrupted = sig
		l.interrupt(signalFailure(sig), sig)
	case sig != syscall.SIGTERM || l.interrupted != sig: // timeout(1), for one, sends SIGTERM twice
		l.giveUp()
	}
}

// terminated starts the grace period on every host, as one of them has been told to end.
func (l *launcher) terminated(h *host) {
	if l.failure == nil {
		l.interrupt(h.failure(control.SignalStatus(syscall.SIGTERM), "stopped by SIGTERM"), syscall.SIGTERM)
	}
}

// interrupt passes on a signal that ends the job, and bounds the wait for the agents and for the reader of the output.
func (l *launcher) interrupt(failure *Failure, sig syscall.Signal) {
	if l.failure == nil {
		l.failure = failure
	}
	order := control.Stop(sig, l.allowed.Grace)
	l.stop(order)
	l.after(order.KillAfter+control.Moment, l.giveUp)
}

// giveUp has the agents kill their ranks at once.
func (l *launcher) giveUp() bool {
	l.hangUp()
	l.after(control.Moment+control.Pulse, func() bool { return false })
	return true
}

// suspend stops the launcher, once it has told the agents not to take it for dead. It waits little for one that is stuck.
func (l *launcher) suspend() {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	l.broadcast(control.Beat{Pausing: true})
	untold := func(h *host) bool { return l.started && !h.gone && h.orders.Behind() }
	for began := time.Now(); slices.ContainsFunc(l.hosts, untold) && time.Since(began) < control.Moment; {
		time.Sleep(time.Millisecond)
	}
	if len(resumed) == 0 && syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
		<-resumed // the stop may take a moment, in which a beat would undo the notice
	}
}
