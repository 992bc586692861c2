// Package reach finds addresses at which the hosts of a job can reach each other.
//
// One host is the [Hub], and each other a [Spoke]. A spoke knocks from each of its addresses at each of the hub's. For every
// knock that arrives, the hub calls back at the address that the knock claims, and the spoke answers. A pair of addresses
// works when the answer has come, so each side has then reached the other unasked, as ranks do. All three messages prove the
// job's secret.
//
// A NAT may rewrite the source of a knock, and keep the call out. So the hub also answers such a knock with a call that goes
// back the way it came. A spoke that answers only that one is hidden: it can dial, but cannot be dialled.
//
// The same probes show which further networks join all hosts, as rails.
package reach

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/mpi/settings"
)

// Config describes one side.
type Config struct {
	Secret []byte
	// TCP says that probes go by TCP, in place of UDP.
	TCP   bool
	Ports settings.Ports
	// Station numbers the side. The hub is 0.
	Station int
	// Host is the same for stations that share their interfaces.
	Host       int
	Candidates []Candidate
	// Rails is how many networks the hub is asked to find. With zero it takes those that are safe to use unasked.
	Rails int
}

// An Offer is where a station listens for probes, the likeliest first.
type Offer struct {
	Station, Host int
	Doors         []Door
}

// A Door is a candidate with its port.
type Door struct {
	Candidate
	Port uint16
}

func (d Door) addr() netip.Addr         { return d.Prefix.Addr() }
func (d Door) addrText() string         { return d.addr().String() }
func (d Door) addrPort() netip.AddrPort { return netip.AddrPortFrom(d.addr(), d.Port) }

// A pair is a door of the hub and one of a spoke, by their places in the offers.
type pair struct{ Hub, Spoke int }

type kind string

const (
	knock  kind = "knock"
	call   kind = "call"
	answer kind = "answer"
)

// A message is about one pair of one spoke. Only a knock has the doors.
type message struct {
	Kind kind
	Pair pair
	// Back marks a call that retraces a knock, and its answer.
	Back bool `json:",omitempty"`
	// Translated marks the answer to a call that did not seem to come from the hub's door.
	Translated bool `json:",omitempty"`
	Offer

	from netip.Addr // that it seems to come from
}

// maxMessage is more than a knock with maxCandidates takes.
const maxMessage = 2048

const proofLen = 2 * sha256.Size

// proof needs no nonce: the secret is new for each job, and a message that is repeated says nothing new.
func (c *Config) proof(body []byte) []byte {
	mac := hmac.New(sha256.New, c.Secret)
	mac.Write([]byte("verbena reach"))
	mac.Write(body)
	return fmt.Appendf(nil, "%x", mac.Sum(nil))
}

// seal returns a message as one line.
func (c *Config) seal(m message) []byte {
	body, _ := json.Marshal(m) // its types cannot fail
	body = append(body, '\n')
	return append(c.proof(body), body...)
}

func (c *Config) unseal(line []byte) (m message, ok bool) {
	if len(line) < proofLen || !hmac.Equal(line[:proofLen], c.proof(line[proofLen:])) {
		return m, false
	}
	return m, json.Unmarshal(line[proofLen:], &m) == nil && m.valid()
}

func (m *message) valid() bool {
	p := m.Pair
	return min(p.Hub, p.Spoke) >= 0 && max(p.Hub, p.Spoke, len(m.Doors)-1) < maxCandidates && (m.Kind != knock || p.Spoke < len(m.Doors))
}

func (c *Config) protocol() string {
	if c.TCP {
		return "TCP"
	}
	return "UDP"
}
