package nic

import (
	"net"
	"net/netip"
	"slices"
)

// LocalAddrs returns the addresses of this host's interfaces.
func LocalAddrs() (own []netip.Addr) {
	listed, _ := net.InterfaceAddrs() // callers report that there is none
	for _, addr := range listed {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

// isLocal reports whether addr is this host's.
func isLocal(addr netip.Addr) bool {
	return addr.IsLoopback() || slices.Contains(LocalAddrs(), addr.WithZone(""))
}
