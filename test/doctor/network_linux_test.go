package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/test/internal/proc"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

func newNetwork(t *testing.T, hosts int) *testnet.Network {
	t.Parallel()
	return testnet.New(t, hosts, "ethtool", "nft")
}

func examine(t *testing.T, n *testnet.Network, args ...string) proc.Outcome {
	o := newDoctor(t, append(args, n.HostFlags(t)...)...).Run()
	t.Log("\n" + o.Stdout + o.Stderr)
	return o
}

func TestASoundNetwork(t *testing.T) {
	n := newNetwork(t, 3)
	for _, host := range n.Hosts {
		n.Do(t, host, "ethtool -K eth0 gro on")
		// An address that all hosts have must not pass for a way between them.
		n.Do(t, host, "ip link add docker0 up type bridge")
		n.Do(t, host, "ip address add 198.19.0.1/24 dev docker0")
	}
	o := examine(t, n)
	assertWorks(t, o)
	says(t, o, "ok", "versions", "verbena .* on linux/")
	says(t, o, "ok", "udp", "3 pairs")
	says(t, o, "ok", "addresses", `198.18.0.1 \(eth0\), 198.18.0.2 \(eth0\), 198.18.0.3 \(eth0\)`)
	says(t, o, "ok", "mtu", "1500")
	says(t, o, "ok", "path mtu", "")
	says(t, o, "ok", "multicast", "")
	assert.NotContains(t, o.Stdout, "ethtool")
	assert.Regexp(t, "ok +buffers|-> sysctl -w net.core.rmem_max=", o.Stdout) // the limit is the whole machine's
}

func TestUDPBlockedOneWay(t *testing.T) {
	n := newNetwork(t, 3)
	n.Drop(t, `oifname "port2" meta l4proto udp`)
	o := examine(t, n, "--patience", "5s")
	assertFails(t, o, "the trial job failed")
	says(t, o, "FAIL", "udp", "nothing from 198.18.0.1, 198.18.0.3 reaches 198.18.0.2 at 198.18.0.2:")
	assert.NotContains(t, o.Stdout, "nothing from 198.18.0.2")
	advises(t, o, "--ports")
	advises(t, o, "works with --wire iwarp-tcp")

	assertWorks(t, examine(t, n, "--wire", "iwarp-tcp"))
}

func TestAFirewallThatAdmitsOnlyAnswersAndSomePorts(t *testing.T) {
	n := newNetwork(t, 2)
	for _, host := range n.Hosts {
		n.Do(t, host, "nft add table inet wall")
		n.Do(t, host, "nft add chain inet wall in { type filter hook input priority 0 ; }")
		n.Do(t, host, "nft add rule inet wall in iifname eth0 ct state new udp dport != 20000-20009 drop")
	}
	o := examine(t, n, "--patience", "5s")
	says(t, o, "FAIL", "udp", "nothing from 198.18.0.1 reaches 198.18.0.2")
	says(t, o, "FAIL", "udp", "nothing from 198.18.0.2 reaches 198.18.0.1")

	n.Hosts[1] += ":11"
	o = examine(t, n, "--ports", "20000-20009")
	assertWorks(t, o)
	says(t, o, "warn", "ports", "too few for the 11 slots of 198.18.0.2")
}

func TestAHostBehindANAT(t *testing.T) {
	n := newNetwork(t, 2)
	for _, command := range []string{
		"add table inet nat",
		"add chain inet nat out { type nat hook postrouting priority 100 ; }",
		"add rule inet nat out oifname eth0 meta l4proto udp snat ip to 198.18.0.102",
		"add chain inet nat in { type filter hook input priority 0 ; }",
		"add rule inet nat in iifname eth0 meta l4proto udp ct state new drop",
	} {
		n.Do(t, n.Hosts[1], "nft %s", command)
	}
	n.Do(t, n.Hosts[0], "ip route add 198.18.0.102 via 198.18.0.2")
	o := examine(t, n)
	assert.Zero(t, o.Status)
	says(t, o, "FAIL", "udp", "nothing from 198.18.0.1 reaches 198.18.0.2")
	says(t, o, "note", "job", "NAT")
}

func TestAHopThatDropsLargePackets(t *testing.T) {
	n := newNetwork(t, 2)
	n.Drop(t, `iifname "port1" ip length > 1313`)
	o := examine(t, n)
	says(t, o, "warn", "path mtu", "over 1313 bytes are lost from 198.18.0.1 to 198.18.0.2, though the interfaces allow 1500")
	advises(t, o, "ip link set eth0 mtu 1313")
	assertWorks(t, o)
}

func TestWhatOnlySlowsAJobIsNoFailure(t *testing.T) {
	n := newNetwork(t, 2)
	n.Drop(t, "ip daddr 239.0.0.0/8")
	n.TurnOff(t, "tx", "gro")
	n.Do(t, n.Hosts[0], "ip link set eth0 mtu 1400")
	o := examine(t, n, "--multicast")
	assertWorks(t, o)
	says(t, o, "warn", "mtu", "1400: 198.18.0.1")
	says(t, o, "warn", "mtu", "1500: 198.18.0.2")
	says(t, o, "ok", "path mtu", "")
	says(t, o, "warn", "multicast", "does not reach")
	advises(t, o, "ethtool -K eth0 tx on gro on")
}

func TestHostsWithOnlyIPv6(t *testing.T) {
	n := newNetwork(t, 2)
	for _, host := range n.Hosts {
		n.Do(t, host, "ip -4 address flush dev eth0")
	}
	o := examine(t, n)
	assertWorks(t, o)
	says(t, o, "ok", "addresses", `2001:2::1 \(eth0\), 2001:2::2`)
	says(t, o, "ok", "path mtu", "")
}
