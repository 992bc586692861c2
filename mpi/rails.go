package mpi

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/udp"
)

// A Rail is one of the networks that a rank uses at once. Rail i of one rank talks to rail i of another.
type Rail struct {
	Addr netip.AddrPort
	Link Link
}

// Rails lists the rank's rails. All ranks of a job have as many, and the first is at [Comm.Addr].
func (c *Comm) Rails() []Rail { return slices.Clone(c.process.rails) }

// UnusedNetworks describes the networks that seem to join the job's hosts but are not among its rails, each with the reason.
func (c *Comm) UnusedNetworks() []string { return slices.Clone(c.process.unused) }

// openRails returns the rank's links as one.
func (c *config) openRails(job *Job) (udp.Link, error) {
	openers := c.openers
	if openers == nil {
		openers = append([]func() (udp.Link, error){job.ListenUDP}, job.FurtherRails...)
	}
	if c.Rails > 0 {
		openers = openers[:min(len(openers), int(c.Rails))]
	}
	var links []udp.Link
	for _, open := range openers {
		link, err := listen(open, "UDP")
		if err != nil {
			for _, opened := range links {
				err = errors.Join(err, opened.Close())
			}
			return nil, err
		}
		links = append(links, link)
	}
	bond, err := udp.Bond(links...)
	if err != nil {
		return nil, err
	}
	for _, link := range udp.Rails(bond) {
		c.rails = append(c.rails, Rail{link.Addr(), settings.KindOf(link)})
	}
	if len(c.rails) > 1 && job.ResolveRails == nil {
		return nil, errors.Join(fmt.Errorf("%w: the job has %d rails, and no ResolveRails", ErrInvalid, len(c.rails)), bond.Close())
	}
	return bond, nil
}

// resolveRails answers the device, which may have fewer rails than the job.
func (p *process) resolveRails(peer int) ([]netip.AddrPort, error) {
	addrs := make([]netip.AddrPort, len(p.rails))
	known, err := p.job.ResolveRails(peer)
	copy(addrs, known)
	return addrs, err
}

// formatRails returns what a rank publishes, and parseRails reads.
func formatRails(rails []Rail) []byte {
	var text []byte
	for _, r := range rails {
		text = append(r.Addr.AppendTo(text), ',')
	}
	return text[:len(text)-1]
}

func parseRails(text []byte) (addrs []netip.AddrPort, err error) {
	for item := range strings.SplitSeq(string(text), ",") {
		addr, err := netip.ParseAddrPort(item)
		if err != nil {
			return nil, err
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}

// reportShortfall says that a job on several hosts has fewer rails than it asked for.
func (c *config) reportShortfall(found int) {
	if found >= int(c.Rails) {
		return
	}
	why := "no other network joins all hosts by interfaces of its own, without a NAT"
	if c.unused != nil {
		why = "it cannot use " + strings.Join(c.unused, "; nor ")
	}
	fmt.Fprintf(os.Stderr, "the job has %d of the %d rails that it asked for: %s\n", found, c.Rails, why)
}
