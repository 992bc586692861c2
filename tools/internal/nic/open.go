// Package nic opens the device for the commands that talk to other RDMA stacks, and holds the ways of waiting that they
// share. It alone chooses their wire and link.
package nic

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

// Patience is how long a command waits for a peer that has fallen silent.
const Patience = 30 * time.Second

// Options say what kind of device to open. The zero value is standard RoCEv2.
type Options struct {
	Wire mpi.Wire
	// Port is where a device listens. Zero means RoCE's standard one.
	Port uint16
	// OnDrop is that of [roce.Config].
	OnDrop func(roce.Drop)
}

// At returns where a device with these options listens, at an IP address.
func (o Options) At(ip netip.Addr) netip.AddrPort {
	return netip.AddrPortFrom(ip.WithZone(""), cmp.Or(o.Port, roce.Port))
}

// Open opens a device at an address of this host. It admits every peer.
func (o Options) Open(local netip.Addr) (verbs.Device, error) {
	addr := o.At(local)
	if o.IsIWARP() || addr.Port() != roce.Port {
		return o.open(local, addr.Port())
	}
	// A card may take the port's packets in hardware, so that a socket opens but gets none.
	if name := kernelDeviceAt(addr.Addr()); name != "" {
		return nil, fmt.Errorf("%v belongs to the kernel's RoCE device %s: a RoCE card or Soft-RoCE (rxe) keeps port %d "+
			"for itself, so use another host or network namespace", addr, name, roce.Port)
	}
	device, err := o.open(local, roce.Port)
	if errors.Is(err, syscall.EADDRINUSE) {
		err = fmt.Errorf("%w: another verbena has it, or a RoCE card or Soft-RoCE (rxe) keeps port %d for itself", err, roce.Port)
	}
	return device, err
}

// OpenToward opens a device for talking to one peer, at the source of the route to it unless local is valid. An iWARP
// peer answers to any port. On RoCE only a Verbena peer does, so the device takes another only if a peer on this host may
// have taken the usual one.
func (o Options) OpenToward(peer, local netip.Addr) (device verbs.Device, err error) {
	if !local.IsValid() {
		if local, err = udp.Source(peer); err != nil {
			return nil, err
		}
	}
	if o.IsIWARP() {
		return o.open(local, 0)
	}
	device, err = o.Open(local)
	if errors.Is(err, syscall.EADDRINUSE) && isLocal(peer) {
		return o.open(local, 0)
	}
	return device, err
}

// CheckVersions returns an error if two addresses cannot talk to each other, as one is IPv4 and the other IPv6.
func CheckVersions(local, peer netip.Addr) error {
	if local.IsValid() && peer.IsValid() && local.Is4() != peer.Is4() {
		return fmt.Errorf("%v cannot reach %v, which is of another IP version", local, peer)
	}
	return nil
}

func (o Options) open(local netip.Addr, port uint16) (verbs.Device, error) {
	transport, err := o.transport(netip.AddrPortFrom(local, port))
	if err != nil {
		return nil, err
	}
	return softnic.Open(transport, host.System{})
}
