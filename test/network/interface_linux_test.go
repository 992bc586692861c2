package network

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/test/internal/proc"
)

// deadEnd returns the commands for an interface that leads nowhere, and that its MTU makes the likeliest.
func deadEnd(name, prefix string) []string {
	return []string{
		fmt.Sprintf("ip link add %[1]s mtu 9000 up type veth peer name %[1]s-end", name),
		fmt.Sprintf("ip link set %s-end up", name),
		fmt.Sprintf("ip address add %s dev %s", prefix, name),
	}
}

const (
	withoutIPv4 = "ip address delete 198.18.0.#/24 dev eth0"
	withoutIPv6 = "ip address delete 2001:2::#/64 dev eth0"
)

func TestN1HostsWithDocker0AtOneAddress(t *testing.T) {
	j := newJob(t, 2)
	j.net.DoOnAll(t, append(deadEnd("docker0", "198.19.0.1/24"), withoutIPv6)...)
	eachWire(t, j, func(t *testing.T, j job) { assert.Equal(t, j.net.Hosts, j.addresses(t)) })
	assert.Equal(t, j.net.Hosts, j.addresses(t), "with shared memory")
}

func TestN1LikeliestAddressesLeadNowhere(t *testing.T) {
	j := newJob(t, 3)
	j.net.DoOnAll(t, append(deadEnd("ib0", "198.19.0.#/24"), withoutIPv6)...)
	eachWire(t, j, func(t *testing.T, j job) { assert.Equal(t, j.net.Hosts, j.addresses(t)) }, mpi.RoCE, mpi.IWARPTCP)
}

// Rank 0's host reaches the second at the address, but the third would reach only itself.
func TestN1AddressOfTwoHostsIsNotUsedThoughOneAnswers(t *testing.T) {
	j := newJob(t, 3)
	j.net.DoOnAll(t, withoutIPv6)
	j.net.DoOn(t, 1, "ip route add 198.19.0.1 via 198.18.0.2")
	j.net.DoOn(t, 2, deadEnd("docker0", "198.19.0.1/24")...)
	j.net.DoOn(t, 3, deadEnd("docker0", "198.19.0.1/24")...)
	j.shell = "[ $PMI_RANK = 2 ] && VERBENA_HOST=198.19.0.1"
	assert.Equal(t, j.net.Hosts, j.addresses(t))
}

func TestN2NameThatResolvesToLoopback(t *testing.T) {
	j := newJob(t, 2, "mount", "unshare", "hostname")
	j.net.DoOnAll(t, withoutIPv6)
	hosts := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(hosts, []byte("127.0.0.1 localhost\n127.0.1.1 twin\n"), 0o644))
	j.net.DoOn(t, 1, deadEnd("docker0", "198.19.0.1/24")...) // so that there is a choice to make by the name
	j.shell = fmt.Sprintf(`VERBENA_HOST=twin; set -- unshare --mount --uts sh -c 'hostname twin && mount --bind "$0" /etc/hosts && exec "$@"' '%s' "$@"`, hosts)
	assert.Equal(t, j.net.Hosts, j.addresses(t))
}

func TestN2LoopbackIsRefusedBetweenHosts(t *testing.T) {
	assert.Contains(t, newJob(t, 2).named().with("--interface=lo").refusal(t),
		"on 198.18.0.1: no address for other hosts to reach: --interface lo matches no usable address (the host has lo 127.0.0.1/8")
}

func TestN3RouteThatPrefersAnotherAddress(t *testing.T) {
	j := newJob(t, 2, "nft", "ethtool").named()
	j.net.DoOn(t, 2, "ip address add 198.18.0.102/24 dev eth0", "ip route add 198.18.0.1 dev eth0 src 198.18.0.102")
	require.Contains(t, j.net.Do(t, j.net.Hosts[1], "ip route get 198.18.0.1"), "src 198.18.0.102")
	j.net.Drop(t, "ip saddr 198.18.0.102") // so a reply from there would be lost
	eachWire(t, j, func(t *testing.T, j job) { assert.Equal(t, j.net.Hosts, j.addresses(t)) })
}

func TestHostsWithOnlyIPv6(t *testing.T) {
	j := newJob(t, 2)
	j.net.DoOnAll(t, withoutIPv4)
	eachWire(t, j, func(t *testing.T, j job) { assert.Equal(t, []string{"2001:2::1", "2001:2::2"}, j.addresses(t)) })
}

func TestOneHostWithoutIPv4MovesAllToIPv6(t *testing.T) {
	j := newJob(t, 3).named()
	j.net.DoOn(t, 3, withoutIPv4)
	assert.Equal(t, []string{"2001:2::1", "2001:2::2", "2001:2::3"}, j.addresses(t))

	j.net.DoOn(t, 1, withoutIPv6)
	assert.Contains(t, j.failure(t), "on 198.18.0.3: none of its addresses (2001:2::3) can reach one of the other host (198.18.0.1)")
}

func TestNameAndInterfaceChooseAmongNetworksThatWork(t *testing.T) {
	j := newJob(t, 2).named()
	j.net.DoOnAll(t, "ip link add fast link eth0 up type macvlan mode bridge", "ip address add 198.19.0.#/24 dev fast")
	second := []string{"198.19.0.1", "198.19.0.2"}
	assert.Equal(t, j.net.Hosts, j.addresses(t))
	for _, list := range []string{"fast", "198.19.0.0/16", "absent, 198.19.0.1,198.19.0.2"} {
		assert.Equal(t, second, j.with("--interface", list).addresses(t), list)
	}
	assert.Equal(t, []string{"2001:2::1", "2001:2::2"}, j.with("--interface=::/0").addresses(t))
	assert.Contains(t, j.with("--interface=eth9").refusal(t), "--interface eth9 matches no usable address")

	j.shell = "VERBENA_HOST=198.19.0.$((PMI_RANK / 2 + 1))"
	assert.Equal(t, second, j.addresses(t))

	j.shell = "[ $PMI_RANK = 3 ] && export VERBENA_INTERFACE=198.19.0.2"
	reports := parseReports(t, j.command(t).Output())
	assert.Equal(t, []string{"198.18.0.2", "198.19.0.2"}, []string{reports[2].addr.Addr().String(), reports[3].addr.Addr().String()})
	assert.Equal(t, reports[2].host, reports[3].host, "ranks with interfaces of their own still share a host")
}

func TestJobOnOneHostStaysOnLoopbackUnlessTold(t *testing.T) {
	j := newJob(t, 1)
	assert.Equal(t, []string{"127.0.0.1"}, j.addresses(t))
	assert.Equal(t, j.net.Hosts, j.with("--interface=eth0").addresses(t))
	assert.Equal(t, []string{"::1"}, j.with("--interface=::1").addresses(t))
}

// Hydra takes all ranks for those of one host here.
func TestHostsAreFoundUnderAnotherLauncher(t *testing.T) {
	j := newJob(t, 2, "mpiexec.hydra")
	j.net.DoOnAll(t, append(deadEnd("docker0", "198.19.0.1/24"), withoutIPv6)...)
	enter := fmt.Sprintf(`exec ip netns exec %s198.18.0.$((PMI_RANK %% 2 + 1)) "$0"`, j.net.Prefix)
	var got []string
	for _, r := range parseReports(t, proc.New(t, "mpiexec.hydra", "-n", "4", "sh", "-c", enter, programs.Path(t, "rank")).Output()) {
		got = append(got, fmt.Sprint(r.host, r.addr.Addr()))
	}
	assert.Equal(t, "0 198.18.0.1, 1 198.18.0.2, 0 198.18.0.1, 1 198.18.0.2", strings.Join(got, ", "))
}
