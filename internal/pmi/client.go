package pmi

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Client is one rank's session with its launcher. It is safe for concurrent use. Calls take turns, so a Get waits for
// a Barrier that is under way; Abort and Close do not wait.
type Client struct {
	conn       *conn
	rank, size int
	limits     limits
	kvsName    string
}

func (c *Client) greet(ctx context.Context) error {
	if _, err := c.conn.call(ctx, withVersion(command("init")), "response_to_init"); err != nil {
		return err
	}
	reply, err := c.conn.call(ctx, command("get_maxes"), "maxes")
	if err != nil {
		return err
	}
	if c.limits, err = parseLimits(reply); err != nil {
		return err
	}
	if reply, err = c.conn.call(ctx, command("get_my_kvsname"), "my_kvsname"); err != nil {
		return err
	}
	c.kvsName = reply.get("kvsname")
	longest := c.putRequest(strings.Repeat("k", c.limits.key-1), "")
	c.limits.value = min(c.limits.value, maxRequest-len(longest.line()))
	return nil
}

// Rank returns this process's place in the job, from 0.
func (c *Client) Rank() int { return c.rank }

// Size returns the number of ranks in the job.
func (c *Client) Size() int { return c.size }

// Put publishes a value, which other ranks can get after the next [Client.Barrier]. A key is printable ASCII without
// spaces or '='. The usual limits are 63 bytes of key and some 450 of value.
func (c *Client) Put(key string, value []byte) error {
	if err := c.put(key, hex.EncodeToString(value)); err != nil {
		return fmt.Errorf("pmi: put %q: %w", key, err)
	}
	return nil
}

// emptyValue stands for a value of no bytes, since Hydra cannot store an empty string.
const emptyValue = "-"

func (c *Client) put(key, text string) error {
	if err := errors.Join(c.limits.checkKey(key), c.limits.checkValue(text)); err != nil {
		return err
	}
	_, err := c.conn.call(context.Background(), c.putRequest(key, cmp.Or(text, emptyValue)), "put_result")
	return err
}

func (c *Client) putRequest(key, text string) message {
	return command("put").with("kvsname", c.kvsName).with("key", key).with("value", text)
}

// Get returns the value that some rank put before a barrier. It does not wait for a missing key.
func (c *Client) Get(key string) ([]byte, error) {
	text, err := c.get(key)
	if err != nil {
		return nil, fmt.Errorf("pmi: get %q: %w", key, err)
	}
	if text == emptyValue {
		return nil, nil
	}
	value, err := hex.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("pmi: get %q: %w", key, err)
	}
	return value, nil
}

func (c *Client) get(key string) (string, error) {
	if err := c.limits.checkKey(key); err != nil {
		return "", err
	}
	request := command("get").with("kvsname", c.kvsName).with("key", key)
	reply, err := c.conn.call(context.Background(), request, "get_result")
	return reply.get("value"), err
}

// Barrier waits until every rank has called it. If ctx ends the wait, only Abort and Close still work.
func (c *Client) Barrier(ctx context.Context) error {
	if _, err := c.conn.call(ctx, command("barrier_in"), "barrier_out"); err != nil {
		return fmt.Errorf("pmi: barrier: %w", err)
	}
	return nil
}

// Finalize tells the launcher that this rank may now exit. To exit without it fails the job. A rank 0 that stands in for
// the launcher waits here until the others have finalized or died.
func (c *Client) Finalize() error {
	if _, err := c.conn.call(context.Background(), command("finalize"), "finalize_ack"); err != nil {
		return fmt.Errorf("pmi: finalize: %w", err)
	}
	return nil
}

// Abort asks the launcher to end every rank and to exit with code. It returns once the request is on its way.
func (c *Client) Abort(code int) error {
	if err := c.conn.channel.abort(command("abort").withInt("exitcode", code).line()); err != nil {
		return fmt.Errorf("pmi: abort: %w", err)
	}
	return nil
}

// SetPatience says how long the rank lets a peer be silent, or 0 for the default. Without a launcher, it bears with rank 0
// a little longer than that, and rank 0 with the others.
func (c *Client) SetPatience(d time.Duration) {
	if g, ok := c.conn.channel.(*guest); ok && d > 0 {
		g.setPatience(d)
	}
}

// Supervises reports whether there is a launcher. Without one, a rank on the list of the dead may only be out of reach.
func (c *Client) Supervises() bool {
	_, alone := c.conn.channel.(*guest)
	return !alone
}

// Spare keeps the end of a job without a launcher from ending this process, which is in its grace period.
func (c *Client) Spare() {
	if g, ok := c.conn.channel.(*guest); ok {
		g.spared.Store(true)
	}
}

// Close releases the client and fails the calls that are blocked. It does not finalize.
func (c *Client) Close() error { return c.conn.close() }
