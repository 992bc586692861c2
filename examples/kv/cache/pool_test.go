package cache_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func TestConnectionsGoToBusyClientsWhileTheyAreBusy(t *testing.T) {
	atSite(t, cache.Config{Connections: 1, Busy: 20}, func(s *site) {
		first, second := s.dial(), s.dial()
		call := func(perSecond, seconds int, clients ...client) {
			for range perSecond * seconds {
				for _, c := range clients {
					c.expectMissing("key")
				}
				s.Sleep(time.Second / time.Duration(perSecond))
			}
		}
		connected := func() []bool { return []bool{first.Connected(), second.Connected()} }

		call(15, 3, first, second)
		assert.Equal(t, []bool{false, false}, connected())
		call(50, 3, first, second)
		assert.Equal(t, []bool{true, false}, connected())
		call(15, 3, first)
		assert.Equal(t, []bool{true, false}, connected(), "half the rate keeps a connection")
		call(5, 3, first)
		call(50, 1, second)
		assert.Equal(t, []bool{false, true}, connected())
		s.Sleep(3 * time.Second)
		assert.Equal(t, []bool{false, false}, connected())
		assert.Equal(t, 2, s.server.Counters().Promotions)
	})
}

func TestALargeValueTakesTheConnectionThatIsIdleLongest(t *testing.T) {
	atSite(t, cache.Config{Connections: 2}, func(s *site) {
		first, second, third, value := s.dial(), s.dial(), s.dial(), verbstest.Bytes(1, large)
		first.set("key", value)
		second.expect("key", value)
		first.expect("key", value)
		third.expect("key", value)
		assert.Equal(t, []bool{true, false, true}, []bool{first.Connected(), second.Connected(), third.Connected()})
		assert.Less(t, s.Now(), 10*time.Millisecond)
	})
}

func TestAnIdleClientCostsTheServerLittle(t *testing.T) {
	const clients = 2000
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	atSite(t, cache.Config{}, func(s *site) {
		device, before := s.dial().device, heap()
		for range clients {
			c, err := cache.Dial(background, device, s.home.device.Addr())
			require.NoError(t, err)
			require.NoError(t, c.Set(background, "key", nil, 0))
			require.NoError(t, c.Close()) // which tells the server nothing
		}
		s.Sleep(time.Minute)
		assert.Less(t, heap()-before, clients*1000)
		assert.Equal(t, 1+clients, s.server.Counters().Clients)
	})
}

func TestIdleClientsAreForgottenAndMayReturn(t *testing.T) {
	atSite(t, cache.Config{Clients: 2}, func(s *site) {
		idle, steady := s.dial(), s.dial()
		idle.set("key", nil)
		_, err := cache.Dial(background, idle.device, s.home.device.Addr())
		assert.ErrorIs(t, err, cache.ErrUnavailable)
		assert.ErrorContains(t, err, "limit of 2 clients")

		for range 5 {
			s.Sleep(50 * time.Second)
			steady.expect("key", nil)
		}
		assert.Equal(t, 1, s.server.Counters().Clients)
		require.NoError(t, idle.Delete(background, "key"))
	})
}
