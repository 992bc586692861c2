// Package sim simulates hosts on one Ethernet switch or in [Racks], in virtual time. It runs ordinary blocking programs
// one goroutine at a time, in an order drawn from a seed, so that the seed replays a run packet for packet.
//
// A program must start its goroutines with [Host.Go], and wait only through its [Host]: in Park, an alarm's Sleep,
// [Host.Relax] or [Host.Sleep]. Those are the only places where goroutines switch and time passes. Waiting for another
// simulated goroutine on a channel or a mutex stops the whole network.
//
// A network and all that comes from it belong to its goroutines while it runs, and otherwise to the goroutine that
// calls [Network.Run]. Separate networks may run in parallel.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"
)

// Errors of [Network.Run].
var (
	ErrDeadlock = errors.New("sim: deadlock")
	ErrLimit    = errors.New("sim: the time limit has passed")
	ErrPanic    = errors.New("sim: panic")
)

// Counters count datagrams. Once none is in flight, Sent, Copied and Duplicated add up to Delivered, Lost and all the
// drops.
type Counters struct {
	Sent      int // accepted by a link, or injected
	Copied    int // for the members of a group after its first
	Delivered int // put in a link's receive buffer

	Lost, Duplicated, Reordered, Corrupted int // by [Faults]
	Marked                                 int // as congested, by [Faults] or by a switch

	TapDrops       int // refused by the tap
	PartitionDrops int // sent across a partition, or a cable that is cut
	QueueDrops     int // met a full queue in a switch
	BufferDrops    int // met a full receive buffer
	MTUDrops       int // too large for the receiving host
	AddressDrops   int // sent to an address where nothing listens

	Pauses int // that switches asked for

	StreamBytes int // written to TCP connections, which the other counts leave out
}

// A Network is switches, the hosts on them, and their clock.
type Network struct {
	config      Config
	random      *rand.Rand
	family      family
	hosts       []*Host
	racks, pods [][]cable                    // the uplinks of each
	outside     Host                         // sends what is injected from an address of no host
	groups      map[netip.AddrPort][]*socket // the members, in the order that they joined
	stalled     []*stream                    // by a partition
	counters    Counters
	peakQueue   int
	trace       trace

	now      time.Duration
	timeline timeline

	live     []*goroutine // in order of creation
	runnable []*goroutine
	current  *goroutine
	failure  error // the first; it is final
}

// New returns a network with no hosts, at time zero. A mistake in the configuration is reported by [Network.Run].
func New(config Config) *Network {
	n := &Network{config: config.withDefaults(), random: rand.New(rand.NewPCG(config.Seed, 0))}
	n.family, n.outside, n.groups = config.family(), Host{net: n}, map[netip.AddrPort][]*socket{}
	n.outside.adapter = n.outside.newAdapter(netip.Addr{}, 0)
	n.fail(n.config.check())
	return n
}

// Run runs the goroutines until all have returned; datagrams still in flight then wait for the next call.
//
// Run fails with [ErrDeadlock] when nothing can happen any more, with [ErrLimit] at the time limit, and with [ErrPanic]
// and the stack when a goroutine panics. If a goroutine calls [runtime.Goexit], as a failing test does, so does Run. In
// each case it first ends the remaining goroutines, running their deferred calls, and the network stays failed.
func (n *Network) Run() error {
	if n.current != nil {
		return errors.New("sim: Run was called from a simulated goroutine")
	}
	return n.schedule(nil)
}

// Stop makes [Network.Run] fail with err, as soon as the goroutine that is running waits. A tap may call it.
func (n *Network) Stop(err error) { n.fail(err) }

// Config returns the configuration, with its defaults filled in.
func (n *Network) Config() Config { return n.config }

// Now returns the virtual time.
func (n *Network) Now() time.Duration { return n.now }

// SetFaults replaces the faults of the datagrams sent from now on.
func (n *Network) SetFaults(faults Faults) {
	n.fail(faults.check())
	n.config.Faults = faults
}

// Partition drops whatever a and b send each other from now on, and stalls their TCP connections.
func (n *Network) Partition(a, b *Host) { *entry(&a.cut, b), *entry(&b.cut, a) = true, true }

// Heal undoes [Network.Partition].
func (n *Network) Heal(a, b *Host) {
	*entry(&a.cut, b), *entry(&b.cut, a) = false, false
	n.resumeStreams()
}

// Inject sends a datagram with the IP ID 0 from any address and port of the network's family. It meets the tap and the
// faults like any other. It leaves from the host that has the address, if there is one.
func (n *Network) Inject(from, to netip.AddrPort, data []byte) {
	if bits := n.family.first.BitLen(); from.Addr().BitLen() != bits || to.Addr().BitLen() != bits {
		n.fail(fmt.Errorf("sim: cannot inject from %v to %v on a network of %d-bit addresses", from, to, bits))
		return
	}
	n.transmit(cmp.Or(n.adapterAt(from.Addr()), &n.outside.adapter), Packet{Time: n.now, From: from, To: to, Data: data})
}

// Counters returns the counts so far.
func (n *Network) Counters() Counters { return n.counters }

// PeakQueue returns the most bytes that a datagram has found before it at a switch's port.
func (n *Network) PeakQueue() int { return n.peakQueue }

// ResetCounters starts the counts and the peak afresh.
func (n *Network) ResetCounters() { n.counters, n.peakQueue = Counters{}, 0 }

// Trace returns a hash of the time, addresses and bytes of all that was sent so far, over UDP or TCP.
func (n *Network) Trace() uint64 { return n.trace.sum }

// fail records err, unless it is nil or comes after another.
func (n *Network) fail(err error) {
	if n.failure == nil {
		n.failure = err
	}
}

func (n *Network) chance(p float64) bool { return p > 0 && n.random.Float64() < p }

// upTo returns a random duration below limit, or zero.
func (n *Network) upTo(limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	return time.Duration(n.random.Int64N(int64(limit)))
}
