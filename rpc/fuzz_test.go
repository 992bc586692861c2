package rpc

import (
	"reflect"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// everything has a part for each kind of codec.
type everything struct {
	Flat   [2]int16
	Text   string
	Bytes  []byte
	Words  []uint32
	Nested [][2]struct{ Names []string }
	Linked *struct{ N int }
	Time   time.Time
}

// FuzzMessage takes the bytes of a request. What they decode to must encode, and then decode to the same.
func FuzzMessage(f *testing.F) {
	c := newCodec(reflect.TypeFor[everything](), nil)
	encode := func(t testing.TB, v *everything) []byte {
		var m message
		require.NoError(t, m.encode(&c, unsafe.Pointer(v)))
		return m.data
	}
	f.Add(encode(f, &everything{
		Text: "a", Bytes: []byte{1}, Words: []uint32{2}, Nested: [][2]struct{ Names []string }{{{[]string{"b", ""}}}}, Linked: &struct{ N int }{3},
	}))
	f.Fuzz(func(t *testing.T, data []byte) {
		testenv.Frugal(t, len(data), func() {
			var bulk Bulk
			if decodeBulk(&message{data: data}, unsafe.Pointer(&bulk)) == nil {
				require.GreaterOrEqual(t, bulk.size, 0)
			}
			var first, second everything
			if (&message{data: data}).decode(&c, unsafe.Pointer(&first)) != nil {
				return
			}
			first.Time = time.Time{} // which decodes more than it encodes
			require.NoError(t, (&message{data: encode(t, &first)}).decode(&c, unsafe.Pointer(&second)))
			require.Equal(t, first, second)
		})
	})
}
