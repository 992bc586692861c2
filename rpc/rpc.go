// Package rpc makes typed calls to a server over an RDMA NIC. Arguments and replies travel as active messages, and a [Bulk]
// lets the server read or write a client's memory by RDMA. Clients may come, go, stall or die without harm to the server.
//
// Everything is safe from any goroutine.
package rpc

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

// The kinds of error, for errors.Is. A call whose context ends has that context's cause instead.
var (
	// ErrHandler is an error that the handler returned. Only its text travels.
	ErrHandler = errors.New("the handler failed")
	// ErrPanic is a handler's panic, with the server's stack, or its call of runtime.Goexit.
	ErrPanic = errors.New("the handler did not return")
	// ErrNoMethod is a call of a name that has no handler.
	ErrNoMethod = errors.New("the server has no such method")
	// ErrMismatch says that the server has the method with other types. The handler has not run.
	ErrMismatch = errors.New("client and server disagree on the types")
	// ErrEncoding is an argument or a reply that cannot be encoded or decoded, or is longer than [MaxMessage].
	ErrEncoding = errors.New("the value cannot travel")
	// ErrUnavailable says that the server is closing, has gone, or cannot be reached. The handler may have run.
	ErrUnavailable = errors.New("the server is unavailable")
	// ErrClosed is a call on a client that is closed, or that closed meanwhile.
	ErrClosed = errors.New("the client is closed")
	// ErrBulk is an access that a [Bulk] does not allow, or that failed.
	ErrBulk = errors.New("the bulk argument is out of reach")
)

// MaxMessage bounds the bytes of a call's encoded arguments, and those of its reply. A [Bulk] does not count.
const MaxMessage = mpidev.MaxArgs - headerLen

// DefaultService is where a server listens on its NIC.
const DefaultService = 0x5250

// Config describes a server or a client. A zero field takes its default.
type Config struct {
	// Service tells apart the servers of one NIC. A client has that of its server. The default is [DefaultService].
	Service uint16
	// Handlers is how many a server runs at once. The default is 4,096.
	Handlers int
	// Grace is how long Close, or a call that has given up during a bulk transfer, waits for a silent peer. The default is 2 s.
	Grace time.Duration
	// Patience is [mpidev.Config.Patience], for iWARP over TCP. The default is 10 s.
	Patience time.Duration
	// Incarnation tells a client from any that had its address before. The default is random, so set it for the simulator to
	// replay the same bytes.
	Incarnation uint64
}

const (
	patience = 10 * time.Second
	// All servers have one incarnation, so that an address is enough to find one.
	serverIncarnation = 1
	callService       = 0
)

func (c Config) filled() Config {
	c.Service, c.Handlers = cmp.Or(c.Service, DefaultService), cmp.Or(c.Handlers, 4096)
	c.Grace, c.Patience = cmp.Or(c.Grace, 2*time.Second), cmp.Or(c.Patience, patience)
	return c
}

func openNIC(at netip.AddrPort, key []byte) (verbs.Device, error) {
	if len(key) == 0 {
		return nil, errors.New("the key is empty")
	}
	link, err := udp.Listen(unmap(at))
	if err != nil {
		return nil, err
	}
	return softnic.Open(roce.New(link, roce.Config{Key: key, Patience: patience}), host.NewShared())
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

// An endpoint is what servers and clients share.
type endpoint struct {
	nic     verbs.Device
	ownsNIC bool
	device  *mpidev.Device
	grace   time.Duration
}

func (e *endpoint) closeNIC() error {
	if e.ownsNIC {
		return e.nic.Close()
	}
	return nil
}

// closeDevice takes the death of a peer for no failure of its own.
func (e *endpoint) closeDevice() error {
	err := e.device.CloseWithin(e.grace)
	if err == nil || errors.As(err, new(*mpidev.PeerError)) {
		return nil
	}
	return fmt.Errorf("rpc: %w", err)
}
