package network

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/testnet"
)

// jumbo gives the switch and some hosts an MTU of 9000.
func (j job) jumbo(t *testing.T, hosts ...int) {
	for _, host := range hosts {
		j.net.DoOn(t, host, "ip link set eth0 mtu 9000")
		j.net.Do(t, testnet.Switch, "ip link set port%d mtu 9000", host)
	}
}

func requireRuns(t *testing.T, j job) { assert.Equal(t, j.net.Hosts, j.addresses(t)) }

func TestN5HostsWithDifferentMTUs(t *testing.T) {
	j := newJob(t, 2).named()
	j.jumbo(t, 1)
	eachWire(t, j, requireRuns)
}

// TCP is left out: to get past such a hop is up to the kernel.
func TestN6HopThatDropsLargePacketsInSilence(t *testing.T) {
	j := newJob(t, 2, "nft", "ethtool").named()
	j.jumbo(t, 1, 2)
	j.net.Drop(t, "ip length > 1280")
	eachWire(t, j, requireRuns, mpi.RoCE, mpi.IWARPUDP)
}

// translate puts hosts in a subnet of their own, behind a router that gives their packets its address and a random port.
// It returns the addresses of all hosts.
func (j job) translate(t *testing.T, inside ...int) []string {
	router := func(commands ...string) {
		for _, command := range commands {
			j.net.Do(t, testnet.Switch, "%s", command)
		}
	}
	router("ip link add br1 up type bridge", "ip address add 198.19.0.254/24 dev br1", "ip address add 198.18.0.254/24 dev br0",
		"sysctl net.ipv4.ip_forward=1", "nft add table ip nat", "nft add chain ip nat out { type nat hook postrouting priority 100 ; }",
		"nft add rule ip nat out ip saddr 198.19.0.0/24 ip daddr 198.18.0.0/24 counter masquerade fully-random")
	t.Cleanup(func() {
		assert.Regexp(t, "packets [1-9]", j.net.Do(t, testnet.Switch, "nft list table ip nat"), "nothing was translated")
	})
	j.net.DoOnAll(t, withoutIPv6)
	addrs := append([]string{}, j.net.Hosts...)
	for _, host := range inside {
		router(fmt.Sprintf("ip link set port%d master br1", host))
		j.net.DoOn(t, host, withoutIPv4, "ip address add 198.19.0.#/24 dev eth0", "ip route add 198.18.0.0/24 via 198.19.0.254")
		addrs[host-1] = fmt.Sprint("198.19.0.", host)
	}
	return addrs
}

const routeInside = "ip route add 198.19.0.0/24 via 198.18.0.254"

func TestN11NATThatLetsBothSidesDial(t *testing.T) {
	t.Parallel()
	for name, inside := range map[string]int{"around another host": 2, "around that of rank 0": 1} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 2, "nft", "sysctl")
			want := j.translate(t, inside)
			j.net.DoOn(t, 3-inside, routeInside)
			eachWire(t, j, func(t *testing.T, j job) { assert.Equal(t, want, j.addresses(t)) })
		})
	}
}

// Only what the second host sends to the third is translated, so the probes with the first see nothing.
func TestN11NATThatTheProbesMissIsRefusedUnlessAllowed(t *testing.T) {
	j := newJob(t, 3, "nft", "sysctl")
	want := j.translate(t, 2)
	j.net.Do(t, testnet.Switch, "nft insert rule ip nat out ip daddr 198.18.0.1 accept")
	j.net.DoOn(t, 1, routeInside)
	j.net.DoOn(t, 3, routeInside)
	eachWire(t, j, func(t *testing.T, j job) {
		assert.Contains(t, j.failure(t), "a NAT lies between the two devices")
		assert.Equal(t, want, j.with("--address-translation").addresses(t))
	})
}

// The lower rank of each pair sends first, so in the first case the one that cannot dial does.
func TestN11NATThatHidesHosts(t *testing.T) {
	t.Parallel()
	for name, inside := range map[string][]int{"two others": {2, 3}, "that of rank 0": {1}} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, len(inside)+1, "nft", "sysctl")
			want := j.translate(t, inside...)
			j.args = []string{"-classes"}
			eachWire(t, j, func(t *testing.T, j job) { assert.Equal(t, want, j.addresses(t)) }, mpi.RoCE, mpi.IWARPTCP)
		})
	}
}
