package agent

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// lookupLimit bounds all name look-ups together: a host may be an alias that only ssh knows.
const lookupLimit = 3 * time.Second

// reachableAddress returns the IPv4 address at which the other hosts reach hosts[self]. That is the address by which
// the user named this host, if it is one of its own, or else the source of the route to another host. It is a loopback
// address only if every host's is.
func reachableAddress(hosts []string, self int) (netip.Addr, bool) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	allLoopback := true
	for i, host := range slices.Concat(hosts[self:], hosts[:self]) {
		addrs := resolve(ctx, host)
		allLoopback = allLoopback && len(addrs) > 0
		for _, addr := range addrs {
			if addr.IsLoopback() {
				continue
			}
			allLoopback = false
			if i == 0 {
				if isLocal(addr) {
					return addr, true
				}
			} else if source, ok := sourceToward(addr); ok && !source.IsLoopback() {
				return source, true
			}
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1}), allLoopback
}

// resolve returns the IPv4 addresses of a host, which may be written as user@host.
func resolve(ctx context.Context, host string) []netip.Addr {
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", host[strings.LastIndexByte(host, '@')+1:])
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	return addrs
}

func isLocal(addr netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, ok := a.(*net.IPNet)
		return ok && prefix.IP.Equal(addr.AsSlice())
	})
}

// sourceToward asks the routing table by connecting a UDP socket, which sends nothing.
func sourceToward(addr netip.Addr) (netip.Addr, bool) {
	const anyPort = 9
	conn, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, anyPort)))
	if err != nil {
		return netip.Addr{}, false
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), true
}
