package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/verbs"
)

// The bounds of the wait before a datagram is repeated.
const (
	minRetry = 200 * time.Microsecond
	maxRetry = 250 * time.Millisecond
)

// A Client makes one call at a time: goroutines that share it take turns. Several may share a device.
//
// A call takes effect once. A write that fails with [ErrUnavailable] or its context may yet take effect, but not after the
// client's next call has.
type Client struct {
	port
	server  verbs.AH
	session uint64
	seq     uint64
	known   time.Duration // until when the server is taken to remember the session
	retry   time.Duration
	timer   verbs.Timer
	rang    bool

	calling bool
	reply   message

	conn              *channel
	invited, draining bool
}

// Dial opens a session with a server, on a device that the client does not own.
func Dial(ctx context.Context, device verbs.Device, server netip.AddrPort) (*Client, error) {
	var name [8]byte
	rand.Read(name[:]) // never fails
	c := &Client{server: verbs.AH{Addr: server}, session: order.Uint64(name[:]), retry: 2 * time.Millisecond}
	const depth = 4 // a reply, and late copies of earlier ones
	if err := c.open(device, depth, c.onMessage); err != nil {
		return nil, err
	}
	e := device.Enter()
	c.timer = e.NewTimer(verbs.JobFunc(func() {
		c.rang = true
		c.changed.Signal()
	}))
	err := c.greet(ctx, 0, patience)
	if e.Leave(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close fails the calls that are under way, and gives up the client's connection if it has one.
func (c *Client) Close() error { return c.close(c.disconnect) }

// Connected reports whether the client has a connection at the moment.
func (c *Client) Connected() bool {
	defer c.device.Enter().Leave()
	return c.conn != nil
}

// Get returns a key's value, which is the caller's to keep, or [ErrNotFound].
func (c *Client) Get(ctx context.Context, key string) ([]byte, error) {
	return c.call(ctx, message{kind: get, key: []byte(key)})
}

// Set stores a copy of the value. It expires after ttl, unless that is zero, and may be evicted sooner.
func (c *Client) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, err := c.call(ctx, message{kind: set, key: []byte(key), value: value, ttl: ttl})
	return err
}

// Delete removes a key, or returns [ErrNotFound].
func (c *Client) Delete(ctx context.Context, key string) error {
	_, err := c.call(ctx, message{kind: remove, key: []byte(key)})
	return err
}

func (c *Client) call(ctx context.Context, request message) ([]byte, error) {
	switch {
	case len(request.key) == 0 || len(request.key) > MaxKey:
		return nil, fmt.Errorf("%w: a key has 1 to %d bytes, not %d", ErrInvalid, MaxKey, len(request.key))
	case len(request.value) > MaxValue:
		return nil, fmt.Errorf("%w: the value has more than %d bytes", ErrInvalid, MaxValue)
	case request.ttl < 0:
		return nil, fmt.Errorf("%w: the time to live is negative", ErrInvalid)
	}
	defer c.device.Enter().Leave()
	if err := c.await(ctx, func() bool { return !c.calling }); err != nil {
		return nil, err
	}
	c.seq++
	c.calling, request.session, request.seq = true, c.session, c.seq
	err := c.deliver(ctx, request)
	reply := c.reply
	c.calling, c.reply = false, message{}
	c.changed.Signal()
	if err != nil || c.draining {
		c.disconnect()
	} else if c.conn != nil {
		c.conn.reclaim()
	}
	switch {
	case err != nil:
		return nil, err
	case reply.kind == notFound:
		return nil, ErrNotFound
	case reply.kind == tooLarge:
		return nil, ErrTooLarge
	}
	return reply.value, nil
}

// deliver tries until the request has its reply. It keeps its number if it changes its way, so the server knows a repeat.
func (c *Client) deliver(ctx context.Context, request message) (err error) {
	large, deadline := request.len() > maxDatagram, c.engine.Now()+patience
	for repeat := false; err == nil; {
		switch now := c.engine.Now(); {
		case c.reply.kind == needsConnection:
			large, c.reply = true, message{}
		case c.reply.kind != none:
			return nil
		case c.closed:
			return verbs.ErrClosed
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case now >= deadline:
			return c.unanswered()
		case now >= c.known:
			err = c.greet(ctx, c.seq-1, deadline-now)
		case c.conn != nil:
			err = c.byConnection(ctx, request)
		case large || c.invited:
			err = c.connect(ctx, large, deadline-now)
		default:
			err, repeat = c.byDatagram(ctx, request, repeat), true
		}
	}
	return err
}

// greet finds the server's queue pair, and opens the session unless the server has it. No call up to seq takes effect in a new one.
func (c *Client) greet(ctx context.Context, seq uint64, within time.Duration) error {
	m, over, outcome := message{kind: hello, session: c.session, seq: seq}, false, c.unanswered()
	cancel, err := c.engine.Lookup(c.server.Addr, service, m.append(nil), func(server verbs.AH, _ []byte, err error) {
		if over = true; err == nil {
			c.server, c.known, outcome = server, c.engine.Now()+sessionLife/2, nil
		} else {
			outcome = fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		c.changed.Signal()
	})
	if err != nil {
		return err
	}
	defer cancel()
	if err := c.wait(ctx, within, func() bool { return over }); err != nil {
		return err
	}
	return outcome
}

func (c *Client) unanswered() error {
	return fmt.Errorf("%w: no answer from %v in %v", ErrUnavailable, c.server.Addr, patience)
}

func (c *Client) byDatagram(ctx context.Context, request message, repeat bool) error {
	sent := c.engine.Now()
	c.datagrams.send(request, c.server)
	err := c.wait(ctx, c.retry, func() bool { return c.reply.kind != none })
	switch answered := c.reply.kind != none; {
	case answered && !repeat: // or else it is not known which copy was answered
		c.retry = min(max((c.retry+4*(c.engine.Now()-sent))/2, minRetry), maxRetry)
	case !answered && c.retry == maxRetry:
		c.known = 0 // the server may have restarted
	case !answered:
		c.retry = min(2*c.retry, maxRetry)
	}
	return err
}

// byConnection waits for as long as packets come, since a large value may take long.
func (c *Client) byConnection(ctx context.Context, request message) (err error) {
	conn := c.conn
	conn.send(request, c.server)
	over := func() bool { return c.reply.kind != none || conn.ended }
	for err == nil && !over() {
		if err = c.wait(ctx, tick, over); err == nil && !over() && conn.silent() {
			conn.hangUp()
			c.known = 0 // the server may have restarted
		}
	}
	return err
}

// connect asks for a connection. To get none is no error: the call goes on by datagram, or asks again.
func (c *Client) connect(ctx context.Context, needed bool, within time.Duration) error {
	m := message{kind: accept, session: c.session}
	if c.invited = false; needed {
		m.kind = demand
	} else {
		within = min(within, maxRetry)
	}
	conn, err := c.newConnection(c.onMessage, func() {
		c.conn, c.draining = nil, false
		c.changed.Signal()
	})
	if err != nil {
		return err
	}
	c.conn = conn
	if err := c.engine.Connect(conn.qp, c.server.Addr, verbs.ConnParams{Service: service, PrivateData: m.append(nil)}); err != nil {
		return err
	}
	if err := c.wait(ctx, within, func() bool { return conn.established || conn.ended }); err != nil || conn.established {
		return err
	}
	if conn.hangUp(); !needed {
		return nil
	}
	c.known = 0 // the server may have restarted, or else too many are waiting
	return c.wait(ctx, maxRetry, func() bool { return false })
}

func (c *Client) disconnect() {
	if c.conn != nil {
		c.conn.hangUp()
	}
}

// wait drives the device until done, for at most d.
func (c *Client) wait(ctx context.Context, d time.Duration, done func() bool) error {
	c.rang = false
	c.timer.Reset(d)
	defer c.timer.Stop()
	err := c.await(ctx, func() bool { return done() || c.rang || c.closed })
	if c.closed {
		return verbs.ErrClosed
	}
	return err
}

func (c *Client) onMessage(m *message, from verbs.AH) {
	switch {
	case from.Addr.IsValid() && (c.conn != nil || m.kind == drain): // a datagram has no say in a connection
	case m.kind == drain:
		if c.draining = true; !c.calling {
			c.disconnect()
		}
	case m.kind.isReply() && m.session == c.session && m.seq == c.seq && c.calling && c.reply.kind == none:
		c.reply, c.invited = *m, m.invited
		c.known = c.engine.Now() + sessionLife/2
		c.changed.Signal()
	}
}
