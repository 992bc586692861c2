// Package cm makes connected queue pairs on any [verbs.Device], as librdmacm does.
//
//	listener, err := cm.Listen(server, service)
//	conn, err := listener.Accept(ctx, cm.Config{})
//
//	conn, err := cm.Dial(ctx, client, server.Addr(), service, cm.Config{})
package cm

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"slices"
	"sync"

	"github.com/verbena-mpi/verbena/verbs"
)

// QKey is that of the UD queue pairs that are made here, and by librdmacm.
const QKey verbs.QKey = 0x01234567

// Config describes one end of a connection. The zero value gives an RC queue pair with everything of its own.
type Config struct {
	// PD, if nil, is made for the connection and closed with it. So is each completion queue that QP lacks.
	PD verbs.PD
	QP verbs.QPConfig
	// Params goes to the connection manager. Its Service is ignored.
	Params verbs.ConnParams
	// Prepare, if set, runs before the peer can send. It is the place to post the first receives, and to register memory.
	// What it assigns to params takes effect.
	Prepare func(conn *Conn, params *verbs.ConnParams) error
}

// A Conn is a queue pair with its peer, and with the objects that it uses.
type Conn struct {
	verbs.QP
	PD             verbs.PD
	SendCQ, RecvCQ verbs.CQ
	// Peer is the other end. Its QP and QKey are set only for a UD or RD dialler, whose sends it addresses.
	Peer verbs.AH
	// PeerData is the peer's private data.
	PeerData []byte

	device  verbs.Device
	owned   []io.Closer
	closing sync.Once

	// These belong to the engine.
	ended   error
	changed verbs.Cond
}

// Open returns a queue pair with no peer. One of the type UD or RD is ready to send, and to answer any number of lookups.
// Another takes receives, and is left for the program to connect.
func Open(device verbs.Device, config Config) (*Conn, error) {
	c := &Conn{device: device}
	if err := c.open(&config); err != nil {
		return nil, errors.Join(err, c.release())
	}
	return c, nil
}

// Dial connects to a listener. With a UD or RD queue pair, it looks the listener's up.
func Dial(ctx context.Context, device verbs.Device, to netip.AddrPort, service uint16, config Config) (*Conn, error) {
	c := &Conn{device: device, Peer: verbs.AH{Addr: to}}
	err := c.open(&config)
	config.Params.Service = service
	switch {
	case err != nil:
	case !config.QP.Type.Connected():
		c.Peer, c.PeerData, err = device.Lookup(ctx, to, service, config.Params.PrivateData)
	default:
		c.PeerData, err = c.Connect(ctx, to, config.Params)
	}
	if err != nil {
		return nil, errors.Join(err, c.release())
	}
	return c, nil
}

// open makes a queue pair that is ready for the connection manager.
func (c *Conn) open(config *Config) (err error) {
	if c.PD = config.PD; c.PD == nil {
		if c.PD, err = c.device.AllocPD(); err != nil {
			return err
		}
		c.owned = append(c.owned, c.PD)
	}
	qp := config.QP
	for _, cq := range [...]*verbs.CQ{&qp.SendCQ, &qp.RecvCQ} {
		if *cq == nil {
			if *cq, err = c.device.CreateCQ(verbs.CQConfig{}); err != nil {
				return err
			}
			c.owned = append(c.owned, *cq)
		}
	}
	c.SendCQ, c.RecvCQ, qp.OnEvent = qp.SendCQ, qp.RecvCQ, c.watch(qp.OnEvent)
	if c.QP, err = c.PD.CreateQP(qp); err != nil {
		return err
	}
	c.owned = append(c.owned, c.QP)

	states := []verbs.State{verbs.Init}
	if !qp.Type.Connected() {
		states = append(states, verbs.RTR, verbs.RTS)
	}
	for _, state := range states {
		if err := c.Modify(verbs.QPAttr{State: state, QKey: QKey}); err != nil {
			return err
		}
	}
	if config.Prepare != nil {
		return config.Prepare(c, &config.Params)
	}
	return nil
}

// watch returns an event handler that notes the connection's end, and then calls next.
func (c *Conn) watch(next func(verbs.Engine, verbs.Event)) func(verbs.Engine, verbs.Event) {
	return func(e verbs.Engine, event verbs.Event) {
		switch event.Kind {
		case verbs.Disconnected:
			c.end(verbs.ErrDisconnected)
		case verbs.Failed:
			c.end(event.Err)
		}
		if next != nil {
			next(e, event)
		}
	}
}

func (c *Conn) end(why error) {
	if c.ended == nil {
		c.ended = why
		c.changed.Signal()
	}
}

// Err is nil while the connection lasts, and then why it ended: [verbs.ErrDisconnected] if that was on purpose. It tells
// the cause of a completion with the status [verbs.Flushed].
func (c *Conn) Err() error {
	defer c.device.Enter().Leave()
	return c.ended
}

// Wait drives the device until the connection ends, and returns [Conn.Err].
func (c *Conn) Wait(ctx context.Context) error {
	e := c.device.Enter()
	defer e.Leave()
	if err := verbs.Await(ctx, c.device, e, &c.changed, func() bool { return c.ended != nil }); err != nil {
		return err
	}
	return c.ended
}

// Close disconnects, which flushes what is unfinished, and frees all that was made for the connection.
func (c *Conn) Close() (err error) {
	c.closing.Do(func() {
		// Its only error is that the queue pair or the device has been closed, and then there is nothing to tell the peer.
		_ = c.Disconnect(context.Background())
		err = c.release()
	})
	return err
}

func (c *Conn) release() (err error) {
	for _, object := range slices.Backward(c.owned) {
		err = errors.Join(err, object.Close())
	}
	defer c.device.Enter().Leave()
	c.end(verbs.ErrClosed)
	return err
}
