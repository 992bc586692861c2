package rails

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tries is how often a job may miss a rail that it did not ask for. It waits only a moment for those, which a busy machine
// may spend on other work.
const tries = 10

var threeRails = []string{"198.18.0.1", "198.18.1.1", "198.18.2.1"}

func TestJobFindsItsRailsWithoutFlags(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 3)
	c.DoOnAll(t, "ip link add docker0 up type bridge", "ip address add 198.19.0.1/24 dev docker0", "ip address add 198.19.1.#/24 dev eth0")
	var got []string
	for try := 0; try < tries && !slices.Equal(got, threeRails); try++ {
		got = c.addresses(t, "-n", "4")
	}
	assert.Equal(t, threeRails, got)
}

func TestFlagsNarrowTheRails(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 3)
	assert.Equal(t, threeRails[:1], c.addresses(t, "--rails=1"))
	assert.Equal(t, threeRails[:1], c.addresses(t, "--wire=iwarp-tcp"))
	assert.Equal(t, threeRails[2:], c.addresses(t, "--interface=eth2"))
	assert.ElementsMatch(t, threeRails[1:], c.addresses(t, "--interface=eth1,eth2", "--rails=2"))

	rails := parseRails(t, c.job(t, "--rails=3", "--ports=20000", "--multicast").Output())
	require.Len(t, rails, 3)
	for _, rail := range rails {
		assert.EqualValues(t, 20000, rail.Addr.Port())
	}
}

func TestDoubtfulNetworksAreRailsOnlyIfAskedFor(t *testing.T) {
	for name, commands := range map[string][]string{
		"on the same card": {"ip link add other link eth0 up type macvlan mode bridge", "ip address add 198.18.1.#/24 dev other"},
		"a smaller MTU":    {"ip link set eth1 mtu 1400"},
		"in one subnet":    {"ip address flush dev eth1", "ip address add 198.18.0.10#/24 dev eth1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 2, 1)
			if name != "on the same card" {
				c.AddRail(t, 1)
			}
			c.DoOnAll(t, commands...)
			assert.Equal(t, threeRails[:1], c.addresses(t))
			assert.Len(t, c.addresses(t, "--rails=2"), 2)
		})
	}
}

func TestJobSaysWhenItLacksARailThatItAskedFor(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 2)
	c.Rail(1).Cut(t, 3)
	o := c.job(t, "--rails=2").Run()
	require.Zero(t, o.Status, o.Stderr)
	assert.Len(t, parseRails(t, o.Stdout), 1)
	assert.Equal(t, "the job has 1 of the 2 rails that it asked for: it cannot use the network of 198.18.1.1: 198.18.1.3 did not answer\n", o.Stderr)
}

func TestDoctorNamesTheRails(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 3)
	c.DoOnAll(t, "ip link set eth1 mtu 1400")
	assert.Contains(t, c.verbena(t, "doctor", "--rails=2").Output(),
		"a job uses 2 rails, on which 198.18.0.1 is 198.18.0.1 (socket), 198.18.2.1 (socket)")
}
