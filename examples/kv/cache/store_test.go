package cache_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func TestValuesOfEverySizeComeBack(t *testing.T) {
	key, sizes := strings.Repeat("k", cache.MaxKey), []int{0, 1}
	for _, room := range []int{1 << 10, 32 << 10} {
		const header = 35
		sizes = append(sizes, room-header-len(key), room-header-len(key)+1, room-header, room-header+1)
	}
	atLossySites(t, cache.Config{}, func(t *testing.T, s *site) {
		writer := s.dial()
		for _, size := range append(sizes, cache.MaxValue) {
			value, reader := verbstest.Bytes(uint64(size), size), s.dial()
			writer.set(key, value)
			reader.expect(key, value)
			require.NoError(t, reader.Close())
		}
		require.NoError(t, writer.Delete(background, key))
		assert.ErrorIs(t, writer.Delete(background, key), cache.ErrNotFound)
		writer.expectMissing(key)
		assert.Zero(t, s.server.Counters().Bytes)
	})
}

func TestTheLeastRecentlyUsedIsEvicted(t *testing.T) {
	const memory = 4 * medium // which holds three with their bookkeeping
	atSite(t, cache.Config{Memory: memory}, func(s *site) {
		c, value := s.dial(), verbstest.Bytes(1, medium)
		for _, key := range []string{"a", "b", "c", "a", "a"} {
			c.set(key, value)
		}
		c.expect("b", value)
		c.set("d", value)
		c.expectMissing("c")

		assert.ErrorIs(t, c.Set(background, "a", make([]byte, memory), 0), cache.ErrTooLarge)
		c.expect("a", value)
		counters := s.server.Counters()
		assert.Equal(t, []int{3, 1}, []int{counters.Items, counters.Evictions})
		assert.LessOrEqual(t, counters.Bytes, memory)
	})
}

func TestValuesExpire(t *testing.T) {
	atSite(t, cache.Config{}, func(s *site) {
		c := s.dial()
		for key, ttl := range map[string]time.Duration{"brief": time.Second, "plain": 0, "longest": math.MaxInt64} {
			require.NoError(t, c.Set(background, key, nil, ttl))
		}
		s.Sleep(999 * time.Millisecond)
		c.expect("brief", nil)
		s.Sleep(2 * time.Millisecond)
		c.expectMissing("brief")
		c.expect("plain", nil)
		c.expect("longest", nil)
	})
}

func TestBadArgumentsAreRefused(t *testing.T) {
	atSite(t, cache.Config{}, func(s *site) {
		c := s.dial()
		for want, err := range map[string]error{
			"not 0":            c.Delete(background, ""),
			"not 251":          verbstest.ErrorOf(c.Get(background, strings.Repeat("k", cache.MaxKey+1))),
			"more than":        c.Set(background, "k", make([]byte, cache.MaxValue+1), 0),
			"live is negative": c.Set(background, "k", nil, -1),
			"limit is":         verbstest.ErrorOf(cache.Listen(c.device, cache.Config{Memory: -1})),
		} {
			assert.ErrorIs(t, err, cache.ErrInvalid)
			assert.ErrorContains(t, err, want)
		}
	})
}
