package softnic_test

import (
	"flag"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	tasklists "github.com/verbena-mpi/verbena/offload/conformance"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/transport"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/shm"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/udp/tcp"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/conformance"
)

var faults = fault.Faults{Loss: 0.05, Duplicate: 0.05, Reorder: 0.05, Corrupt: 0.02, Mark: 0.02}

// A wire is one of the NIC's transports.
type wire string

const (
	roceWire wire = "roce"
	udpWire  wire = "iwarp-udp"
	tcpWire  wire = "iwarp-tcp"
)

// A variant is one way to set up a kind of link. Plain devices use nothing of Verbena's own.
type variant struct {
	wire               wire
	ipv6, lossy, plain bool
	seed               uint64
	rails              map[netip.AddrPort][]netip.AddrPort // of each device, if they are bonds
	shared             *shm.Config                         // of shared memory beside the wire

	struck []fault.Counters // what the faults have done
}

// variantsOf gives any eight seeds in a row all the variants. Datagram iWARP has no standard, and TCP hides faults.
func variantsOf(seed uint64) []*variant {
	ipv6, second, third := seed&1 != 0, seed&2 != 0, seed&4 != 0
	other := &variant{wire: udpWire, ipv6: ipv6, lossy: second, seed: seed}
	if third {
		other = &variant{wire: tcpWire, ipv6: ipv6, plain: second, seed: seed}
	}
	return []*variant{{wire: roceWire, ipv6: ipv6, lossy: second, plain: third, seed: seed}, other}
}

func (v *variant) String() string {
	return fmt.Sprintf("%s,seed=%d,IPv6=%t,faults=%t,extensions=%t", v.wire, v.seed, v.ipv6, v.lossy, !v.plain)
}

// transport returns the variant's, on one of the two kinds of link.
func (v *variant) transport(datagrams func() udp.Link, streams func() tcp.Link) softnic.Transport {
	key := []byte(nictest.Key)
	switch {
	case v.wire == udpWire:
		return iwarp.NewUDP(datagrams(), iwarp.UDPConfig{Key: key})
	case v.wire == tcpWire && v.plain:
		return iwarp.NewTCP(streams(), iwarp.TCPConfig{AdmitStandard: true})
	case v.wire == tcpWire:
		return iwarp.NewTCP(streams(), iwarp.TCPConfig{Key: key})
	case v.plain:
		return roce.New(datagrams(), roce.Config{Disable: roce.AllExtensions, AdmitStandard: true})
	}
	return roce.New(datagrams(), roce.Config{Key: key})
}

// eachVariant runs a parallel subtest for each variant, so many times over. A sample is four that have every wire, both
// versions of IP, and RoCE with its extensions and without.
func eachVariant(t *testing.T, rounds uint64, sample bool, test func(*testing.T, *variant)) {
	const seedsPerRound = 8
	t.Parallel()
	for seed := range rounds * seedsPerRound {
		if sample && seed != 2 && seed != 5 {
			continue
		}
		for _, v := range variantsOf(seed) {
			t.Run(v.String(), func(t *testing.T) {
				t.Parallel()
				if test(t, v); v.lossy {
					v.expectEveryFault(t)
				}
			})
		}
	}
}

func (v *variant) expectEveryFault(t *testing.T) {
	if strings.Count(flag.Lookup("test.run").Value.String(), "/") > 1 {
		return // the few tests that were chosen may meet none
	}
	var sum [5]int
	for _, c := range v.struck {
		for i, n := range [...]int{c.Lost, c.Duplicated, c.Reordered, c.Corrupted, c.Marked} {
			sum[i] += n
		}
	}
	assert.NotContains(t, sum, 0, "lost, duplicated, reordered, corrupted, marked")
}

func (v *variant) group(port uint16) netip.AddrPort {
	if v.ipv6 {
		return netip.AddrPortFrom(netip.MustParseAddr("ff12::1"), port)
	}
	return netip.AddrPortFrom(netip.MustParseAddr("239.255.0.1"), port)
}

func runSuites(t *testing.T, fixture conformance.Fixture) {
	conformance.Run(t, fixture)
	tasklists.Run(t, fixture)
}

func TestConformanceInTheSimulator(t *testing.T) {
	eachVariant(t, testenv.Seeds(1, 125), testing.Short(), simulateSuites)
}

func TestConformanceOnABond(t *testing.T) {
	t.Parallel()
	for seed := range testenv.Seeds(2, 16) {
		v := &variant{wire: []wire{roceWire, udpWire}[seed&1], lossy: seed&2 == 0, ipv6: seed&4 != 0, seed: seed}
		v.rails = map[netip.AddrPort][]netip.AddrPort{}
		t.Run(v.String(), func(t *testing.T) {
			t.Parallel()
			simulateSuites(t, v)
		})
	}
}

func simulateSuites(t *testing.T, v *variant) {
	config := sim.Config{Seed: v.seed, IPv6: v.ipv6}
	if v.lossy {
		config.Faults = sim.Faults{
			Loss: faults.Loss, Duplicate: faults.Duplicate, Reorder: faults.Reorder, Corrupt: faults.Corrupt, Mark: faults.Mark,
			Jitter: 20 * time.Microsecond,
		}
	}
	runSuites(t, conformance.Fixture{
		Lossy: v.lossy, Virtual: true, Standard: v.plain, Seed: v.seed,
		WithNetwork: func(t *testing.T, test func(conformance.Network)) {
			s := nictest.Simulate(t, config, func(n *nictest.Network) { test(simulated{n, v}) }).Counters()
			v.struck = append(v.struck, fault.Counters{Lost: s.Lost, Duplicated: s.Duplicated, Reordered: s.Reordered, Corrupted: s.Corrupted, Marked: s.Marked})
		},
	})
}

// A steered transport makes every connection on its second rail.
type steered struct {
	softnic.Transport
	rails map[netip.AddrPort][]netip.AddrPort
}

type steeredConn struct {
	transport.Conn
	rails map[netip.AddrPort][]netip.AddrPort
}

func (s steered) NewConn(qp *queue.Pair, number verbs.QPN) (transport.Conn, error) {
	conn, err := s.Transport.NewConn(qp, number)
	return steeredConn{conn, s.rails}, err
}

func (c steeredConn) Connect(to netip.AddrPort, params verbs.ConnParams) error {
	if params.Rails = c.rails[to]; params.Rails != nil {
		params.Rail = 1
	}
	return c.Conn.Connect(to, params)
}

// simulated is a [conformance.Network] in the simulator.
type simulated struct {
	*nictest.Network
	v *variant
}

// Open gives a plain RoCE device the standard's port, which makes it a standard one.
func (s simulated) Open() verbs.Device {
	h := s.NewHost()
	if s.v.rails != nil {
		h.AddInterface(0)
		device := s.Network.Open(h, steered{s.v.transport(h.ListenAll, nil), s.v.rails}).Device
		s.v.rails[device.Addr()] = device.Rails()
		return device
	}
	return s.Network.Open(h, s.v.transport(func() udp.Link {
		if s.v.plain {
			return h.ListenAt(roce.Port)
		}
		return h.Listen()
	}, func() tcp.Link { return h.ListenTCP(0) })).Device
}

func (s simulated) Group() netip.AddrPort { return s.v.group(roce.Port) }

func TestConformanceOnLoopback(t *testing.T) {
	eachVariant(t, testenv.Seeds(1, 10), testenv.Scale(true, false), func(t *testing.T, v *variant) {
		ip := nictest.IPv4
		if v.ipv6 {
			ip = nictest.IPv6
			probe, err := net.ListenPacket("udp6", "[::1]:0")
			if err != nil {
				t.Skip("this machine has no IPv6:", err)
			}
			assert.NoError(t, probe.Close())
		}
		runSuites(t, conformance.Fixture{
			Lossy: v.lossy, Standard: v.plain && v.wire == tcpWire, Seed: v.seed,
			WithNetwork: func(t *testing.T, test func(conformance.Network)) { test(loopback{t: t, v: v, ip: ip}) },
		})
	})
}

func TestConformanceInSharedMemory(t *testing.T) {
	if t.Parallel(); !shm.Available {
		t.Skip("this build has no shared memory")
	}
	key := []byte(nictest.Key)
	for name, v := range map[string]*variant{
		"beside roce":      {wire: roceWire, shared: &shm.Config{Key: key}},
		"least rings only": {wire: roceWire, shared: &shm.Config{Key: key, Peers: 1000, Method: shm.Rings}, seed: 1},
		"beside iwarp-tcp": {wire: tcpWire, shared: &shm.Config{Key: key, Method: shm.Direct}, seed: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runSuites(t, conformance.Fixture{
				Shared: true, Seed: v.seed,
				WithNetwork: func(t *testing.T, test func(conformance.Network)) { test(loopback{t: t, v: v, ip: nictest.IPv4}) },
			})
		})
	}
}

// loopback is a [conformance.Network] of sockets.
type loopback struct {
	host.System
	t  *testing.T
	v  *variant
	ip netip.Addr
}

func (l loopback) Open() verbs.Device {
	transport := l.v.transport(l.datagrams, func() tcp.Link { return nictest.TCPSocket(l.t, l.ip) })
	if l.v.shared != nil {
		transport = shm.Wrap(transport, *l.v.shared)
	}
	return nictest.Open(l.t, transport).Device
}

func (l loopback) datagrams() udp.Link {
	var link udp.Link = nictest.Socket(l.t, l.ip)
	if l.v.lossy {
		i := len(l.v.struck)
		faulty, err := fault.Wrap(link, l.v.seed<<32|uint64(i), faults)
		require.NoError(l.t, err)
		link, l.v.struck = faulty, append(l.v.struck, fault.Counters{})
		l.t.Cleanup(func() { l.v.struck[i] = faulty.Counters() })
	}
	return link
}

// Group keeps a port for the test, so that no other has the same group.
func (l loopback) Group() netip.AddrPort {
	if l.v.ipv6 {
		return netip.AddrPort{} // the loopback interface carries no IPv6 multicast
	}
	keeper := nictest.Socket(l.t, l.ip)
	l.t.Cleanup(func() { assert.NoError(l.t, keeper.Close()) })
	return l.v.group(keeper.Addr().Port())
}

func (loopback) Sleep(d time.Duration) { time.Sleep(d) }

func (loopback) Together(fs ...func()) {
	var group sync.WaitGroup
	for _, f := range fs {
		group.Go(f)
	}
	group.Wait()
}
