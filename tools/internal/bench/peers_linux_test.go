package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// A hub answers one request from each of many peers, and its memory is measured. The peers are in another process, which
// keeps them out of the heap. They share the kernel, so half of its growth is the hub's.

const (
	manyPeers = 10_000
	// sampleEvery is how many requests a hub answers between two looks at its memory.
	sampleEvery = 50
	// restTime outlasts the sweeps that shrink an RD queue pair's idle peers.
	restTime = 500 * time.Millisecond
	// envPeers makes this program the peers of a scheme.
	envPeers = "BENCH_PEERS"
)

// A scheme is a way to talk to many peers.
type scheme struct {
	name string
	// serve starts a hub that calls answered for each request, and lasts as long as the test. It returns its address.
	serve func(tb testing.TB, answered func()) string
	// ask makes the peers, and returns when each has had its answer. They last as long as the process.
	ask func(hub string) error
}

var (
	bareSockets = scheme{"tcp-sockets", serveSockets, askSockets}
	rd          = scheme{"rd", serveRD, func(hub string) error { return askRD(hub, 64) }}
	schemes     = []scheme{
		bareSockets,
		{"iwarp-tcp", serveTCP, askTCP},
		rd,
		{"rd-all-at-once", serveRD, func(hub string) error { return askRD(hub, manyPeers) }},
	}
)

func TestMain(m *testing.M) {
	for _, s := range schemes {
		if s.name == os.Getenv(envPeers) {
			if err := s.ask(os.Args[1]); err != nil {
				fmt.Fprintln(os.Stderr, err)
				os.Exit(1)
			}
			fmt.Println("answered")
			_, _ = io.Copy(io.Discard, os.Stdin) // until the hub is done, or dead
			return
		}
	}
	m.Run()
}

// A usage is an amount of memory, in bytes.
type usage struct{ heap, kernel float64 }

func (u usage) total() float64 { return u.heap + u.kernel }

// measureHub returns what each peer costs a hub, at the most and when all are idle.
func measureHub(tb testing.TB, s scheme, kernel func() float64) (peak, rest usage) {
	before := usage{liveHeap(), kernel()}
	look := func() usage {
		// What other programs free must not make up for the heap.
		return usage{(liveHeap() - before.heap) / manyPeers, max(kernel()-before.kernel, 0) / 2 / manyPeers}
	}
	samples, answers := make(chan usage, manyPeers/sampleEvery), 0
	hub := s.serve(tb, func() {
		if answers++; answers%sampleEvery == 0 {
			samples <- look()
		}
	})
	runPeers(tb, s, hub)
	time.Sleep(restTime)
	rest = look()
	peak = rest
	for range cap(samples) {
		if sample := <-samples; sample.total() > peak.total() {
			peak = sample
		}
	}
	return peak, rest
}

// runPeers returns when every peer has had its answer.
func runPeers(tb testing.TB, s scheme, hub string) {
	self, err := os.Executable()
	require.NoError(tb, err)
	peers := exec.CommandContext(tb.Context(), self, hub)
	peers.Env, peers.Stderr = append(os.Environ(), envPeers+"="+s.name), os.Stderr
	_, err = peers.StdinPipe()
	require.NoError(tb, err)
	stdout, err := peers.StdoutPipe()
	require.NoError(tb, err)
	require.NoError(tb, peers.Start())
	tb.Cleanup(func() { _ = peers.Wait() }) // the context kills it
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(tb, err, "the peers failed")
}

var (
	slabKiB     = regexp.MustCompile(`Slab: +(\d+)`)
	socketPages = regexp.MustCompile(` mem (\d+)`)
)

// kernelMemory is the whole machine's slab, which holds sockets and their files, and the buffers of TCP and UDP.
func kernelMemory(tb testing.TB) float64 {
	sum := func(file string, figure *regexp.Regexp) (total int) {
		text, err := os.ReadFile(file)
		assert.NoError(tb, err)
		for _, match := range figure.FindAllSubmatch(text, -1) {
			n, err := strconv.Atoi(string(match[1]))
			assert.NoError(tb, err)
			total += n
		}
		return total
	}
	return float64(sum("/proc/meminfo", slabKiB)<<10 + sum("/proc/net/sockstat", socketPages)*os.Getpagesize())
}

// awaitStillKernel waits for the kernel to free the sockets of an earlier run, which would hide as much of this one's.
func awaitStillKernel(tb testing.TB) {
	const patience, still = 20, 64 << 10
	for range patience {
		before := kernelMemory(tb)
		time.Sleep(time.Second)
		if change := kernelMemory(tb) - before; max(change, -change) < still {
			return
		}
	}
	tb.Log("the kernel's memory keeps changing, so its share is not to be trusted")
}

// BenchmarkPeerMemory reports bytes for each peer, and holds them against those of a bare TCP socket at rest.
func BenchmarkPeerMemory(b *testing.B) {
	var socket usage
	for _, s := range schemes {
		b.Run(s.name, func(b *testing.B) {
			awaitStillKernel(b)
			peak, rest := measureHub(b, s, func() float64 { return kernelMemory(b) })
			if s.name == bareSockets.name {
				socket = rest
			}
			b.ReportMetric(0, "ns/op")
			for when, u := range map[string]usage{"peak": peak, "rest": rest} {
				b.ReportMetric(u.heap, when+"-heap-B/peer")
				b.ReportMetric(u.kernel, when+"-kernel-B/peer")
				if socket.total() > 0 {
					b.ReportMetric(100*u.total()/socket.total(), when+"-%-of-socket")
				}
			}
		})
	}
}

// The kernel is left out, as other programs disturb its figures, and it holds nothing for a peer.
func TestRDPeersCostUnder350BytesEach(t *testing.T) {
	testenv.Slow(t)
	peak, rest := measureHub(t, rd, func() float64 { return 0 })
	t.Logf("%.0f bytes each at the peak, and %.0f at rest", peak.heap, rest.heap)
	assert.Positive(t, rest.heap)
	assert.Less(t, peak.heap, 350.0)
}
