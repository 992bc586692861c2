package mpi

import (
	"fmt"
	"net/netip"
	"os"
	"sync"

	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/courier"
)

// A Link is the way in which a rank's datagrams reach the interface. The zero value is none in particular. A pointer to one
// is a flag.Value.
type Link = settings.Link

// The links. Ranks that have different ones talk to each other.
const (
	// Socket is the kernel's network stack, and the default.
	Socket = settings.Socket
	// XDP bypasses that stack with AF_XDP. It needs Linux and privileges, and serves one rank on each interface.
	XDP = settings.XDP
)

// Link is the one that the rank got on its first rail, which is [Socket] if another rank has XDP on that interface.
func (c *Comm) Link() Link { return c.process.rails[0].Link }

// openAt opens the rank at its host's address on each rail, with the link that it was told to use. Its ports get
// the sockets of the job.
func (p *process) openAt(addrs []netip.Addr, job Job, c *config) error {
	var once sync.Once
	for rail, addr := range addrs {
		c.openers = append(c.openers, func() (udp.Link, error) {
			link, err := c.Link.Open(addr, c.Ports, func(why string) {
				once.Do(func() { fmt.Fprintf(os.Stderr, "rank %d uses a socket at %v: %s\n", job.Rank, addr, why) })
			})
			if err == nil && rail < p.spareProcessors {
				return courier.Wrap(link), nil
			}
			return link, err
		})
	}
	return p.open(job.onPorts(addrs[0], c.Ports), c)
}
