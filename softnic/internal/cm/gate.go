package cm

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/verbs"
)

// WrongProof is the objection to one.
const WrongProof = "the two devices have different keys"

// A Gate decides who may connect, on any wire.
type Gate struct {
	Key           []byte
	PeerKey       func(netip.AddrPort) []byte
	AdmitStandard bool
	RefuseNAT     bool
}

// CanListen refuses if anyone on the network could connect without the program having said so.
func (g Gate) CanListen(addrs ...netip.AddrPort) error {
	for _, addr := range addrs {
		if len(g.Key) == 0 && !g.AdmitStandard && !addr.Addr().IsLoopback() {
			return fmt.Errorf("%w: listening on %v, beyond loopback, needs a key or AdmitStandard", verbs.ErrInvalid, addr)
		}
	}
	return nil
}

// For returns the gate that holds for the device at an address.
func (g Gate) For(peer netip.AddrPort) Gate {
	if g.PeerKey != nil {
		if key := g.PeerKey(peer); key != nil {
			g.Key = key
		}
	}
	return g
}

// Prove binds a message to the key and to its two addresses, so that a recorded one is of no use from elsewhere.
func (g Gate) Prove(from, to netip.AddrPort, message []byte) []byte {
	mac := hmac.New(sha256.New, g.Key)
	mac.Write(mad.AppendAddr(mad.AppendAddr(nil, from), to))
	mac.Write(message)
	return mac.Sum(nil)[:mad.ProofLen]
}

// Objection says why a peer is not admitted, if it is not. A standard peer's version is zero.
func (g Gate) Objection(version uint8, proven func() bool) string {
	switch {
	case version == 0 && (g.AdmitStandard || len(g.Key) == 0):
	case version == 0:
		return "only peers that prove the key are admitted"
	case version != Version:
		return fmt.Sprintf("one device has wire version %d, and the other %d", Version, version)
	case !proven():
		return WrongProof
	}
	return ""
}
