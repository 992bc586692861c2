package netconn_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/host"
)

// onEachLink runs a test with real sockets and goroutines, as the standard library's code needs.
func onEachLink(t *testing.T, test func(*testing.T, *fixture)) {
	run := func(t *testing.T, transport func() softnic.Transport) {
		f := loopback(t, host.System{Crowded: true}, transport)
		defer f.close()
		test(t, f)
	}
	for name, wire := range map[string]func(udp.Link) softnic.Transport{"roce": overRoCE, "iwarp-udp": overIWARP} {
		t.Run(name, func(t *testing.T) { run(t, func() softnic.Transport { return wire(socket(t)) }) })
		t.Run(name+",lossy", func(t *testing.T) {
			var links []*fault.Link
			run(t, func() softnic.Transport {
				faults := fault.Faults{Loss: 0.02, Duplicate: 0.01, Reorder: 0.02, Corrupt: 0.005}
				link, err := fault.Wrap(socket(t), uint64(len(links)), faults)
				require.NoError(t, err)
				links = append(links, link)
				return wire(link)
			})
			require.NotZero(t, links[0].Counters().Lost+links[1].Counters().Lost)
		})
	}
	t.Run("iwarp-tcp", func(t *testing.T) { run(t, func() softnic.Transport { return overTCP(t) }) })
}

func TestConn(t *testing.T) {
	onEachLink(t, func(t *testing.T, f *fixture) {
		nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
			c1, c2 = f.pair()
			return c1, c2, func() { _, _ = c1.Close(), c2.Close() }, nil
		})
	})
}

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, _ = w.Write(body)
}

func TestHTTP(t *testing.T) {
	const clients = 50
	onEachLink(t, func(t *testing.T, f *fixture) {
		server := &httptest.Server{Listener: f.listener, Config: &http.Server{Handler: http.HandlerFunc(echoBody)}}
		server.Start()
		defer server.Close()

		var dials atomic.Int32
		post := func(sizes ...int) {
			client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				dials.Add(1)
				return f.dial(ctx)
			}}}
			defer client.CloseIdleConnections()
			for _, size := range sizes {
				response, err := client.Post("http://server/", "", bytes.NewReader(noise[:size]))
				if !assert.NoError(t, err) {
					return
				}
				body, err := io.ReadAll(response.Body)
				assert.NoError(t, err)
				assert.NoError(t, response.Body.Close())
				assert.True(t, bytes.Equal(noise[:size], body), "the echo of %d bytes differs", size)
			}
		}
		post(len(noise))
		var all sync.WaitGroup
		for range clients {
			all.Go(func() { post(0, 1, 100_000, 5000, 300_000, 10) })
		}
		all.Wait()
		require.Less(t, int(dials.Load()), 3*clients, "connections serve many requests")
	})
}
