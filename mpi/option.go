package mpi

import (
	"time"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/recovery"
)

// An Option changes how a rank joins its job. It wins over the environment, and so over the launcher's flags. All ranks must
// have the same options for their collectives.
type Option func(*config)

type config struct {
	settings.Settings // as the options give them, and then the environment
	job               *Job
	setting           coll.Setting
	tuned, placed     bool // by an option
	mayAbort          bool // under Run

	lab     *lab
	openers []func() (udp.Link, error) // of each rail's link; nil means the job's own

	onHost     int      // ranks, this one included; zero if that is not known
	hidden     []int    // the ranks that a NAT lets dial, but not be dialled
	quickRails []int    // that carry small messages too; nil means all
	unused     []string // the networks that the probes passed over

	// What the link has turned out to be.
	receiveBuffer int
	rails         []Rail
}

// WithWire chooses the wire, whatever the launcher was told. All ranks must have the same. It implies [WithNetworkOnly].
func WithWire(w Wire) Option {
	return func(c *config) { c.Wire = w }
}

// WithLink chooses this rank's link, whatever the launcher was told. It implies [WithNetworkOnly].
func WithLink(l Link) Option {
	return func(c *config) { c.Link = l }
}

// WithNetworkOnly makes this rank use the wire for the ranks of its own host too, in place of shared memory.
func WithNetworkOnly() Option {
	return func(c *config) { c.NetworkOnly = true }
}

// WithInterface lets the rank listen only on the interfaces in a list, such as "eth1" or "10.1.0.0/16,fd00::7": names,
// addresses and CIDR prefixes. A job on one host then listens there, in place of loopback.
func WithInterface(list string) Option {
	return func(c *config) { c.Interface = settings.Interface(list) }
}

// WithRails makes a job on several hosts use up to n networks at once, among them those that it would pass over unasked,
// such as slower ones. All ranks must ask for the same.
func WithRails(n int) Option {
	return func(c *config) { c.Rails = settings.Rails(n) }
}

// WithPorts lets the rank listen only on the ports from low to high, both included.
func WithPorts(low, high int) Option {
	return func(c *config) { c.Ports = settings.Ports{Low: low, High: high} }
}

// WithAddressTranslation lets the rank's connections cross a NAT even if the probes at the start find none. Whoever is at an
// address that the rank dials can then use its request to connect to another rank.
func WithAddressTranslation() Option {
	return func(c *config) { c.AddressTranslation = true }
}

// WithPatience sets how long a peer may leave this rank unanswered before it counts as dead. The default is 40 s.
func WithPatience(d time.Duration) Option {
	return func(c *config) { c.Patience = d }
}

// WithKeepGoing asks the launcher not to end the job when a rank dies. All ranks must ask for it.
func WithKeepGoing() Option {
	return func(c *config) { c.KeepGoing = true }
}

// WithGrace sets how long [Run] lets the rank go on after SIGTERM. The default is 30 s.
func WithGrace(d time.Duration) Option {
	return func(c *config) { c.Grace = d }
}

// WithUnexpectedLimit bounds the messages that this rank keeps for any one sender before it asks for them, and the bytes
// in those. Past that, they wait at the sender. Zero keeps a default.
func WithUnexpectedLimit(messages, bytes int) Option {
	return func(c *config) { c.UnexpectedLimit = settings.Limit{Messages: messages, Bytes: bytes} }
}

// WithoutExtensions keeps this rank's connections to standard RoCEv2 in the given respects. Other wires ignore it.
func WithoutExtensions(extensions roce.Extensions) Option {
	return func(c *config) { c.WithoutExtensions = settings.Extensions(extensions) }
}

// WithRecovery chooses how this rank's connections recover from loss. It implies [WithNetworkOnly].
func WithRecovery(mode recovery.Mode) Option {
	return func(c *config) { c.Recovery = mode }
}

// WithTailProbe says whether this rank probes a silent tail, or waits for a fixed timeout. It implies [WithNetworkOnly].
func WithTailProbe(probe recovery.TailProbe) Option {
	return func(c *config) { c.TailProbe = probe }
}

// WithController chooses this rank's congestion controller, which may be a [recovery.Custom]. It implies [WithNetworkOnly].
func WithController(choice recovery.Choice) Option {
	return func(c *config) { c.Controller = choice }
}

// WithCapture writes the packets that this rank sends and receives as pcapng. In a job of several ranks, job.pcapng stands for
// job.RANK.pcapng. It implies [WithNetworkOnly].
func WithCapture(path string) Option {
	return func(c *config) { c.Capture = path }
}

// WithFaults disturbs the packets that this rank receives, by rules such as "drop=1%, drop opcode=write nth=3, seed=7". When the
// rank leaves, it says how often each fired. It implies [WithNetworkOnly].
func WithFaults(rules string) Option {
	return func(c *config) { c.Faults = rules }
}

// WithJob makes the rank join a job that the caller has arranged, in place of a launcher's. The rank then ignores
// the environment, and the job's links are where the caller puts them.
func WithJob(job Job) Option {
	return func(c *config) { c.job = &job }
}

// WithMulticast lets collectives use IP multicast, if a probe finds that it reaches every rank. All ranks must ask for it.
func WithMulticast() Option {
	return func(c *config) { c.Multicast = true }
}

// WithReproducible makes the bits of a reduction's result depend on nothing but its operands and the number of ranks: not on
// the count, the root, where the ranks are, or the tuning table. It rules out some of the quickest algorithms.
func WithReproducible() Option {
	return func(c *config) { c.Reproducible = true }
}

// WithAlgorithms replaces the rule that chooses algorithms, for the collectives that it names.
func WithAlgorithms(forced coll.Forced) Option {
	return func(c *config) { c.Algorithms = forced }
}

// WithTuning gives the rule a table that it consults before the default one.
func WithTuning(table coll.Table) Option {
	return func(c *config) { c.setting.Table, c.tuned = table, true }
}

// WithTopology says where the ranks are, in place of what the rank would find out.
func WithTopology(t coll.Topology) Option {
	return func(c *config) { c.setting.Topology, c.placed = t, true }
}
