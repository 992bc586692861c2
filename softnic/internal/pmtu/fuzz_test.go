package pmtu

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/verbs"
)

// FuzzPieces has a stranger send a body, under many numbers, between the two pieces of a peer's packet.
func FuzzPieces(f *testing.F) {
	bodyOf := func(h header, data []byte) []byte {
		body := make([]byte, headerLen+share(h.length, h.count))
		h.put(body)
		copy(body[headerLen:], data)
		return body
	}
	f.Add(bodyOf(header{length: 1<<16 - 1, index: 254, count: 255}, nil), uint8(200))
	f.Add(bodyOf(header{length: 7, count: 1}, []byte("a whole")), uint8(3))
	f.Add(bodyOf(header{kind: answer, count: 1}, nil), uint8(1))
	peer, stranger := netip.MustParseAddrPort("192.0.2.1:1"), netip.MustParseAddrPort("192.0.2.1:2")
	f.Fuzz(func(t *testing.T, body []byte, times uint8) {
		if body = slices.Clone(body); !Is(body) {
			return
		}
		testenv.Frugal(t, len(body), func() {
			finder := Finder{splitter: splitter{port: closedPort{}, counters: new(verbs.Counters)}}
			require.Nil(t, finder.Receive(peer, bodyOf(header{length: 6, index: 1, count: 2}, []byte("et"))))
			for h := parse(body); times > 0; times, h.number = times-1, h.number+1 {
				h.put(body)
				if packet := finder.Receive(stranger, body); packet != nil {
					require.Equal(t, body[headerLen:][:h.length], packet)
				}
			}
			require.LessOrEqual(t, len(finder.partial), maxPartial)
			crowded := len(finder.partial) == maxPartial
			if packet := finder.Receive(peer, bodyOf(header{length: 6, count: 2}, []byte("pack"))); packet != nil || !crowded {
				require.Equal(t, "packet", string(packet))
			}
		})
	})
}

// A closedPort has no queue pair.
type closedPort struct{ Port }

func (closedPort) Probed(uint32, netip.AddrPort) (Flow, bool) { return Flow{}, false }
