//go:build !linux

package udp

import "golang.org/x/sys/unix"

// forbidFragments sets Don't Fragment.
func forbidFragments(fd int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_DONTFRAG, 1)
}
