package mpidev

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"

	"github.com/verbena-mpi/verbena/mpidev/internal/match"
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/regcache"
)

// A Device is one peer's end of a job.
type Device struct {
	nic    verbs.Device
	config Config
	world  *Context

	needsReceipts bool
	hasImmediate  bool
	closed        atomic.Bool

	// The rest belongs to the engine.
	e     verbs.Engine
	pd    verbs.PD
	cq    verbs.CQ
	inbox inbox
	group group
	wr    verbs.SendWR // being posted; on the stack it would escape

	peers       []*peer // by number; nil until needed
	known       []*peer
	guests      guests
	broken      []*peer // whose connections failed
	starved     []*peer // that hold messages for us and have no credit
	contexts    map[uint64]*Context
	alwaysEager int // the longest message that no peer would announce
	expecting   int // contexts that are being agreed on

	pointToPoint, collectives queues
	running                   match.Receives[collective]
	executor                  *offload.Executor
	transfers                 transferTable
	registrations             regcache.Inside
	unfinished                int        // operations that need the NIC to be driven
	blocked                   int        // goroutines that are waiting
	deadlines                 int        // of those, the ones that will stop by themselves
	probes                    []*probe   // that are waiting
	glanced                   bool       // a probe that does not wait has looked for any source, since the peers were last pinged
	news                      verbs.Cond // signalled by whatever a probe could find
	anyEnded                  verbs.Cond // signalled by the end of an op that is watched

	oneSided
	recovery
	packer
	pools
	keepalive verbs.Timer
	lull      lull
	closing   closing
	rails     railSet
	sweeper   sweeper

	keepalives uint // so far
}

// queues are the two sides of matching.
type queues struct {
	posted     match.Receives[op]
	unexpected match.Messages[message]
	// retractable has the unexpected messages whose senders wait. It is nil until one is retracted, as few programs cancel.
	retractable map[retraction]*message
}

// Open starts to serve peers on the NIC. The NIC must outlive the device.
func Open(nic verbs.Device, config Config) (*Device, error) {
	config.Size, config.Service = cmp.Or(config.Size, 1), cmp.Or(config.Service, DefaultService)
	config.Incarnation = cmp.Or(config.Incarnation, rand.Uint64()|1)
	switch {
	case config.Self < 0 || config.Self >= config.Size || config.Size >= math.MaxInt32:
		return nil, fmt.Errorf("mpi: there is no peer %d in a job of %d", config.Self, config.Size)
	case config.Unexpected.Messages < 0 || config.Unexpected.Bytes < 0:
		return nil, fmt.Errorf("mpi: the bound on unexpected messages is negative: %+v", config.Unexpected)
	case config.Resolve == nil && config.Size > 1:
		return nil, fmt.Errorf("mpi: a job of %d needs a way to resolve its peers", config.Size)
	}
	share := defaultCredit(config.Size)
	config.Unexpected = Credit{cmp.Or(config.Unexpected.Messages, share.Messages), cmp.Or(config.Unexpected.Bytes, share.Bytes)}
	config.Patience = cmp.Or(config.Patience, defaultPatience)
	if config.Describe == nil {
		config.Describe = func(s, _ Stamp) string { return fmt.Sprintf("%+v", s) }
	}
	d := &Device{nic: nic, config: config, peers: make([]*peer, config.Size), contexts: map[uint64]*Context{}}
	d.needsReceipts = !nic.Limits().Features.Has(verbs.HasRemoteCompletion)
	d.hasImmediate = nic.Limits().Features.Has(verbs.HasImmediate)
	d.oneSided = newOneSided()
	d.world = d.newContext(0, nil)
	d.contexts[0] = d.world
	d.admitGuests()
	if err := d.start(); err != nil {
		d.free()
		return nil, err
	}
	return d, nil
}

func (d *Device) start() (err error) {
	if d.pd, err = d.nic.AllocPD(); err != nil {
		return err
	}
	if d.cq, err = d.nic.CreateCQ(verbs.CQConfig{Handler: d.onCompletion}); err != nil {
		return err
	}
	if err = d.startRails(); err != nil {
		return err
	}
	// Each peer may be filling a buffer, so those of a large job, whose peers have little credit, are short.
	d.alwaysEager = maxEager
	d.inbox.size = max(maxEager, d.config.Unexpected.loneLimit()) + maxHeader
	if d.inbox.srq, err = d.pd.CreateSRQ(verbs.SRQConfig{Supply: d.inbox.supply}); err != nil {
		return err
	}
	cache, err := regcache.New(d.nic, d.pd, regcache.Config{})
	if err != nil {
		return err
	}
	d.e = d.nic.Enter()
	d.registrations = cache.In(d.e)
	d.executor = offload.NewExecutor(d.e)
	d.flushJob = verbs.JobFunc(d.flushDeferred)
	d.flushTimer = d.e.NewTimer(verbs.JobFunc(d.flush))
	d.keepalive = d.e.NewTimer(verbs.JobFunc(d.probePeers))
	d.sweeper.timer = d.e.NewTimer(verbs.JobFunc(d.dropOrphans))
	d.e.Leave()
	if d.closing.listener, err = d.nic.Listen(d.config.Service, d.onRequest); err != nil {
		return err
	}
	defer d.enter().leave()
	d.keepalive.Reset(keepaliveInterval)
	return nil
}

// World is the context of all peers, with the id 0.
func (d *Device) World() *Context { return d.world }

// CacheCounters returns those of the registration cache, which serves every receive of a large message.
func (d *Device) CacheCounters() regcache.Counters {
	defer d.enter().leave()
	return d.registrations.Counters()
}

func (d *Device) enter() *Device {
	d.nic.Enter()
	return d
}

func (d *Device) leave() {
	if d.unfinished > 0 {
		d.e.Handoff()
	}
	d.e.Leave()
}

func (d *Device) onCompletion(_ verbs.Engine, c *verbs.Completion) {
	p := d.peerAt(peerKey(c.Context))
	if c.Opcode < verbs.Recv {
		p.transmitted(c)
		return
	}
	switch {
	case c.Status != verbs.Success:
	case c.Opcode == verbs.Recv:
		p.receive(d.inbox.buffers[c.ID][:c.Len])
	default:
		p.onLastWrite(uint32(c.Imm), c.Len)
	}
	d.inbox.recycle(c.ID)
}
