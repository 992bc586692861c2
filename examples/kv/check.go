package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
)

const (
	maxClients = 100_000
	// atOnce is how many clients are in a call at a time. The first of them are busy, and make four fifths of the calls.
	atOnce, busyClients = 32, 4
	// commonKey has a large value, which clients overwrite while others read it.
	commonKey = "common"
	// The longest of the small values fits a datagram. Most of the large ones are read by RDMA.
	maxSmall, maxLarge = 500, 200_000
)

// check runs a server and its clients on loopback. The clients share a device.
func check(ctx context.Context, o options, out io.Writer) error {
	if o.clients < 1 || o.clients > maxClients || o.calls < 0 {
		return fmt.Errorf("-clients must be from 1 to %d, and -calls at least 0", maxClients)
	}
	loopback := netip.MustParseAddrPort("127.0.0.1:0")
	near, err := o.open(loopback)
	if err != nil {
		return err
	}
	defer near.Close()
	far, err := o.open(loopback)
	if err != nil {
		return err
	}
	defer far.Close()
	server, err := cache.Listen(far, o.server)
	if err != nil {
		return err
	}
	defer server.Close()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		t       tally
		next    atomic.Int64
		workers sync.WaitGroup
	)
	start := time.Now()
	go t.showProgress(ctx)
	for range atOnce {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < o.clients && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				calls := 1 + share(o.calls/5, o.clients, i) + share(o.calls-o.calls/5, min(busyClients, o.clients), i)
				client, err := cache.Dial(ctx, near, far.Addr())
				if err == nil {
					err = errors.Join(t.exercise(ctx, client, i, calls), client.Close())
				}
				if err != nil {
					fail(fmt.Errorf("client %d: %w", i, err))
				}
			}
		})
	}
	workers.Wait()
	counters := server.Counters()
	if err := errors.Join(context.Cause(ctx), t.verify(counters)); err != nil {
		return err
	}
	report(out, counters)
	fmt.Fprintf(out, "calls checked: %d\nseconds: %.4f\n", t.calls.Load(), time.Since(start).Seconds())
	return nil
}

// share returns client i's part of some calls that the first few clients make.
func share(calls, few, i int) int {
	switch {
	case i >= few:
		return 0
	case i < calls%few:
		return calls/few + 1
	}
	return calls / few
}

// A tally counts calls, and the values that were set and then not found.
type tally struct{ calls, lost atomic.Int64 }

func (t *tally) verify(counters cache.Counters) error {
	if lost := t.lost.Load(); lost > int64(counters.Evictions) {
		return fmt.Errorf("%d values were lost, but only %d evicted", lost, counters.Evictions)
	}
	return nil
}

func (t *tally) showProgress(ctx context.Context) {
	for ticks := time.Tick(2 * time.Second); ; {
		select {
		case <-ticks:
			fmt.Fprintln(os.Stderr, t.calls.Load(), "calls")
		case <-ctx.Done():
			return
		}
	}
}

// A store is what the check needs of a client.
type store interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Set(ctx context.Context, key string, value []byte, ttl time.Duration) error
	Delete(ctx context.Context, key string) error
}

// exercise makes random calls. It knows what the client's own keys must hold, and that the common one must hold a whole value.
func (t *tally) exercise(ctx context.Context, s store, client, calls int) (err error) {
	random, model := rand.New(rand.NewPCG(uint64(client), 0)), map[string][]byte{}
	for ; calls > 0 && err == nil; calls-- {
		key := fmt.Sprint(client, "/", random.IntN(8))
		want, present := model[key]
		var got []byte
		switch percent := random.IntN(100); {
		case percent < 1:
			err = s.Set(ctx, commonKey, fill(random.Uint64(), maxLarge), 0)
		case percent < 3:
			if got, err = s.Get(ctx, commonKey); err == nil && !isWhole(got) {
				err = fmt.Errorf("%s has a value that nobody set", commonKey)
			}
			present = false
		case percent < 30:
			most := maxSmall
			if percent < 4 {
				most = maxLarge
			}
			model[key] = fill(random.Uint64(), most)
			err = s.Set(ctx, key, model[key], 0)
		case percent < 35:
			if err = s.Delete(ctx, key); err == nil && !present {
				err = fmt.Errorf("%s was there to delete, and should not be", key)
			}
			delete(model, key)
		default:
			if got, err = s.Get(ctx, key); err == nil && (!present || !bytes.Equal(got, want)) {
				err = fmt.Errorf("%s does not have the value that was last set", key)
			}
		}
		if t.calls.Add(1); errors.Is(err, cache.ErrNotFound) {
			if err = nil; present {
				t.lost.Add(1)
				delete(model, key)
			}
		}
	}
	return err
}

// fill returns a value of up to about so many bytes, which follows from its first eight.
func fill(seed uint64, most int) []byte {
	value := binary.BigEndian.AppendUint64(nil, seed)
	for source := rand.NewPCG(seed, 0); len(value) < int(seed%uint64(most)); {
		value = binary.BigEndian.AppendUint64(value, source.Uint64())
	}
	return value
}

func isWhole(value []byte) bool {
	return len(value) >= 8 && bytes.Equal(value, fill(binary.BigEndian.Uint64(value), maxLarge))
}
