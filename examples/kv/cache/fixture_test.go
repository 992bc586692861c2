package cache_test

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

// A value of each size goes its own way: in a datagram, in a message on a connection, and by READ.
const small, medium, large = 100, 5000, 40_000

var (
	background = context.Background() // the simulator cannot wait for any other
	secret     = []byte("sixteen or more bytes")
	faults     = sim.Faults{Loss: 0.1, Duplicate: 0.05, Reorder: 0.1, Corrupt: 0.01, Jitter: 30 * time.Microsecond}
)

// A site is a simulated network with a server. The test runs on a host of its own.
type site struct {
	*sim.Host
	t       *testing.T
	network *sim.Network
	iwarp   bool
	tap     func(sim.Packet) bool
	devices []verbs.Device

	server *cache.Server
	home   machine
}

type machine struct {
	host   *sim.Host
	device verbs.Device
}

// atSite runs f on RoCE, without faults.
func atSite(t *testing.T, config cache.Config, f func(*site)) {
	(&site{t: t}).run(sim.Config{}, config, f)
}

// atLossySites runs f with faults, on RoCE and iWARP in turns.
func atLossySites(t *testing.T, config cache.Config, f func(*testing.T, *site)) {
	for seed := range testenv.Seeds(4, 200) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := &site{t: t, iwarp: seed%2 == 1}
			s.run(sim.Config{Seed: seed, Faults: faults}, config, func(s *site) { f(t, s) })
			require.Positive(t, s.network.Counters().Lost)
		})
	}
}

func (s *site) run(network sim.Config, config cache.Config, f func(*site)) {
	network.Tap = func(p sim.Packet) bool { return s.tap == nil || s.tap(p) }
	s.network = sim.New(network)
	s.Host, s.home.host = s.network.NewHost(), s.network.NewHost()
	s.Go(func() {
		s.serve(config)
		f(s)
		require.NoError(s.t, s.server.Close())
		for _, device := range s.devices {
			require.NoError(s.t, device.Close())
		}
	})
	require.NoError(s.t, s.network.Run())
}

func (s *site) open(h *sim.Host, key []byte) machine {
	var transport softnic.Transport
	if link := h.ListenAt(4000); s.iwarp {
		transport = iwarp.NewUDP(link, iwarp.UDPConfig{Key: key})
	} else {
		transport = roce.New(link, roce.Config{Key: key})
	}
	device, err := softnic.Open(transport, h)
	require.NoError(s.t, err)
	s.devices = append(s.devices, device)
	return machine{h, device}
}

func (s *site) serve(config cache.Config) {
	var err error
	s.home = s.open(s.home.host, secret)
	s.server, err = cache.Listen(s.home.device, config)
	require.NoError(s.t, err)
}

// meanwhile starts f, and returns a function that waits for it.
func (s *site) meanwhile(f func()) (join func()) {
	done := s.NewParker()
	s.Go(func() {
		defer done.Unpark()
		f()
	})
	return done.Park
}

// A client has a machine to itself.
type client struct {
	*cache.Client
	machine
	t *testing.T
}

func (s *site) dial() client {
	m := s.open(s.network.NewHost(), secret)
	c, err := cache.Dial(background, m.device, s.home.device.Addr())
	require.NoError(s.t, err)
	return client{c, m, s.t}
}

func (c client) set(key string, value []byte) {
	c.t.Helper()
	require.NoError(c.t, c.Set(background, key, value, 0))
}

func (c client) expect(key string, want []byte) {
	c.t.Helper()
	got, err := c.Get(background, key)
	require.NoError(c.t, err)
	require.True(c.t, bytes.Equal(want, got), "%s has %d bytes, which are not the %d expected", key, len(got), len(want))
}

func (c client) expectMissing(key string) {
	c.t.Helper()
	_, err := c.Get(background, key)
	require.ErrorIs(c.t, err, cache.ErrNotFound)
}
