package rping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/verbena-mpi/verbena/tools/internal/nic"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

// A listener is a device that takes requests. A device has one address, so a server that listens on all has several.
type listener struct {
	*cm.Listener
	device verbs.Device
}

type listeners []listener

// listen listens on as many of the server's addresses as it can, and prints them.
func listen(config *Config) (all listeners, err error) {
	var failures []error
	for _, addr := range expand(config.Server) {
		if l, err := listenAt(addr, config); err != nil {
			failures = append(failures, err)
		} else {
			all = append(all, l)
		}
	}
	if len(all) == 0 {
		return nil, cmp.Or(errors.Join(failures...), errors.New("this host has no address of that IP version"))
	}
	for _, failure := range failures {
		fmt.Fprintln(config.Out, "skipped:", failure)
	}
	for _, l := range all {
		fmt.Fprintf(config.Out, "listening on %v, port %d\n", l.device.Addr().Addr(), config.Service)
	}
	return all, nil
}

// expand returns the addresses that addr stands for.
func expand(addr netip.Addr) []netip.Addr {
	if !addr.IsUnspecified() {
		return []netip.Addr{addr}
	}
	return slices.DeleteFunc(nic.LocalAddrs(), func(own netip.Addr) bool { return own.Is4() != addr.Is4() })
}

func listenAt(addr netip.Addr, config *Config) (l listener, err error) {
	if l.device, err = config.NIC.Open(addr); err != nil {
		return l, err
	}
	if l.Listener, err = cm.Listen(l.device, config.Service); err != nil {
		return l, errors.Join(err, l.device.Close())
	}
	return l, nil
}

// first returns the first request that any device gets.
func (all listeners) first(ctx context.Context) (verbs.Device, *cm.Request, error) {
	type arrival struct {
		listener
		request *cm.Request
		err     error
	}
	arrivals := make(chan arrival, len(all))
	for _, l := range all {
		go func() {
			request, err := l.Next(ctx)
			arrivals <- arrival{l, request, err}
		}()
	}
	a := <-arrivals
	return a.device, a.request, a.err
}

// stop makes the devices reject other clients.
func (all listeners) stop() {
	for _, l := range all {
		l.Close()
	}
}

func (all listeners) close() {
	for _, l := range all {
		l.device.Close()
	}
}
