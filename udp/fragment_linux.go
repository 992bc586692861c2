package udp

import "golang.org/x/sys/unix"

// forbidFragments sets Don't Fragment, which also makes an unconnected socket count IP IDs from 0 in each send. The
// portable build shares it, or its checksums would be wrong on Linux.
func forbidFragments(fd int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DO)
}
