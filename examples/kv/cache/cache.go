// Package cache is a key-value store in the manner of memcached, on verbs.
//
// A connection costs a server buffers and state, so it gives a bounded number to its busy clients. The others send
// datagrams to one UD queue pair, repeat them until they are answered, and cost it a few words each. A large value is not sent
// at all: its holder lends it, and the other side reads it by RDMA, over a connection that is made for that if need be.
//
// Both sides are completion handlers, so their state belongs to the device's engine and needs no lock of its own.
package cache

import (
	"errors"
	"time"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

// The longest key and value, in bytes. They are memcached's.
const (
	MaxKey   = 250
	MaxValue = 1 << 20
)

// The kinds of error, for errors.Is.
var (
	ErrNotFound = errors.New("no such key")
	ErrInvalid  = errors.New("invalid argument")
	// ErrTooLarge is an item that even an empty store has no room for. The key keeps the value that it had.
	ErrTooLarge = errors.New("the item is larger than the server's memory")
	// ErrUnavailable says that the server did not answer, or refused the client.
	ErrUnavailable = errors.New("the server is unavailable")
)

const (
	service = 11211

	// tick is how often each side looks for a silent connection, and the server's unit for how busy a client is.
	tick = time.Second
	// patience is how long a call goes on trying.
	patience = 10 * time.Second
	// sessionLife is the least time that a server remembers an idle client. It is far longer than any request is repeated.
	sessionLife = 2 * time.Minute
)

// Open returns a RoCE device, which owns the link. Beyond loopback a server needs a secret, which its clients must share.
func Open(link udp.Link, secret []byte) (verbs.Device, error) {
	return softnic.Open(roce.New(link, roce.Config{Key: secret, Patience: patience}), host.NewShared())
}
