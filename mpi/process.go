package mpi

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/internal/watch"
	"github.com/verbena-mpi/verbena/mpi/internal/report"
	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/verbs"
)

// A process is one rank's part in a job: what its communicators share.
type process struct {
	wire            Wire
	rails           []Rail
	unused          []string // networks
	nic             verbs.Device
	device          *mpidev.Device
	launcher        *pmi.Client // nil without one
	abort           func(code int)
	sharing         bool          // it has shared memory with the other ranks of its host
	neighbours      int           // ranks that compete for this one's processors, itself included
	spareProcessors int           // in the rank's share, besides one for itself
	keepGoing       bool          // the job outlives the death of a rank
	grace           time.Duration // that the rank has after SIGTERM

	ctx           context.Context // of the program
	cancel        context.CancelCauseFunc
	stopFollowing func() // the launcher's list of the dead, or nil

	job             Job
	patience        time.Duration
	lab             *lab
	strangers       strangers
	ports           sync.Map // the set of those that are open
	multicastWindow int      // the bytes that its link can take at once

	watcher *watcher        // or nil
	calls   *watch.Recorder // nil unless calls are timed
	tracing bool

	contexts      atomic.Uint64 // that this rank has proposed
	communicators atomic.Int32  // that are open, or being made
	windows       atomic.Int32  // that are being served
	left          atomic.Bool

	listsMu sync.Mutex
	lists   coll.Cache
}

func (p *process) open(job Job, c *config) error {
	if job.Host == nil {
		return errors.New("the job has no host")
	}
	if p.abort = job.Abort; p.abort == nil {
		p.abort = os.Exit
	}
	lab, err := c.openLab(job)
	if err != nil {
		return err
	}
	p.lab, c.lab = lab, lab
	transport, err := c.transport(&job, p.strangers.keyFor)
	if err != nil {
		return err
	}
	p.wire, p.job, p.patience, p.multicastWindow = c.Wire, job, c.Patience, c.receiveBuffer/udp.Footprint(1<<10)<<10
	p.keepGoing, p.grace = c.KeepGoing, cmp.Or(c.Grace, settings.DefaultGrace)
	p.sharing, p.rails, p.unused = c.sharesMemory(), c.rails, c.unused
	c.setting.Rails = cmp.Or(c.setting.Rails, len(p.rails))
	if p.nic, err = softnic.Open(c.addSharedMemory(transport, job.Key, p.strangers.keyFor), job.Host); err != nil {
		return err
	}
	var working func() bool
	// Under Run a rank that fails ends the job, and a process that was given its job may hold other ranks.
	if !c.mayAbort && c.job == nil {
		working = report.ProgramMayAct
	}
	p.device, err = mpidev.Open(p.nic, mpidev.Config{
		Self: job.Rank, Size: job.Size, Resolve: job.Resolve, HasLeft: job.HasLeft, MarkLeft: job.MarkLeft,
		Rails: p.resolveRails, Spread: c.quickRails, Working: working, KeepWarm: c.AddressTranslation || c.hidden != nil,
		Patience: c.Patience, Unexpected: mpidev.Credit(c.UnexpectedLimit), Describe: describe, Stopwatch: p.stopwatch(),
		Incarnation: hashOf("incarnation", string(job.Key)) | 1,
	})
	if err != nil {
		return errors.Join(err, p.nic.Close())
	}
	if job.Listening != nil {
		job.Listening(p.nic.Addr())
	}
	return nil
}

func (p *process) leave() error {
	if p.left.Swap(true) {
		return nil
	}
	err := errors.Join(p.closePorts(), p.closeDevice(), p.nic.Close(), p.lab.close())
	if p.cancel(ErrClosed); p.stopFollowing != nil {
		p.stopFollowing()
	}
	if p.launcher != nil {
		err = errors.Join(err, p.launcher.Finalize(), p.launcher.Close())
	}
	return err
}

// world returns the communicator of all ranks, once they can reach each other.
func (p *process) world(ctx context.Context, c *config) (*Comm, error) {
	all := p.device.World()
	group, err := coll.NewGroup(all.Rank(), all.Size(), c.setting)
	if err != nil {
		return nil, err
	}
	world := p.newComm(all, group)
	world.owner.leavesJob = true
	p.communicators.Store(1)
	if c.hidden != nil {
		if err := world.dialOut(ctx, c.hidden); err != nil {
			return nil, err
		}
	}
	if c.Multicast && world.Size() > 1 {
		err = world.probeMulticast(ctx, c.Ports)
	}
	return world, err
}

func (p *process) plan(call *coll.Call) (*coll.Plan, error) {
	p.listsMu.Lock()
	defer p.listsMu.Unlock()
	return p.lists.Plan(call)
}
