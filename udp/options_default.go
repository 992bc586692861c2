//go:build !linux

package udp

import "golang.org/x/sys/unix"

var (
	ipv4Options = []option{{"forbid fragmentation", unix.IPPROTO_IP, unix.IP_DONTFRAG, 1}}
	ipv6Options = []option{{"forbid fragmentation", unix.IPPROTO_IPV6, unix.IPV6_DONTFRAG, 1}}
)

// confine has nothing to do: BSD matches a datagram's interface against the socket's own memberships.
func (*netdev) confine(int) {}

// leaveBy routes a socket's datagrams through d.
func (d *netdev) leaveBy() option {
	name := unix.IP_BOUND_IF
	if d.IP.Is6() {
		name = unix.IPV6_BOUND_IF
	}
	return option{"choose the interface", d.level, name, d.Index}
}
