package cache_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func TestAClientThatDiesInATransferLosesItsConnection(t *testing.T) {
	old, fresh := verbstest.Bytes(1, 4*large), verbstest.Bytes(2, 4*large)
	for name, call := range map[string]func(client) error{
		"get": func(c client) error { return verbstest.ErrorOf(c.Get(background, "key")) },
		"set": func(c client) error { return c.Set(background, "key", fresh, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			atLossySites(t, cache.Config{Connections: 1}, func(t *testing.T, s *site) {
				doomed, next := s.dial(), s.dial()
				doomed.set("key", old)
				passed := 0
				s.tap = func(p sim.Packet) bool {
					passed += len(p.Data)
					return passed < large
				}
				join := s.meanwhile(func() { assert.ErrorIs(t, call(doomed), verbs.ErrClosed) })
				for passed < large {
					s.Sleep(time.Millisecond)
				}
				require.NoError(t, doomed.device.Close())
				join()
				s.tap = nil
				next.expect("key", old)
				assert.Less(t, s.Now(), 3*time.Second)
			})
		})
	}
}

func TestClientsFindAServerThatHasRestarted(t *testing.T) {
	atLossySites(t, cache.Config{}, func(t *testing.T, s *site) {
		plain, connected, needy, value := s.dial(), s.dial(), s.dial(), verbstest.Bytes(1, large)
		connected.set("old", value)
		require.NoError(t, s.home.device.Close())
		s.serve(cache.Config{})
		needy.set("new", value)
		plain.expectMissing("old")
		connected.expect("new", value)
	})
}

func TestCallsToADeadServerEndInTenSeconds(t *testing.T) {
	atSite(t, cache.Config{}, func(s *site) {
		plain, connected, needy := s.dial(), s.dial(), s.dial()
		connected.set("key", make([]byte, medium))
		s.home.host.Interface(0).Cut()
		for _, call := range []func() error{
			func() error { return connected.Delete(background, "key") },
			func() error { return plain.Delete(background, "key") },
			func() error { return needy.Set(background, "key", make([]byte, large), 0) },
			func() error { return verbstest.ErrorOf(cache.Dial(background, plain.device, s.home.device.Addr())) },
		} {
			began, err := s.Now(), call()
			assert.ErrorIs(t, err, cache.ErrUnavailable)
			assert.ErrorContains(t, err, "no answer from "+s.home.device.Addr().String())
			assert.InDelta(t, 10, (s.Now() - began).Seconds(), 0.3)
		}
		s.home.host.Interface(0).Restore()
		for _, c := range []client{plain, connected, needy} {
			c.expect("key", make([]byte, medium))
		}
	})
}

func TestCloseEndsCallsAtOnce(t *testing.T) {
	atSite(t, cache.Config{}, func(s *site) {
		// After a second, the client is looking the server up again.
		for _, after := range []time.Duration{time.Millisecond, time.Second} {
			c := s.dial()
			c.host.Interface(0).Cut()
			call := func() { assert.ErrorIs(t, c.Delete(background, "key"), verbs.ErrClosed) }
			first, second := s.meanwhile(call), s.meanwhile(call)
			s.Sleep(after)
			began := s.Now()
			require.NoError(t, c.Close())
			first()
			second()
			call()
			assert.Less(t, s.Now()-began, time.Millisecond)
		}
	})
}

func TestACancelledCallHasNoEffect(t *testing.T) {
	atSite(t, cache.Config{}, func(s *site) {
		c := s.dial()
		ctx, cancel := context.WithCancel(background)
		cancel()
		assert.ErrorIs(t, c.Set(ctx, "key", nil, 0), context.Canceled)
		c.expectMissing("key")
	})
}

func TestOnlyClientsWithTheSecretAreServed(t *testing.T) {
	atSite(t, cache.Config{}, func(s *site) {
		for _, key := range [][]byte{nil, []byte("another secret of some length")} {
			_, err := cache.Dial(background, s.open(s.network.NewHost(), key).device, s.home.device.Addr())
			assert.ErrorIs(t, err, cache.ErrUnavailable)
			assert.ErrorContains(t, err, "different keys")
		}
		const service = 11211
		for _, kind := range []verbs.QPType{verbs.RC, verbs.UD} {
			device := s.open(s.network.NewHost(), secret).device
			_, err := cm.Dial(background, device, s.home.device.Addr(), service, cm.Config{QP: verbs.QPConfig{Type: kind}})
			assert.ErrorContains(t, err, "no such session")
		}
		assert.Zero(t, s.server.Counters())
	})
}
