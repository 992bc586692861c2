//go:build !linux

package xdp

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/udp"
)

var errNotLinux = fmt.Errorf("AF_XDP needs Linux: %w", errors.ErrUnsupported)

// A Link cannot be opened on this system.
type Link struct{ udp.Link }

// Listen fails with [errors.ErrUnsupported].
func Listen(addr netip.AddrPort) (*Link, error) {
	return nil, fmt.Errorf("xdp: listen on %v: %w", addr, errNotLinux)
}

// Mode is none on this system.
func (*Link) Mode() Mode { return "" }

// Counters is zero on this system.
func (*Link) Counters() Counters { return Counters{} }

// Pin fails with [errors.ErrUnsupported].
func (*Link) Pin() error { return errNotLinux }

// CheckRights fails with [errors.ErrUnsupported].
func CheckRights() error { return errNotLinux }
