package cm

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
)

// The manager is told of the routes directly, which spares the simulator so many dials.
func TestNewPeersBehindANATDisplaceOnlyOldOnesWithNoConnection(t *testing.T) {
	m := New(Config{Rails: []netip.AddrPort{netip.MustParseAddrPort("198.18.0.1:4791")}})
	route := mad.Route{From: m.addr, To: netip.MustParseAddrPort("10.0.0.2:4791")}
	peer := func(i int) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 19, byte(i >> 8), byte(i)}), uint16(1+i>>16))
	}
	const connected, gone, peers = 0, 1, 2 * keptViews
	m.handshakes[1] = &Handshake{peer: peer(connected)}
	for i := range peers {
		m.setView(peer(i), route)
	}

	assert.Equal(t, route, m.View(peer(connected)))
	assert.Equal(t, m.direct(peer(gone)), m.View(peer(gone)))
	assert.Equal(t, route, m.View(peer(peers-keptViews)))
	assert.Equal(t, route, m.View(peer(peers-1)))
	assert.Less(t, len(m.views), keptViews+10)
}
