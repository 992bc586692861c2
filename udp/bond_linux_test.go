package udp_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/fault"
)

func TestRailsOfOneSubnetLeaveByTheirOwnInterfaces(t *testing.T) {
	enterNamespace(t)
	ip(t, "address add 198.18.0.2/24 dev far\n")
	var links []udp.Link
	for _, addr := range []string{"198.18.0.1:0", "198.18.0.2:0"} {
		link, err := udp.Listen(netip.MustParseAddrPort(addr))
		require.NoError(t, err)
		links = append(links, link)
	}
	wrapped, err := fault.Wrap(links[1], 1, fault.Faults{})
	require.NoError(t, err)
	bond, err := udp.Bond(links[0], wrapped)
	require.NoError(t, err)
	defer bond.Close()
	// The kernel asks for a neighbour on the interface that it has chosen. Nobody here has these addresses.
	for rail, dev := range []string{"near", "far"} {
		to := netip.AddrFrom4([4]byte{198, 18, 0, byte(10 + rail)})
		_, err := bond.Send([]udp.Run{{Addr: netip.AddrPortFrom(to, 9), Rail: uint8(rail), Data: []byte{1}}})
		require.NoError(t, err)
		assert.Contains(t, ip(t, "neighbour show nud all to "+to.String()), "dev "+dev)
	}
}
