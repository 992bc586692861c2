package udp

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/udp/internal/inet"
)

// A netdev is the interface that a link uses, with the family of its address.
type netdev struct {
	*family
	inet.Interface
}

// open returns a socket that is bound to addr, with the given options besides those of its family.
func (d *netdev) open(addr netip.AddrPort, options ...option) (int, error) {
	fd, err := d.Socket(unix.SOCK_DGRAM)
	if err != nil {
		return 0, err
	}
	growBuffer(fd, unix.SO_RCVBUF)
	if err = setOptions(fd, slices.Concat(d.options, options)...); err == nil {
		err = d.Bind(fd, addr)
	}
	if err != nil {
		unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

// carryMulticast makes what a socket sends to a group leave by d. An emulator such as qemu-user lacks the option, and
// then the routes choose.
func (d *netdev) carryMulticast(fd int) (err error) {
	if d.IP.Is4() {
		err = unix.SetsockoptInet4Addr(fd, d.level, unix.IP_MULTICAST_IF, d.IP.As4())
	} else {
		err = unix.SetsockoptInt(fd, d.level, unix.IPV6_MULTICAST_IF, d.Index)
	}
	if err != nil && !errors.Is(err, unix.ENOPROTOOPT) {
		return fmt.Errorf("choose the interface for multicast: %w", err)
	}
	return nil
}

// join makes a socket a member of group on d, until it is closed.
func (d *netdev) join(fd int, group netip.Addr) error {
	d.confine(fd)
	if group.Is4() {
		request := unix.IPMreq{Multiaddr: group.As4(), Interface: d.IP.As4()}
		return unix.SetsockoptIPMreq(fd, d.level, unix.IP_ADD_MEMBERSHIP, &request)
	}
	request := unix.IPv6Mreq{Multiaddr: group.As16(), Interface: uint32(d.Index)}
	return unix.SetsockoptIPv6Mreq(fd, d.level, unix.IPV6_JOIN_GROUP, &request)
}
