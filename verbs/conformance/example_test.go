package conformance_test

import (
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/conformance"
)

// loopback is a network of sockets. The author of a device opens that in place of softnic.
type loopback struct {
	host.System
	t *testing.T
}

func (l loopback) Open() verbs.Device {
	link, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	require.NoError(l.t, err)
	device, err := softnic.Open(roce.New(link, roce.Config{}), l.System)
	require.NoError(l.t, err)
	l.t.Cleanup(func() { device.Close() })
	return device
}

func (loopback) Together(fs ...func()) {
	var group sync.WaitGroup
	for _, f := range fs {
		group.Go(f)
	}
	group.Wait()
}

func (loopback) Sleep(d time.Duration) { time.Sleep(d) }

func (loopback) Group() netip.AddrPort { return netip.AddrPort{} }

func ExampleRun() {
	var t *testing.T // that of a test
	conformance.Run(t, conformance.Fixture{
		WithNetwork: func(t *testing.T, test func(conformance.Network)) { test(loopback{t: t}) },
	})
}
