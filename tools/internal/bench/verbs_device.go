package bench

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"sync"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/tcp"
	"github.com/verbena-mpi/verbena/verbs"
)

// openDevice opens a device beside the rank's own and on the same wire, which admits only the other rank's.
func (c *connection) openDevice() error {
	key := []byte(rand.Text())
	if err := mpi.Bcast(c.world, key, leader); err != nil {
		return err
	}
	transport, err := c.openTransport(key)
	if err != nil {
		return err
	}
	c.device, err = softnic.Open(transport, host.System{Crowded: runtime.NumCPU() < c.world.Size()})
	return err
}

// openTransport alone tells the wires apart by name. All else goes by the device's limits.
func (c *connection) openTransport(key []byte) (softnic.Transport, error) {
	addr := netip.AddrPortFrom(c.world.Addr().Addr(), 0)
	if c.world.Wire() == mpi.IWARPTCP {
		link, err := tcp.Listen(addr)
		if err != nil {
			return nil, err
		}
		return iwarp.NewTCP(c.world.InstrumentTCP(link), iwarp.TCPConfig{Key: key}), nil
	}
	link, err := c.openLink(addr)
	if err != nil {
		return nil, err
	}
	if link, err = c.world.Instrument(link); err != nil {
		return nil, err
	}
	if c.world.Wire() == mpi.IWARPUDP {
		return iwarp.NewUDP(link, c.Protocol.IWARPUDP(iwarp.UDPConfig{Key: key})), nil
	}
	return roce.New(link, c.Protocol.RoCE(roce.Config{Key: key})), nil
}

var saidSocket sync.Once

func (c *connection) openLink(addr netip.AddrPort) (udp.Link, error) {
	link, err := c.Link.Open(addr.Addr(), settings.Ports{}, func(why string) {
		saidSocket.Do(func() { fmt.Fprintf(os.Stderr, "rank %d measures verbs on a socket: %s\n", c.world.Rank(), why) })
	})
	if err != nil {
		return nil, err
	}
	if c.link, c.Link = link.Limits(), settings.KindOf(link); !c.hasDrop() {
		return link, nil
	}
	return fault.Wrap(link, uint64(c.world.Rank()), fault.Faults{Loss: c.drop / 100})
}

func (c *connection) has(features verbs.Features) bool {
	return c.device.Limits().Features.Has(features)
}

// checkLimits refuses what the device cannot do.
func (c *connection) checkLimits(opcode verbs.Opcode) error {
	for _, need := range []struct {
		applies bool
		feature verbs.Features
		what    string
	}{
		{opcode == verbs.WriteRecord, verbs.HasWriteRecord, "Write-Record"},
		{c.hasDrop(), verbs.HasAckTimer, "packets of its own for --drop to act on"},
		{c.Transport == verbs.UC, verbs.HasUC, "UC queue pairs"},
		{c.Transport == verbs.UD, verbs.HasUD, "UD queue pairs"},
		{c.Transport == verbs.RD, verbs.HasRD, "RD queue pairs"},
		{
			c.SleepingTarget && opcode == verbs.Write && c.kind == latency, verbs.HasRemoteCompletion,
			"completion that says the target has the data, which --sleeping-target needs",
		},
	} {
		if need.applies && !c.has(need.feature) {
			return fmt.Errorf("the wire %v has no %s", c.world.Wire(), need.what)
		}
	}
	if limit := c.device.Limits().MaxInline; c.Inline > limit {
		return fmt.Errorf("--inline is %d, but the device allows %d", c.Inline, limit)
	}
	return nil
}
