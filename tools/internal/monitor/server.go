package monitor

import (
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/verbena-mpi/verbena/internal/lobby"
)

// A server shows a job to the browsers of this host.
type server struct {
	http.Server
	url string
}

func serve(j *job, port uint16) (*server, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)))
	if err != nil {
		return nil, err
	}
	// A write fails only if the client has gone.
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = writePage(w, j.view(true))
	})
	mux.HandleFunc("GET /state.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(j.view(true))
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", metricsType)
		_ = writeMetrics(w, j.view(true))
	})
	s := &server{url: "http://" + listener.Addr().String() + "/"}
	s.Handler, s.ReadHeaderTimeout, s.MaxHeaderBytes = onlyLoopback(mux), time.Minute, 64<<10
	go s.Serve(lobby.Limit(listener, 0)) //nolint:errcheck // it ends with Close
	return s, nil
}

// onlyLoopback refuses any other name for this host: a web site could point its own at 127.0.0.1, and so read the page. The
// port may be any, as behind ssh -L.
func onlyLoopback(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if addr, _ := netip.ParseAddr(host); !addr.IsLoopback() && !strings.EqualFold(host, "localhost") {
			http.Error(w, "the monitor answers only as localhost or at a loopback address", http.StatusForbidden)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}
