package xdp

import (
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tasklists "github.com/verbena-mpi/verbena/offload/conformance"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/xdp"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/conformance"
)

var key = []byte("the key of the XDP tests' devices")

func overRoCE(link udp.Link) softnic.Transport  { return roce.New(link, roce.Config{Key: key}) }
func overIWARP(link udp.Link) softnic.Transport { return iwarp.NewUDP(link, iwarp.UDPConfig{Key: key}) }

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, v := range map[string]struct {
		transport func(udp.Link) softnic.Transport
		ip        family
		offload   bool
	}{
		"roce,IPv4,frames":       {overRoCE, testnet.IPv4, false},
		"roce,IPv6,offload":      {overRoCE, testnet.IPv6, true},
		"iwarp-udp,IPv4,offload": {overIWARP, testnet.IPv4, true},
		"iwarp-udp,IPv6,frames":  {overIWARP, testnet.IPv6, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3, v.ip, v.offload)
			fixture := conformance.Fixture{WithNetwork: func(t *testing.T, test func(conformance.Network)) {
				test(&devices{t: t, cluster: c, transport: v.transport})
			}}
			conformance.Run(t, fixture)
			tasklists.Run(t, fixture)
			c.requireRingsUsed(t, 2)
		})
	}
}

// A cluster is a link on each host, which one test after another borrows. To open and close them takes longer than a test.
type cluster struct {
	net   *testnet.Network
	ip    family
	links []*xdp.Link
	start []func() xdp.Counters
}

func newCluster(t *testing.T, hosts int, ip family, offload bool) *cluster {
	c := &cluster{net: testnet.New(t, hosts, "ethtool"), ip: ip}
	if !offload {
		c.net.TurnOff(t, "tx-udp-segmentation")
	}
	floodGroups(t, c.net)
	for host := 1; host <= hosts; host++ {
		link := openXDP(t, c.net, host, ip(host))
		for _, other := range c.links {
			awaitRing(t, link, other)
			awaitRing(t, other, link)
		}
		c.links = append(c.links, link)
	}
	for _, link := range c.links {
		c.start = append(c.start, since(link))
	}
	return c
}

// lend returns the i-th link of a test. Those beyond the XDP links are sockets on the same hosts.
func (c *cluster) lend(t *testing.T, i int) udp.Link {
	host := i%len(c.links) + 1
	l := &loan{Link: c.links[host-1], t: t, net: c.net, host: host}
	if i >= len(c.links) {
		l.Link = openSocket(t, c.net, host, c.ip(host))
	}
	drain(l)
	return l
}

// requireRingsUsed checks the links of the first hosts.
func (c *cluster) requireRingsUsed(t *testing.T, hosts int) {
	for _, counted := range c.start[:hosts] {
		counters := counted()
		t.Logf("%+v", counters)
		require.Positive(t, counters.RingSent)
		require.Positive(t, counters.RingReceived)
	}
}

// A loan is a link that is only taken out of its groups when it is closed.
type loan struct {
	udp.Link
	t      *testing.T
	net    *testnet.Network
	host   int
	groups []netip.AddrPort
}

func (l *loan) Join(group netip.AddrPort) error {
	l.groups = append(l.groups, group)
	return join(l.t, l.net, l.host, l.Link, group)
}

func (l *loan) Close() error {
	for _, group := range l.groups {
		_ = l.Leave(group) // the borrower may have done so
	}
	return nil
}

// devices is a [conformance.Network] on a cluster.
type devices struct {
	host.System
	t         *testing.T
	cluster   *cluster
	transport func(udp.Link) softnic.Transport
	opened    int
	groups    uint16
}

func (d *devices) Open() verbs.Device {
	device, err := softnic.Open(d.transport(d.cluster.lend(d.t, d.opened)), host.System{Crowded: true})
	require.NoError(d.t, err)
	d.opened++
	d.t.Cleanup(func() { assert.NoError(d.t, device.Close()) })
	return device
}

func (d *devices) Group() netip.AddrPort {
	d.groups++
	return groupOf(d.cluster.links[0], 5000+d.groups)
}

func (*devices) Sleep(d time.Duration) { time.Sleep(d) }

func (*devices) Together(fs ...func()) {
	var group sync.WaitGroup
	for _, f := range fs {
		group.Go(f)
	}
	group.Wait()
}
