package roce

import (
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

// Port is RoCEv2's UDP port. A standard peer sends only there, answers included.
const Port = 4791

// Version is that of the connection messages and the extensions. Devices of different versions refuse each other.
const Version = cm.Version

// Extensions is a set of departures from the standard. An RC connection uses those that both of its ends allow, so only
// one that the connection manager made between two Verbena devices uses any.
type Extensions uint8

const (
	// SelectiveRepeat keeps packets that come after a gap and reports them, so that only lost ones are sent again.
	// Without it, recovery is by go-back-N.
	SelectiveRepeat Extensions = 1 << iota
	// FullPackets fills the link's MTU. Without it, a payload is a power of two up to 4,096 bytes.
	FullPackets
	// PiggybackedAcks lets acknowledgements ride on traffic in the other direction.
	PiggybackedAcks

	// AllExtensions is all of the above.
	AllExtensions = SelectiveRepeat | FullPackets | PiggybackedAcks
)

// DefaultPatience is 40 s.
const DefaultPatience = transport.DefaultPatience

// Config describes a transport. The zero value suits a link on loopback.
type Config struct {
	// Key is the secret that peers must prove they know, to connect or be connected to. It never goes on the wire.
	Key []byte
	// PeerKey, if set, returns the key that takes Key's place with the device at an address, or nil. It runs inside the engine.
	PeerKey func(netip.AddrPort) []byte
	// AdmitStandard lets in the peers that prove no key, such as RoCE cards and Soft-RoCE: anyone who can reach the link,
	// that is. To listen beyond loopback, a device needs this or a key. Two Verbena devices still need the same key, or
	// none on both sides.
	AdmitStandard bool
	// RefuseNAT admits no peer whose addresses or ports are rewritten on the way. Otherwise whatever this device dials can
	// pass the request on to a third device, as a NAT would.
	RefuseNAT bool
	// Disable switches extensions off. With all off, no key and the port [Port], nothing on the wire is Verbena's own.
	Disable Extensions
	// Patience is how long a connection waits for an answer before it fails. Zero means [DefaultPatience].
	Patience time.Duration
	// Timeout, if set, switches the tail probe off: a silence is broken only after so long. A queue pair's AckTimeout wins.
	Timeout time.Duration
	// NewController makes each connection's congestion controller. Nil means [recovery.NewController].
	NewController func() recovery.Controller
	// DSCP replaces the code points that mark the priorities' packets: [verbs.LowDSCP], 0 and [verbs.HighDSCP].
	DSCP map[verbs.Priority]uint8
	// FirstPSN, unless zero, replaces the random number of the first packet that each connection expects. It is for
	// experiments.
	FirstPSN uint32
	// OnDrop, if set, learns of each packet that is dropped or refused. It runs inside the engine, and must not use it.
	OnDrop func(Drop)
}
