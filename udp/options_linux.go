package udp

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// The portable build shares these options, or its checksums would be wrong on Linux.
var (
	// Don't Fragment also makes an unconnected socket count IP IDs from 0 in each send.
	ipv4Options = []option{{"forbid fragmentation", unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DO}}
	ipv6Options = []option{
		{"forbid fragmentation", unix.IPPROTO_IPV6, unix.IPV6_MTU_DISCOVER, unix.IPV6_PMTUDISC_DO},
		{"accept the checksum 0 of RoCE NICs", unix.SOL_UDP, unix.UDP_NO_CHECK6_RX, 1},
	}
)

// confine keeps a group's socket from hearing the same group on other interfaces, where another program may have joined
// it. Emulators refuse, and for IPv6 so do kernels before 5.7, which costs only stray datagrams.
func (d *netdev) confine(fd int) {
	if d.IP.Is4() {
		_ = unix.SetsockoptInt(fd, d.level, unix.IP_MULTICAST_ALL, 0)
	} else {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, d.Index)
	}
}

// leaveBy routes a socket's unicast datagrams through d. Both families take the index in network byte order.
func (d *netdev) leaveBy() option {
	name := unix.IP_UNICAST_IF
	if d.IP.Is6() {
		name = unix.IPV6_UNICAST_IF
	}
	index := binary.NativeEndian.Uint32(binary.BigEndian.AppendUint32(nil, uint32(d.Index)))
	return option{"choose the interface", d.level, name, int(int32(index))}
}
