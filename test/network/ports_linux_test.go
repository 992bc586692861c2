package network

import (
	"crypto/rand"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
)

// firewall admits only ssh, ten other ports, and what belongs to connections that the host has made.
var firewall = []string{
	"nft add table inet wall",
	"nft add chain inet wall in { type filter hook input priority 0 ; policy drop ; }",
	"nft add rule inet wall in iif lo accept",
	"nft add rule inet wall in ct state established,related accept",
	"nft add rule inet wall in meta l4proto { icmpv6, igmp } accept",
	"nft add rule inet wall in tcp dport 22 accept",
	"nft add rule inet wall in meta l4proto { tcp, udp } th dport 7000-7009 accept",
}

const (
	firstHost  = "the host 198.18.0.1 of rank 0"
	secondHost = "the host 198.18.0.2 of rank 2"
	silentDoor = `at (UDP|TCP) 198\.18\.0\.\d:\d+`
)

func TestN9FirewallFailsEveryRank(t *testing.T) {
	j := newJob(t, 2, "nft").named().with("--patience=6s")
	j.net.DoOn(t, 2, firewall...)
	eachWire(t, j, func(t *testing.T, j job) {
		assert.Regexp(t, firstHost+" had no answer from "+secondHost+" "+silentDoor+".*--ports LOW-HIGH", j.refusal(t))
	}, mpi.RoCE, mpi.IWARPTCP)
	j.net.DoOn(t, 1, firewall...)
	assert.Regexp(t, secondHost+" had no answer from "+firstHost+" "+silentDoor, j.refusal(t))
}

func TestN9FirewallFailsTheJobWithin30Seconds(t *testing.T) {
	testenv.Slow(t)
	j := newJob(t, 2, "nft").named()
	j.net.DoOnAll(t, firewall...)
	programs.Path(t, "rank") // builds it
	start := time.Now()
	assert.Regexp(t, secondHost+" had no answer from "+firstHost+" "+silentDoor, j.failure(t))
	assert.Less(t, time.Since(start), 30*time.Second)
}

// hold runs a job, and calls f while all its ranks are connected.
func (j job) hold(t *testing.T, f func()) []report {
	j.args = append([]string{"-hold"}, j.args...)
	c := j.command(t)
	input, err := c.StdinPipe()
	require.NoError(t, err)
	c.StartUntil("held")
	f()
	require.NoError(t, input.Close())
	return parseReports(t, c.Output())
}

// listeners returns the addresses of a host's UDP sockets and TCP listeners.
func (j job) listeners(t *testing.T, host string) (found []netip.AddrPort) {
	for line := range strings.Lines(j.net.Do(t, host, "ss --no-header --numeric --listening --tcp --udp")) {
		addr, err := netip.ParseAddrPort(strings.Fields(line)[4])
		require.NoError(t, err)
		found = append(found, addr)
	}
	return found
}

func TestN9EverySocketKeepsToTheRange(t *testing.T) {
	j := newJob(t, 2, "nft", "ss").named().with("--ports=7000-7009", "--multicast")
	j.net.DoOnAll(t, firewall...)
	j.args = []string{"-meet"}
	// The first host has two ranks, the port, and on datagram wires a socket of each rank for the group.
	for wire, sockets := range map[mpi.Wire]int{mpi.RoCE: 5, mpi.IWARPUDP: 5, mpi.IWARPTCP: 3} {
		reports := j.on(wire).hold(t, func() {
			first := j.listeners(t, j.net.Hosts[0])
			assert.Len(t, first, sockets, wire)
			for _, addr := range append(first, j.listeners(t, j.net.Hosts[1])...) {
				assert.True(t, addr.Port() >= 7000 && addr.Port() <= 7009, "%v on %v", addr, wire)
			}
		})
		assert.Equal(t, wire != mpi.IWARPTCP, reports[0].multicast, wire)
	}
}

func TestN9OnePortForEachRankIsEnough(t *testing.T) {
	j := newJob(t, 2, "nft").named()
	j.net.DoOnAll(t, firewall...)
	eachWire(t, j, func(t *testing.T, j job) {
		assert.Equal(t, j.net.Hosts, j.with("--ports=7000-7001").addresses(t))
		assert.Regexp(t, `the ports 7000-7000 of 198\.18\.0\.\d are used up: widen --ports`, j.with("--ports=7000").failure(t))
	}, mpi.RoCE, mpi.IWARPTCP)
}

// The range lets the stranger find the ports of the probes too, from before the job starts.
func TestN10StrangersAtTheRanksPorts(t *testing.T) {
	j := newJob(t, 3).named().with("--ports=7000-7003")
	stranger := j.net.Hosts[2]
	j.net.Hosts = j.net.Hosts[:2]
	eachWire(t, j, func(t *testing.T, j job) {
		visited := make(chan struct{})
		done := make(chan struct{})
		t.Cleanup(func() { <-done })
		go func() {
			defer close(done)
			j.net.Enter(t, stranger)
			for t.Context().Err() == nil {
				for _, host := range j.net.Hosts {
					for _, port := range []string{"7000", "7001", "7002", "7003"} {
						pester(t, net.JoinHostPort(host, port))
					}
				}
				select {
				case visited <- struct{}{}:
				case <-time.After(50 * time.Millisecond):
				}
			}
		}()
		assert.Len(t, j.hold(t, func() {
			<-visited
			<-visited // a whole round, while the ranks listen
		}), 4)
	})
}

// pester sends junk by UDP and TCP, and leaves another connection silent until the test ends.
func pester(t *testing.T, addr string) {
	for _, attempt := range []struct {
		network string
		junk    int
	}{{"udp", 1}, {"udp", 300}, {"tcp", 3000}, {"tcp", 0}} {
		conn, err := net.DialTimeout(attempt.network, addr, time.Second)
		if err != nil {
			continue // nothing listens there
		}
		if attempt.junk == 0 {
			t.Cleanup(func() { conn.Close() })
			continue
		}
		junk := make([]byte, attempt.junk)
		rand.Read(junk)
		_, _ = conn.Write(junk)
		conn.Close()
	}
}
