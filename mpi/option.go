package mpi

import (
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
)

// An Option changes how a rank joins its job.
type Option func(*config)

type config struct {
	wire       roce.Config
	unexpected mpidev.Credit
	job        *Job
}

// WithPatience sets how long a peer may leave this rank unanswered before it counts as dead. The default is 40 s.
func WithPatience(d time.Duration) Option {
	return func(c *config) { c.wire.Patience = d }
}

// WithUnexpectedLimit bounds the messages that this rank keeps for any one sender before it asks for them, and the bytes
// in those. Past that, they wait at the sender. Zero keeps a default.
func WithUnexpectedLimit(messages, bytes int) Option {
	return func(c *config) { c.unexpected = mpidev.Credit{Messages: messages, Bytes: bytes} }
}

// WithoutExtensions keeps this rank's connections to standard RoCEv2 in the given respects.
func WithoutExtensions(extensions roce.Extensions) Option {
	return func(c *config) { c.wire.Disable = extensions }
}

// WithJob makes the rank join a job that the caller has arranged, in place of a launcher's.
func WithJob(job Job) Option {
	return func(c *config) { c.job = &job }
}

// A Job is all that a rank needs to know of its place. Package mpitest arranges jobs within one process.
type Job struct {
	Rank, Size int
	// Key is the job's secret, which all ranks share.
	Key []byte
	// Link is where the rank sends and receives. The rank closes it.
	Link udp.Link
	// Host is the machine that the link is on.
	Host host.Host
	// Resolve returns the address of another rank's link. It may block, and must until that rank has joined.
	Resolve func(rank int) (netip.AddrPort, error)
	// HasLeft, if set, reports whether another rank is known to have closed its world. It may block. Without it, a call
	// that needs a rank which left before they connected fails only when patience runs out.
	HasLeft func(rank int) bool
	// Abort ends the job, and does not return. Nil means os.Exit.
	Abort func(code int)
}
