package udp

import (
	"fmt"
	"net"
	"net/netip"
)

// Source returns the address from which this machine sends to addr, which is where a client should listen. It asks the
// routing table by connecting a socket, which sends nothing.
func Source(addr netip.Addr) (netip.Addr, error) {
	const anyPort = 9
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, anyPort)))
	if err != nil {
		return netip.Addr{}, fmt.Errorf("find the route to %v: %w", addr, err)
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), nil
}
