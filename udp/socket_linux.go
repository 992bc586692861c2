//go:build linux && !verbena_portable

package udp

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The socket never blocks, so its system calls are raw: they bypass the Go scheduler, and take structures that were
// filled in when it opened.

func openSocket() (int, error) {
	return unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

// sockaddr is struct sockaddr_in.
type sockaddr struct {
	family uint16
	port   [2]byte
	ip     [4]byte
	_      [8]byte
}

func (a *sockaddr) set(addr netip.AddrPort) {
	binary.BigEndian.PutUint16(a.port[:], addr.Port())
	a.ip = addr.Addr().As4()
}

func (a *sockaddr) get() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4(a.ip), binary.BigEndian.Uint16(a.port[:]))
}

// mmsghdr is struct mmsghdr: a message, and the bytes that it moved.
type mmsghdr struct {
	unix.Msghdr
	size uint32
}

// An envelope is what a message header points to, besides the data. Its control message carries the segment size, which
// is a uint16 on the way out and an int32 on the way in.
type envelope[Size uint16 | int32] struct {
	addr    sockaddr
	data    unix.Iovec
	control struct {
		unix.Cmsghdr
		segment Size
	}
}

// attach points header at e.
func (e *envelope[Size]) attach(header *mmsghdr) {
	e.addr.family = unix.AF_INET
	header.Name, header.Namelen = (*byte)(unsafe.Pointer(&e.addr)), unix.SizeofSockaddrInet4
	header.Iov, header.Iovlen = &e.data, 1
	header.Control = (*byte)(unsafe.Pointer(&e.control))
}
