package rpc_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/rpc"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	patience = 10 * time.Second
	port     = 4000
)

var wires = map[string]func(*sim.Host) softnic.Transport{
	"roce": func(h *sim.Host) softnic.Transport {
		return roce.New(h.ListenAt(port), roce.Config{Key: key, Patience: patience})
	},
	"iwarp-udp": func(h *sim.Host) softnic.Transport {
		return iwarp.NewUDP(h.ListenAt(port), iwarp.UDPConfig{Key: key, Patience: patience})
	},
	"iwarp-tcp": func(h *sim.Host) softnic.Transport {
		return iwarp.NewTCP(h.ListenTCP(port), iwarp.TCPConfig{Key: key, Patience: patience})
	},
}

// A site is a simulated network with a server, which the host of the test directs.
type site struct {
	*sim.Host
	network    *sim.Network
	wire       func(*sim.Host) softnic.Transport
	nics       []verbs.Device
	server     *rpc.Server
	serverHost *sim.Host
	serverNIC  verbs.Device
}

// atSites runs f on every wire, without faults and then with them.
func atSites(t *testing.T, f func(*testing.T, *site)) {
	for name, wire := range wires {
		for seed := range testenv.Seeds(3, 100) {
			t.Run(fmt.Sprint(name, "/seed=", seed), func(t *testing.T) {
				config := sim.Config{Seed: seed}
				if seed > 0 {
					config.Faults = sim.Faults{Loss: 0.1, Duplicate: 0.05, Reorder: 0.1, Corrupt: 0.01, Jitter: 30 * time.Microsecond}
				}
				network := sim.New(config)
				s := &site{Host: network.NewHost(), network: network, wire: wire, serverHost: network.NewHost()}
				s.Go(func() {
					s.serve()
					f(t, s)
					require.NoError(t, s.server.Close())
					for _, nic := range s.nics {
						require.NoError(t, nic.Close())
					}
				})
				require.NoError(t, network.Run())
			})
		}
	}
}

func (s *site) open(h *sim.Host) verbs.Device {
	s.nics = append(s.nics, must(softnic.Open(s.wire(h), h)))
	return s.nics[len(s.nics)-1]
}

func (s *site) serve() {
	s.serverNIC = s.open(s.serverHost)
	s.server = must(rpc.NewServer(s.serverNIC, rpc.Config{}))
	Add.Handle(s.server, add)
}

func (s *site) clientOn(nic verbs.Device) *rpc.Client {
	return must(rpc.NewClient(nic, s.server.Addr(), rpc.Config{Incarnation: 2}))
}

func TestBulkMovesBothWays(t *testing.T) {
	type copying struct {
		Name     string
		From, To rpc.Bulk
	}
	method, data := rpc.NewMethod[copying, int]("copy"), noise(4<<20+100)
	atSites(t, func(t *testing.T, s *site) {
		method.Handle(s.server, func(_ context.Context, c copying) (int, error) {
			buf := make([]byte, c.From.Size())
			if _, err := c.From.ReadAt(buf, 0); err != nil {
				return 0, err
			}
			return c.To.WriteAt(buf, 1)
		})
		nic := s.open(s.Host)
		clients := []*rpc.Client{s.clientOn(nic), s.clientOn(nic)}
		requireServes(t, clients[0])
		n := len(data)
		if s.Sleep(time.Second); s.network.Counters().Lost > 0 {
			n = 200 << 10 // which is quicker
		}
		for i, n := range []int{0, 1, n} {
			out := make([]byte, n+1)
			got, err := method.Call(background, clients[i%2], copying{"a", rpc.Readable(data[:n]), rpc.Writable(out)})
			require.NoError(t, err)
			require.True(t, bytes.Equal(data[:n], out[1:][:got]))
		}
	})
}

func TestClientReconnectsToAServerThatRestarted(t *testing.T) {
	atSites(t, func(t *testing.T, s *site) {
		c := s.clientOn(s.open(s.Host))
		requireServes(t, c)
		require.NoError(t, s.server.Close())
		require.NoError(t, s.serverNIC.Close())
		s.serve()
		requireServes(t, c)

		require.NoError(t, s.serverNIC.Close()) // a crash
		s.Sleep(time.Millisecond)
		s.serve()
		began := s.Now()
		if err := failure(Add.Call(background, c, Terms{})); err != nil {
			require.ErrorIs(t, err, rpc.ErrUnavailable)
		}
		t.Log("noticed after", s.Now()-began)
		require.Less(t, s.Now()-began, 2*patience)
		requireServes(t, c)
	})
}

func TestClientsThatStallOrDieInABulkTransferHarmNoOther(t *testing.T) {
	method, data := rpc.NewMethod[rpc.Bulk, int]("read"), noise(100<<10)
	atSites(t, func(t *testing.T, s *site) {
		var harm func()
		var errs []error
		method.Handle(s.server, func(_ context.Context, b rpc.Bulk) (int, error) {
			harm()
			n, err := b.ReadAt(make([]byte, b.Size()), 0)
			errs = append(errs, err)
			return n, err
		})
		healthy := s.clientOn(s.open(s.Host))
		requireServes(t, healthy)
		for _, dies := range []bool{false, true} {
			h := s.network.NewHost()
			nic := s.open(h)
			if harm = func() { h.Pause(3 * patience) }; dies {
				harm = func() { assert.NoError(t, nic.Close()) }
			}
			h.Go(func() { assert.Error(t, failure(method.Call(background, s.clientOn(nic), rpc.Readable(data)))) })
			s.Sleep(patience / 4)
			began := s.Now()
			requireServes(t, healthy)
			require.Less(t, s.Now()-began, time.Second)
			s.Sleep(5 * patience)
		}
		require.Len(t, errs, 2)
		require.False(t, slices.Contains(errs, nil))
	})
}
