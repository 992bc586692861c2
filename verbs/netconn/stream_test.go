package netconn_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs/netconn"
)

// inPieces calls f with consecutive parts of p, of all orders of size.
func inPieces(random *rand.Rand, p []byte, f func([]byte)) {
	for len(p) > 0 {
		n := min(len(p), 1+random.IntN(1<<random.IntN(18)))
		f(p[:n])
		p = p[n:]
	}
}

func TestStreamsSurviveFaults(t *testing.T) {
	for seed := range testenv.Seeds(12, 500) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, window := rand.New(rand.NewPCG(seed, 0)), []int{1, 1000, 70_000, 1 << 20}[seed%4]
			faults := sim.Faults{Loss: 0.05, Duplicate: 0.02, Reorder: 0.05, Corrupt: 0.01}
			simulate(t, sim.Config{Seed: seed, Faults: faults}, netconn.Config{Window: window}, func(s *simulation) {
				stream := func(from, to *netconn.Conn, data []byte) {
					defer s.spawn(func() {
						inPieces(random, data, func(p []byte) { s.write(from, p) })
						require.NoError(t, from.CloseWrite())
					})()
					inPieces(random, data, func(p []byte) { s.expect(to, p) })
					require.Equal(t, io.EOF, readError(to))
				}
				client, server := s.pair()
				n := min(300*window, 2<<20)
				join := s.spawn(func() { stream(client, server, noise[:n]) })
				stream(server, client, noise[n:2*n])
				join()
				require.NoError(t, client.Close())
				require.NoError(t, server.Close())
				require.NotZero(t, s.Counters().Lost)
			})
		})
	}
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools last through one
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestASlowReaderBlocksTheWriterInBoundedMemory(t *testing.T) {
	const window, slack = 1 << 20, 1 << 20
	for _, size := range []int{7, 513, 32 << 10, 4 * window} {
		simulate(t, sim.Config{}, netconn.Config{Window: window}, func(s *simulation) {
			client, server := s.pair()
			before, written := heap(), 0
			join := s.spawn(func() {
				for p := range slices.Chunk(noise[:4*window], size) {
					s.write(client, p)
					written += len(p)
				}
			})
			s.Sleep(time.Minute)
			require.Equal(t, window/size*size, written)
			require.Less(t, heap()-before, 2*window+slack, "writes of %d", size)
			s.expect(server, noise[:4*window])
			join()
		})
	}
}

func TestIdleConnectionsHoldLittle(t *testing.T) {
	const pairs, perEnd = 500, 8 << 10
	simulate(t, sim.Config{}, netconn.Config{}, func(s *simulation) {
		var conns []net.Conn
		before := heap()
		for range pairs {
			client, server := s.pair()
			s.write(client, noise[:100_000])
			s.expect(server, noise[:100_000])
			conns = append(conns, client, server)
		}
		s.Sleep(time.Minute)
		idle := (heap() - before) / len(conns)
		require.Less(t, idle, perEnd)

		for i, conn := range conns {
			require.NoError(t, conn.SetDeadline(time.Now().Add(time.Hour)))
			require.NoError(t, conn.Close())
			conns[i] = nil
		}
		s.Sleep(5 * time.Minute)
		left := (heap() - before) / len(conns)
		t.Logf("each end holds %d bytes when idle, and the devices %d after it has closed", idle, left)
		require.Less(t, left, idle/2)
	})
}

func TestASmallWriteIsOnePacketAtOnce(t *testing.T) {
	const rounds = 100
	simulate(t, sim.Config{}, netconn.Config{}, func(s *simulation) {
		client, server := s.pair()
		s.Sleep(time.Second)
		before := s.Counters().Sent
		for i := range rounds {
			s.write(client, noise[:8])
			require.Equal(t, before+2*i+1, s.Counters().Sent)
			s.expect(server, noise[:8])
			s.write(server, noise[:8])
			s.expect(client, noise[:8])
		}
	})
}

func TestConcurrentWritesDoNotMix(t *testing.T) {
	const n = 10_000
	simulate(t, sim.Config{}, netconn.Config{Window: 100}, func(s *simulation) {
		client, server := s.pair()
		for _, letter := range []string{"a", "b", "c"} {
			defer s.spawn(func() { s.write(client, []byte(strings.Repeat(letter, n))) })()
		}
		for range 3 {
			got := make([]byte, n)
			_, err := io.ReadFull(server, got)
			require.NoError(t, err)
			require.Len(t, slices.Compact(got), 1)
		}
	})
}

func TestAConnectionOutlivesItsDeadlines(t *testing.T) {
	const window = 1000
	simulate(t, sim.Config{}, netconn.Config{Window: window}, func(s *simulation) {
		client, server := s.pair()
		require.NoError(t, client.SetDeadline(time.Now().Add(time.Minute)))
		n, err := client.Write(noise[:2*window])
		require.Equal(t, window, n)
		requireOpError(t, err, "write", os.ErrDeadlineExceeded)
		requireOpError(t, readError(client), "read", os.ErrDeadlineExceeded)

		require.NoError(t, client.SetDeadline(time.Time{}))
		s.expect(server, noise[:window])
		s.write(client, noise[window:2*window])
		s.expect(server, noise[window:2*window])
	})
}
