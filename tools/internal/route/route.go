// Package route finds this host's own addresses.
package route

import (
	"net"
	"net/netip"
	"slices"
)

// Own returns the addresses of this host's interfaces.
func Own() (own []netip.Addr) {
	listed, _ := net.InterfaceAddrs() // callers report that there is none
	for _, addr := range listed {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

// IsLocal reports whether addr is this host's.
func IsLocal(addr netip.Addr) bool {
	return addr.IsLoopback() || slices.Contains(Own(), addr.WithZone(""))
}
