package cache

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	for _, m := range []message{
		{kind: get, session: 1, seq: 2, key: []byte("key")},
		{kind: set, ttl: time.Second, key: []byte("key"), value: []byte("value")},
		{kind: done, invited: true, rkey: 3, size: MaxValue},
	} {
		b := m.append(nil)
		_, ok := parse(b)
		require.True(f, ok)
		f.Add(b)
		f.Add(b[:len(b)-1])
	}
	f.Add((&message{kind: done, rkey: 3, size: MaxValue + 1}).append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, ok := parse(b); ok {
			require.Equal(t, b, m.append(nil))
			require.True(t, 0 <= m.size && m.size <= MaxValue)
		}
	})
}
