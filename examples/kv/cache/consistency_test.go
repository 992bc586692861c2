package cache_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

// Each client writes versions of one key and reads the others', while they take two connections from each other.
func TestNoGetIsStaleOrTorn(t *testing.T) {
	const clients, versions = 5, 25
	valueOf := func(writer, version int) []byte {
		size := []int{small, small, large, small, medium}[(writer+version)%5]
		return binary.BigEndian.AppendUint16(verbstest.Bytes(uint64(writer*versions+version), size), uint16(version))
	}
	atLossySites(t, cache.Config{Connections: 2, Busy: 4}, func(t *testing.T, s *site) {
		var (
			latest [clients]int // that a call which has returned wrote or saw
			joins  []func()
		)
		for i := range clients {
			s.dial().set(fmt.Sprint(i), valueOf(i, 0))
		}
		for i := range clients {
			joins = append(joins, s.meanwhile(func() {
				c := s.dial()
				for version := 1; version < versions; version++ {
					c.set(fmt.Sprint(i), valueOf(i, version))
					latest[i] = version

					other := (i + version) % clients
					least := latest[other]
					got, err := c.Get(background, fmt.Sprint(other))
					require.NoError(t, err)
					seen := int(binary.BigEndian.Uint16(got[len(got)-2:]))
					require.GreaterOrEqual(t, seen, least)
					require.True(t, bytes.Equal(valueOf(other, seen), got))
					require.LessOrEqual(t, s.server.Counters().Connections, 2)
					latest[other] = max(latest[other], seen)
				}
			}))
		}
		for _, join := range joins {
			join()
		}
		counters := s.server.Counters()
		assert.Positive(t, min(counters.ByDatagram, counters.ByConnection, counters.Repeats, counters.Demotions), "%+v", counters)
	})
}

func TestAValueOutlivesItsItemWhileItIsRead(t *testing.T) {
	old, fresh := verbstest.Bytes(1, cache.MaxValue), verbstest.Bytes(2, cache.MaxValue)
	for name, disturb := range map[string]func(client){
		"replaced": func(c client) { c.set("key", fresh) },
		"evicted":  func(c client) { c.set("other", fresh); c.expectMissing("key") },
	} {
		t.Run(name, func(t *testing.T) {
			atSite(t, cache.Config{Memory: cache.MaxValue * 3 / 2}, func(s *site) {
				writer, reader := s.dial(), s.dial()
				writer.set("key", old)
				reads := 0
				s.tap = func(p sim.Packet) bool {
					const readRequest = 0x0c
					if p.From == reader.device.Addr() && p.Data[0] == readRequest {
						reads++
					}
					return true
				}
				reader.host.Interface(0).SetRate(2e6) // so that the transfer outlasts several checks for a dead peer
				join := s.meanwhile(func() { reader.expect("key", old) })
				s.Sleep(time.Second)
				require.Positive(t, reads)
				disturb(writer)
				require.Less(t, reader.device.Counters().BytesReceived, uint64(len(old)/2))
				join()
			})
		})
	}
}

// The answer is lost until another client has written, which a second effect would undo.
func TestARepeatedWriteTakesEffectOnce(t *testing.T) {
	for name, write := range map[string]func(client){
		"set":    func(c client) { c.set("key", []byte("first")) },
		"delete": func(c client) { require.NoError(c.t, c.Delete(background, "key")) },
	} {
		for _, way := range []string{"datagram", "connection"} {
			t.Run(name+" by "+way, func(t *testing.T) {
				atSite(t, cache.Config{}, func(s *site) {
					deaf, other := s.dial(), s.dial()
					if other.set("key", nil); way == "connection" {
						deaf.set("key", make([]byte, medium))
					}
					deaf.host.Interface(0).CutIncoming()
					join := s.meanwhile(func() { write(deaf) })
					s.Sleep(time.Millisecond)
					other.set("key", []byte("second"))
					s.Sleep(3 * time.Second) // in which the client gives up its connection
					deaf.host.Interface(0).Restore()
					join()
					other.expect("key", []byte("second"))
					assert.Positive(t, s.server.Counters().Repeats)
				})
			})
		}
	}
}

func TestALateDatagramDoesNotUndoALaterCall(t *testing.T) {
	atSite(t, cache.Config{}, func(s *site) {
		c := s.dial()
		var late []byte
		s.tap = func(p sim.Packet) bool {
			late, s.tap = bytes.Clone(p.Data), nil
			return true
		}
		c.set("key", []byte("first"))
		c.set("key", []byte("second"))
		s.network.Inject(c.device.Addr(), s.home.device.Addr(), late)
		s.Sleep(time.Millisecond)
		c.expect("key", []byte("second"))
		assert.Equal(t, 1, s.server.Counters().Repeats)
	})
}
