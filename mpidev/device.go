// Package mpidev is the MPI device: matched messages and collectives, in bytes, over any [verbs.Device].
//
// All of its work is done by handlers inside the NIC's engine, under the engine's lock, so a transfer or a collective
// goes on while the program computes. It has no global state, and goroutines only for the handlers of active messages. Every method is safe from any goroutine.
//
// # Embedding
//
// A runtime can use the device without package mpi or a launcher. It calls [Open] with a NIC and no job, gives
// [Device.Address] to others by means of its own, and calls [Device.AddPeer] with theirs. Such a peer is a guest. Its handle
// is a number that is never used again, and is its rank in [Device.Mailbox]. [Device.NextEvent] says when guests come and go.
package mpidev

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/verbena-mpi/verbena/mpidev/internal/match"
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/regcache"
)

// Config describes a device. The zero value is one with no job, whose peers are all guests.
type Config struct {
	// The peers of the job have the numbers below Size, and guests those above.
	Self, Size int
	// Service is where the device listens on its NIC, so that several can share one. All of a job have the same. Zero means
	// [DefaultService].
	Service uint16
	// Incarnation tells the device from any that was at its place before. Zero means a random one.
	Incarnation uint64
	// Events keeps the coming and going of guests for [Device.NextEvent], which the program must then call.
	Events bool
	// Resolve finds a peer's address, when the device first needs it. It may block.
	Resolve func(peer int) (netip.AddrPort, error)
	// Rails, if set, finds a peer's address on each of the NIC's rails, the one of Resolve first, and the zero address
	// where the peer has none. It may block.
	Rails func(peer int) ([]netip.AddrPort, error)
	// Spread lists the rails over which the peers' small messages are spread, each peer's on one. Nil means all of them.
	// Large messages use every rail in any case.
	Spread []int
	// HasLeft, if set, reports whether a peer that does not answer a first call is known to have left the job. It may block.
	HasLeft func(peer int) bool
	// MarkLeft, if set, makes HasLeft true of Self at every peer. Close calls it before the device refuses any connection,
	// so that peers can tell such a refusal from that of a dead process. It may block.
	MarkLeft func() error
	// Working, if set, reports whether the program has a goroutine that is not waiting. Receives from any source then fail if a
	// rank that has closed its device stays to serve a window, and all the others have only waited for the patience. It may block.
	Working func() bool
	// Patience is how long a peer may owe an answer, on a NIC that cannot tell for want of [verbs.HasRemoteCompletion], and how
	// long the job may stand still, or a full queue of accesses wait for its epoch. Zero means 40 s.
	Patience time.Duration
	// KeepWarm sends something on each connection every 16 s, so that a NAT does not forget it.
	KeepWarm bool
	// Unexpected bounds what the device keeps for one peer and priority before it is asked for. Past that, messages wait at
	// the peer. A zero field means a share of 131,072 messages or 32 MiB.
	Unexpected Credit
	// Describe puts a collective's stamp into words, for errors. They must tell it from the other, unless that is the same.
	Describe func(stamp, other Stamp) string
	// Stopwatch, if set, times [Request.WaitAs].
	Stopwatch Stopwatch
}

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

// DefaultService is where devices listen for each other.
const DefaultService = 0x4d50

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

// An inbox feeds the shared receive queue. A buffer is posted only when a message starts to arrive, and the last one
// freed goes first, so most traffic passes through one that stays in cache.
type inbox struct {
	srq     verbs.SRQ
	size    int // of a buffer
	buffers [][]byte
	free    []uint64
}

func (in *inbox) supply() (id uint64, buf []byte) {
	if len(in.free) == 0 {
		in.free = append(in.free, uint64(len(in.buffers)))
		in.buffers = append(in.buffers, make([]byte, in.size))
	}
	id = in.free[len(in.free)-1]
	in.free = in.free[:len(in.free)-1]
	return id, in.buffers[id]
}

func (in *inbox) recycle(id uint64) { in.free = append(in.free, id) }

const (
	keepaliveInterval = 2 * time.Second
	warmEvery         = 8 // intervals; Linux forgets an idle UDP flow after 30 s
)

// probePeers pings each quiet peer that an operation is waiting for, and each guest. The NIC notices a dead peer only while it has
// something to deliver there.
func (d *Device) probePeers() {
	wildcard := d.glanced
	d.glanced = false
	for _, q := range [...]*queues{&d.pointToPoint, &d.collectives} {
		for o := range q.posted.All {
			if o.peer == nil {
				wildcard = true
			} else {
				o.peer.awaited = true
			}
		}
	}
	for _, b := range d.probes {
		if wildcard = wildcard || b.peer == nil; b.peer != nil {
			b.peer.awaited = true
		}
	}
	for o := range d.transfers.all {
		o.peer.awaited = true
	}
	d.awaitOneSided()
	d.watchRecovery()
	d.scout(wildcard)
	d.forgetGone()
	d.lull.note(d.progress())
	d.askAfterStandstill()
	d.keepalives++
	warming := d.config.KeepWarm && d.keepalives%warmEvery == 0
	for _, p := range d.known {
		if (p.awaited || p.sends > 0 || p.connected && (warming || (wildcard || p.isGuest()) && !p.isTwin())) && !p.heard {
			p.control(ping)
		}
		p.watch()
		p.awaited, p.heard = false, false
		p.askAfter()
	}
	for k := range d.running.All {
		k.inquire()
	}
	d.keepalive.Reset(keepaliveInterval)
}
