package mpi

import (
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/shm"
)

// A Wire is the protocol in which the ranks of a job talk. The zero value is none in particular. A pointer to one is a
// flag.Value.
type Wire = settings.Wire

// The wires.
const (
	// RoCE is RoCEv2, and the default.
	RoCE = settings.RoCE
	// IWARPUDP is Verbena's datagram form of iWARP.
	IWARPUDP = settings.IWARPUDP
	// IWARPTCP is standard iWARP. It sends no UDP at all.
	IWARPTCP = settings.IWARPTCP
)

// Wires lists every wire.
func Wires() []Wire { return settings.Wires() }

// Wire is the protocol that the rank's NIC speaks, and whose packets [Comm.Counters] counts.
func (c *Comm) Wire() Wire { return c.process.wire }

// transport opens the link that the wire needs, and puts the wire on it.
func (c *config) transport(job *Job, peerKey func(netip.AddrPort) []byte) (softnic.Transport, error) {
	refuseNAT := !c.AddressTranslation
	if c.Wire == IWARPTCP {
		link, err := listen(job.ListenTCP, "TCP")
		if err != nil {
			return nil, err
		}
		c.rails = []Rail{{link.Addr(), Socket}}
		return iwarp.NewTCP(c.lab.wrapTCP(link), iwarp.TCPConfig{Key: job.Key, PeerKey: peerKey, RefuseNAT: refuseNAT, Patience: c.Patience}), nil
	}
	link, err := c.openRails(job)
	if err != nil {
		return nil, err
	}
	if link, err = c.lab.wrap(link); err != nil {
		return nil, err
	}
	c.receiveBuffer = link.Limits().ReceiveBuffer
	if c.Wire == IWARPUDP {
		config := iwarp.UDPConfig{Key: job.Key, PeerKey: peerKey, RefuseNAT: refuseNAT, Patience: c.Patience}
		return iwarp.NewUDP(link, c.lab.settings.IWARPUDP(config)), nil
	}
	config := roce.Config{Key: job.Key, PeerKey: peerKey, RefuseNAT: refuseNAT, Patience: c.Patience}
	return roce.New(link, c.lab.settings.RoCE(config)), nil
}

func (c *config) sharesMemory() bool { return !c.NetworkOnly && c.onHost > 1 }

// addSharedMemory leaves the transport of a rank that is alone on its host as it is, so that its messages pay nothing.
func (c *config) addSharedMemory(network softnic.Transport, key []byte, peerKey func(netip.AddrPort) []byte) softnic.Transport {
	if !c.sharesMemory() {
		return network
	}
	return shm.Wrap(network, shm.Config{Key: key, PeerKey: peerKey, Patience: c.Patience, Peers: c.onHost - 1})
}

func listen[Link any](open func() (Link, error), protocol string) (link Link, err error) {
	if open == nil {
		return link, fmt.Errorf("the wire needs a %[1]s link, and the job has no Listen%[1]s", protocol)
	}
	return open()
}
