package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// Run joins the job (alone, it is rank 0 of 1), calls f and leaves the job. If f fails or panics, Run reports it, ends the
// other ranks and exits with a non-zero status.
//
// On SIGQUIT the rank reports what it is waiting for, and SIGTERM ends [Comm.Context].
//
// Unless the user has set GOMAXPROCS, Run sets it to the rank's share of the processors plus one for the NIC, and
// to at least 3.
func Run(f func(world *Comm) error, opts ...Option) {
	s := supervise()
	world, err := initialize(s.ctx, config{mayAbort: true}, opts)
	if err != nil {
		if fmt.Fprintln(os.Stderr, err); s.terminated() {
			os.Exit(statusTerminated)
		}
		os.Exit(1)
	}
	s.adopt(world)
	shareProcessors(world.process.neighbours)
	// If f defers Close and then fails, its error must come out before the peers see it leave.
	world.owner.leavesJob = false

	returned := false
	defer func() {
		if !returned {
			why := "runtime.Goexit ended the rank's function"
			if v := recover(); v != nil {
				why = fmt.Sprint("panic: ", v)
			}
			fmt.Fprintf(os.Stderr, "rank %d: %s\n\n%s", world.Rank(), why, debug.Stack())
			world.Abort(2)
		}
	}()
	if err = f(world); err == nil {
		err = world.notes.close()
	}
	if s.returned.Store(true); err == nil {
		err = world.process.leave()
	}
	returned = true
	if err != nil {
		fail(world, err, s)
	}
	s.stop()
}

// fail reports the rank's error, and ends the process.
func fail(world *Comm, err error, s *supervisor) {
	world.process.yieldBlame(err)
	fmt.Fprintf(os.Stderr, "rank %d: %v\n", world.Rank(), err)
	if s.terminated() { // to abort would end the ranks that are still saving their state
		_ = world.process.leave()
		os.Exit(statusTerminated)
	}
	world.Abort(1)
}

// yieldBlame gives the launcher time to end the job for a peer's death, which TCP reports faster than it does. It would
// otherwise name this rank, and lose the dead one's status.
func (p *process) yieldBlame(err error) {
	if _, lost := errors.AsType[*PeerError](err); lost && !errors.Is(err, ErrLeft) && p.launcher != nil {
		time.Sleep(time.Second)
	}
}

// minProcs leaves a P idle while the NIC works and the program sits in a system call. With none, the runtime's monitor
// takes the program's at once, and then keeps waking every 20 µs.
const minProcs = 3

// shareProcessors leaves a P free for the NIC: a goroutine that wakes while every P computes waits about 10 ms.
func shareProcessors(ranks int) {
	if procsAreDefault() {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0)/ranks+1, minProcs))
	}
}

// procsAreDefault reports whether neither the environment nor the program has chosen GOMAXPROCS.
func procsAreDefault() bool {
	if os.Getenv("GOMAXPROCS") != "" {
		return false
	}
	chosen := runtime.GOMAXPROCS(0)
	runtime.SetDefaultGOMAXPROCS()
	return runtime.GOMAXPROCS(chosen) == chosen
}

// Init joins the job, and leaves errors and signals to the caller. Closing the world delivers what was sent, and then leaves
// the job. The context bounds only the joining. When a job without a launcher fails, the process exits, as a launcher
// would have made it.
func Init(ctx context.Context, opts ...Option) (*Comm, error) { return initialize(ctx, config{}, opts) }

func initialize(ctx context.Context, c config, opts []Option) (*Comm, error) {
	for _, opt := range opts {
		opt(&c)
	}
	p := &process{neighbours: 1}
	if err := p.join(ctx, &c); err != nil {
		_ = p.lab.close() // the first error is the cause
		return nil, cannotJoin(err)
	}
	if p.ctx, p.cancel = context.WithCancelCause(context.Background()); p.keepGoing {
		p.survive()
	}
	p.startWatch()
	world, err := p.world(ctx, &c)
	if err != nil && ctx.Err() != nil {
		_, _ = p.nic.Close(), p.leave() // in that order, or leaving would wait for the rank that has kept this one waiting
		return nil, cannotJoin(err)
	}
	if err != nil {
		return nil, cannotJoin(errors.Join(err, p.leave()))
	}
	return world, nil
}

func cannotJoin(err error) error { return fmt.Errorf("mpi: cannot join the job: %w", err) }
