package apps

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/xdp"
	"github.com/verbena-mpi/verbena/verbs"
)

// A kvSite is two test hosts. Servers run on the second, and their clients in this process, with sockets of the first.
type kvSite struct {
	*testnet.Network
	program, secret string
	xdp             bool
}

func newKVSite(b *testing.B) kvSite {
	s := kvSite{Network: testnet.New(b, 2, "memcached"), secret: rand.Text()}
	programs := proc.NewPrograms("./examples/kv")
	programs.Dir = b.TempDir()
	s.program = programs.Path(b, "kv")
	return s
}

func (s kvSite) serve(b *testing.B, port uint16, flags ...string) (*proc.Command, netip.AddrPort) {
	addr := netip.AddrPortFrom(testnet.IPv4(2), port)
	args := slices.Concat([]string{s.program, fmt.Sprint("-xdp=", s.xdp)}, flags, []string{"serve", addr.String()})
	cmd := s.Command(b, s.Hosts[1], args...)
	cmd.Env = proc.Environ("KV_SECRET=" + s.secret)
	cmd.StartUntil("listening:")
	return cmd, addr
}

// onClientHost runs f on a goroutine of its own. The caller's stays free of any thread, as a program's would be.
func (s kvSite) onClientHost(b *testing.B, f func()) {
	done := make(chan bool)
	go func() {
		defer close(done)
		s.Enter(b, s.Hosts[0])
		f()
	}()
	if <-done; b.Failed() {
		b.FailNow()
	}
}

// dial returns a client with a device of its own. It must run on the client's host.
func (s kvSite) dial(b *testing.B, addr netip.AddrPort) (*cache.Client, verbs.Device) {
	var (
		link udp.Link
		err  error
	)
	if at := netip.AddrPortFrom(testnet.IPv4(1), 0); s.xdp {
		link, err = xdp.Listen(at)
	} else {
		link, err = udp.Listen(at)
	}
	require.NoError(b, err)
	device, err := cache.Open(link, []byte(s.secret))
	require.NoError(b, err)
	client, err := cache.Dial(context.Background(), device, addr)
	require.NoError(b, err)
	return client, device
}

// A kvCaller is one key of a store.
type kvCaller struct {
	get func() ([]byte, error)
	set func([]byte) error
}

const kvKey = "greeting"

func (s kvSite) overVerbs(b *testing.B, port uint16, flags ...string) (kvCaller, *cache.Client) {
	_, addr := s.serve(b, port, flags...)
	var client *cache.Client
	s.onClientHost(b, func() {
		var device verbs.Device
		client, device = s.dial(b, addr)
		b.Cleanup(func() { require.NoError(b, device.Close()) })
	})
	ctx := context.Background()
	return kvCaller{
		get: func() ([]byte, error) { return client.Get(ctx, kvKey) },
		set: func(value []byte) error { return client.Set(ctx, kvKey, value, 0) },
	}, client
}

// overTCP starts memcached with its defaults, but for room for a value of 1 MiB. The client keeps its connection.
func (s kvSite) overTCP(b *testing.B) kvCaller {
	require.NoError(b, s.Command(b, s.Hosts[1], "memcached", "-u", "nobody", "-l", s.Hosts[1], "-I", "2m").Start())
	client := memcache.New(s.Hosts[1] + ":11211")
	client.Timeout = 10 * time.Second
	client.DialContext = func(ctx context.Context, network, addr string) (conn net.Conn, err error) {
		s.onClientHost(b, func() { conn, err = new(net.Dialer).DialContext(ctx, network, addr) })
		return conn, err
	}
	b.Cleanup(func() { require.NoError(b, client.Close()) })
	require.Eventually(b, func() bool { return client.Ping() == nil }, client.Timeout, 10*time.Millisecond)
	return kvCaller{
		get: func() ([]byte, error) {
			item, err := client.Get(kvKey)
			if err != nil {
				return nil, err
			}
			return item.Value, nil
		},
		set: func(value []byte) error { return client.Set(&memcache.Item{Key: kvKey, Value: value}) },
	}
}

// time returns the mean nanoseconds of a get or a set, in a loop that follows a shorter one.
func (c kvCaller) time(b *testing.B, op string, value []byte) (mean float64) {
	got, err := value, c.set(value)
	for _, length := range []time.Duration{20 * time.Millisecond, 60 * time.Millisecond} {
		calls, start := 0, time.Now()
		for ; err == nil && time.Since(start) < length; calls++ {
			if op == "get" {
				got, err = c.get()
			} else {
				err = c.set(value)
			}
		}
		mean = float64(time.Since(start)) / float64(calls)
	}
	require.NoError(b, err)
	require.True(b, bytes.Equal(value, got))
	return mean
}

// BenchmarkKV times one client's calls to examples/kv and to memcached, in turns.
func BenchmarkKV(b *testing.B) {
	s := newKVSite(b)
	memcached := s.overTCP(b)
	connected, busy := s.overVerbs(b, 4000, "-busy=1")
	datagrams, shunned := s.overVerbs(b, 4001, fmt.Sprint("-busy=", math.MaxInt))
	rings := s
	rings.Network, rings.xdp = testnet.New(b, 2), true // or the XDP program would see memcached's packets too
	overRings, onRings := rings.overVerbs(b, 4000, "-busy=1")
	run := func(path string, ours kvCaller, client *cache.Client, sizes ...int) {
		for _, size := range sizes {
			value := make([]byte, size)
			rand.Read(value)
			for _, op := range []string{"get", "set"} {
				b.Run(fmt.Sprintf("%s/%s/%d", path, op, size), func(b *testing.B) {
					var times, peers, ratios []float64
					for b.Loop() {
						peer, own := memcached.time(b, op, value), ours.time(b, op, value)
						require.Equal(b, path != "datagram", client.Connected())
						times, peers, ratios = append(times, own), append(peers, peer), append(ratios, peer/own)
					}
					b.ReportMetric(median(times), "ns/op")
					b.ReportMetric(median(peers), "memcached-ns/op")
					b.ReportMetric(median(ratios), "times-better")
				})
			}
		}
	}
	run("datagram", datagrams, shunned, 32)
	run("connection", connected, busy, 32, 4<<10, 30<<10, 64<<10, 256<<10, cache.MaxValue)
	run("xdp", overRings, onRings, 32)
}

// BenchmarkKVIdleClients measures the growth of a server's resident memory. Each client has a device of its own, which closes
// after one request. That tells the server nothing, so it keeps all that it would for a client that stayed.
func BenchmarkKVIdleClients(b *testing.B) {
	const clients = 10_000
	s := newKVSite(b)
	var growth []float64
	for b.Loop() {
		server, addr := s.serve(b, 4000)
		resident := func() float64 {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process.Pid))
			require.NoError(b, err)
			return 1024 * figure(b, string(status), "VmRSS:")
		}
		before := resident()
		s.onClientHost(b, func() {
			for range clients {
				client, device := s.dial(b, addr)
				require.NoError(b, client.Set(context.Background(), kvKey, []byte("hello"), 0))
				require.NoError(b, device.Close())
			}
		})
		growth = append(growth, (resident()-before)/clients)
		require.NoError(b, server.Process.Signal(syscall.SIGTERM))
		require.EqualValues(b, clients, figure(b, server.Output(), "clients:"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(growth), "B/client")
}
