package rpc_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"math/big"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/rpc"
	"github.com/verbena-mpi/verbena/verbs"
)

var (
	background = context.Background()
	key        = []byte("secret")
	block      = rpc.NewMethod[struct{}, struct{}]("block")
)

func failure[T any](_ T, err error) error { return err }

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func add(_ context.Context, t Terms) (int, error) { return t.A + t.B, nil }

func connect(t testing.TB) (*rpc.Server, *rpc.Client) {
	server := must(rpc.Listen("127.0.0.1:0", key))
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	Add.Handle(server, add)
	client := must(rpc.Dial(background, server.Addr().String(), key))
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return server, client
}

func requireServes(t *testing.T, client *rpc.Client) {
	t.Helper()
	sum, err := Add.Call(background, client, Terms{2, 3})
	require.NoError(t, err)
	require.Equal(t, 5, sum)
}

// startBlocked returns the context of a handler that waits for that or for release, and the outcome of its call.
func startBlocked(ctx context.Context, server *rpc.Server, client *rpc.Client, release chan struct{}) (context.Context, chan error) {
	began, outcome := make(chan context.Context), make(chan error, 1)
	block.Handle(server, func(ctx context.Context, _ struct{}) (struct{}, error) {
		began <- ctx
		select {
		case <-ctx.Done():
		case <-release:
		}
		return struct{}{}, ctx.Err()
	})
	go func() { outcome <- failure(block.Call(ctx, client, struct{}{})) }()
	return <-began, outcome
}

func echo[T any](server *rpc.Server, client *rpc.Client, v T) (T, error) {
	method := rpc.NewMethod[T, T]("echo")
	method.Handle(server, func(_ context.Context, v T) (T, error) { return v, nil })
	if _, err := method.Call(background, client, v); err != nil { // so that the next finds gob's streams used
		return v, err
	}
	return method.Call(background, client, v)
}

func requireEcho[T any](t *testing.T, server *rpc.Server, client *rpc.Client, v T) {
	t.Helper()
	got, err := echo(server, client, v)
	require.NoError(t, err)
	require.Equal(t, v, got)
}

func TestValuesOfEveryKindTravel(t *testing.T) {
	type flat struct {
		a bool
		B [3]complex128
	}
	type tree struct {
		Name string
		Kids []tree
		Next *tree
	}
	type mixed struct {
		Flat  []flat
		Names [2]string
		Rows  [][]byte
		When  time.Time
		Where netip.Addr
		Map   map[string][]int
		Any   any
	}
	gob.Register(Terms{})
	s, c := connect(t)
	requireEcho(t, s, c, struct{}{})
	requireEcho(t, s, c, flat{true, [3]complex128{1, 2i}})
	requireEcho(t, s, c, "")
	requireEcho(t, s, c, "text")
	requireEcho(t, s, c, []byte(nil))
	requireEcho(t, s, c, noise(200<<10))
	requireEcho(t, s, c, make([]struct{}, 3))
	requireEcho(t, s, c, (*Terms)(nil))
	requireEcho(t, s, c, &Terms{1, 2})
	requireEcho(t, s, c, tree{"a", []tree{{Name: "b", Kids: []tree{{Name: "c"}}}}, &tree{Name: "d"}})
	requireEcho(t, s, c, mixed{})
	requireEcho(t, s, c, mixed{
		[]flat{{a: true}, {}}, [2]string{"a", "b"}, [][]byte{{1}, nil}, time.Unix(1, 2).UTC(), netip.IPv6Loopback(),
		map[string][]int{"a": {1}}, Terms{3, 4},
	})
}

func TestPointersToZeroTravelAndNoCallLeavesAFieldToTheNext(t *testing.T) {
	type options struct {
		Limit *int
		Name  string
		Flags map[string]struct{ On *bool }
	}
	s, c := connect(t)
	requireEcho(t, s, c, options{Limit: new(0)})
	method := rpc.NewMethod[*options, *options]("options")
	method.Handle(s, func(_ context.Context, o *options) (*options, error) { return o, nil })
	for _, want := range []*options{{new(1), "a", map[string]struct{ On *bool }{"b": {new(false)}, "c": {}}}, {Limit: new(0)}, {}, nil} {
		got, err := method.Call(background, c, want)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

// A struct gets the methods of a field that it embeds, which know nothing of its other fields.
func TestEmbeddedMarshalerHidesNoField(t *testing.T) {
	type stamped struct {
		time.Time
		Name string
	}
	type named struct {
		rpc.Bulk
		Name string
	}
	s, c := connect(t)
	requireEcho(t, s, c, stamped{time.Unix(1, 2).UTC(), "a"})
	assert.ErrorContains(t, failure(echo(s, c, &stamped{Name: "a"})), "Name would be lost", "behind a pointer it goes by gob")

	fill := rpc.NewMethod[named, int]("fill")
	fill.Handle(s, func(_ context.Context, n named) (int, error) { return n.WriteAt([]byte(n.Name), 0) })
	out := make([]byte, 3)
	require.NoError(t, failure(fill.Call(background, c, named{rpc.Writable(out), "abc"})))
	require.Equal(t, "abc", string(out))
}

func TestValuesThatCannotTravelAreErrors(t *testing.T) {
	s, c := connect(t)
	bulk := rpc.Readable(noise(1))
	for _, err := range []error{
		failure(echo(s, c, make(chan int))),
		failure(echo(s, c, struct{ hidden string }{"a"})),
		failure(echo(s, c, map[int]rpc.Bulk{1: bulk})),
		failure(echo(s, c, &bulk)),
		failure(echo(s, c, new(*int))),
		failure(echo(s, c, []*struct{ *time.Time }{{}})),       // its encoder panics
		failure(echo(s, c, map[int]struct{ *big.Int }{1: {}})), // its decoder does
		failure(echo(s, c, bulk)),                              // as a reply
		failure(echo(s, c, make([]byte, rpc.MaxMessage-3))),
	} {
		assert.ErrorIs(t, err, rpc.ErrEncoding)
	}
	huge := rpc.NewMethod[int, []byte]("huge")
	huge.Handle(s, func(_ context.Context, n int) ([]byte, error) { return make([]byte, n), nil })
	require.ErrorIs(t, failure(huge.Call(background, c, rpc.MaxMessage)), rpc.ErrEncoding)
	require.NoError(t, failure(huge.Call(background, c, rpc.MaxMessage-4)))
}

func TestFailuresOfHandlersAreErrorsAndLeaveTheServerWorking(t *testing.T) {
	s, c := connect(t)
	method := rpc.NewMethod[int, int]("fail")
	require.ErrorIs(t, failure(method.Call(background, c, 0)), rpc.ErrNoMethod)
	for _, test := range []struct {
		f    func() error
		kind error
		text string
	}{
		{func() error { return errors.New("no luck") }, rpc.ErrHandler, "rpc: fail: the handler failed: no luck"},
		{func() error { panic("no luck") }, rpc.ErrPanic, "no luck"},
		{func() error { runtime.Goexit(); return nil }, rpc.ErrPanic, "ended its goroutine"},
	} {
		method.Handle(s, func(context.Context, int) (int, error) { return 0, test.f() })
		err := failure(method.Call(background, c, 0))
		require.ErrorIs(t, err, test.kind)
		require.ErrorContains(t, err, test.text)
		requireServes(t, c)
	}
}

func TestTypesMustAgreeInStructure(t *testing.T) {
	s, c := connect(t)
	require.NoError(t, failure(rpc.NewMethod[struct{ A, B int }, int]("add").Call(background, c, Terms{})))
	rpc.NewMethod[*Terms, int]("gob").Handle(s, nil)
	for _, err := range []error{
		failure(rpc.NewMethod[struct{ B, A int }, int]("add").Call(background, c, struct{ B, A int }{})),
		failure(rpc.NewMethod[Terms, float64]("add").Call(background, c, Terms{})),
		failure(rpc.NewMethod[string, int]("add").Call(background, c, "twelve bytes")),
		failure(rpc.NewMethod[*struct{ A int }, int]("gob").Call(background, c, nil)),
	} {
		assert.ErrorIs(t, err, rpc.ErrMismatch)
		assert.ErrorContains(t, err, "the server func(")
	}
}

func TestCancellationAndDeadlineReachTheHandler(t *testing.T) {
	s, c := connect(t)
	ctx, cancel := context.WithTimeout(background, time.Hour)
	inner, outcome := startBlocked(ctx, s, c, nil)
	deadline, _ := inner.Deadline()
	require.WithinDuration(t, time.Now().Add(time.Hour), deadline, 10*time.Minute)
	requireServes(t, c) // while the other is blocked
	cancel()
	require.ErrorIs(t, <-outcome, context.Canceled)
	<-inner.Done()

	block.Handle(s, func(ctx context.Context, _ struct{}) (struct{}, error) {
		<-ctx.Done()
		return struct{}{}, ctx.Err()
	})
	for range 20 {
		ctx, cancel := context.WithTimeout(background, time.Millisecond)
		require.ErrorIs(t, failure(block.Call(ctx, c, struct{}{})), context.DeadlineExceeded)
		cancel()
	}
	requireServes(t, c)
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	_, c := connect(t)
	var callers sync.WaitGroup
	for a := range 400 {
		callers.Go(func() {
			for b := range 10 {
				sum, err := Add.Call(background, c, Terms{100 * a, b})
				assert.NoError(t, err)
				assert.Equal(t, 100*a+b, sum)
			}
		})
	}
	callers.Wait()
}

func TestBulkKeepsToItsBoundsRightsAndTime(t *testing.T) {
	s, c := connect(t)
	method, kept := rpc.NewMethod[[]rpc.Bulk, int]("probe"), make(chan rpc.Bulk, 1)
	method.Handle(s, func(_ context.Context, b []rpc.Bulk) (int, error) {
		buf := make([]byte, 8)
		assert.ErrorIs(t, failure(b[0].WriteAt(buf[:1], 0)), rpc.ErrBulk)
		assert.ErrorIs(t, failure(b[0].ReadAt(buf, -1)), rpc.ErrBulk)
		assert.ErrorIs(t, failure(b[0].ReadAt(buf, 1<<40)), io.EOF)
		assert.ErrorIs(t, failure(b[1].WriteAt(buf, 0)), rpc.ErrBulk)
		assert.ErrorIs(t, failure(b[2].ReadAt(buf, 0)), io.EOF)
		n, err := b[0].ReadAt(buf, 2)
		assert.ErrorIs(t, err, io.EOF)
		kept <- b[1]
		return b[1].WriteAt(buf[:n], 1)
	})
	out := []byte("....")
	require.NoError(t, failure(method.Call(background, c, []rpc.Bulk{rpc.Readable([]byte("abcd")), rpc.Writable(out), {}})))
	require.ErrorIs(t, failure((<-kept).WriteAt([]byte("x"), 0)), rpc.ErrBulk)
	require.Equal(t, ".cd.", string(out))
}

func TestCancelledCallTakesItsMemoryBack(t *testing.T) {
	s, c := connect(t)
	ctx, cancel := context.WithCancel(background)
	method, ended := rpc.NewMethod[rpc.Bulk, int]("scribble"), make(chan error)
	data, memory := noise(5<<20), make([]byte, 5<<20)
	method.Handle(s, func(_ context.Context, b rpc.Bulk) (_ int, err error) {
		for ; err == nil; cancel() {
			_, err = b.WriteAt(data, 0)
		}
		ended <- err
		return 0, err
	})
	require.ErrorIs(t, failure(method.Call(ctx, c, rpc.Writable(memory))), context.Canceled)
	clear(memory)
	require.ErrorIs(t, <-ended, rpc.ErrBulk)
	require.Equal(t, len(memory), bytes.Count(memory, []byte{0}))
}

func TestDialNeedsAServerWithTheKey(t *testing.T) {
	s, _ := connect(t)
	require.ErrorContains(t, failure(rpc.Listen("127.0.0.1:0", nil)), "key")
	require.Error(t, failure(rpc.Listen(s.Addr().String(), key)))
	require.ErrorContains(t, failure(rpc.Dial(background, s.Addr().String(), nil)), "key")
	err := failure(rpc.Dial(background, s.Addr().String(), []byte("another")))
	require.ErrorIs(t, err, rpc.ErrUnavailable)
	require.ErrorIs(t, err, verbs.ErrRejected)

	silent := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer silent.Close()
	ctx, cancel := context.WithTimeout(background, 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, failure(rpc.Dial(ctx, silent.LocalAddr().String(), key)), context.DeadlineExceeded)
}

func TestShutdownLetsCallsFinish(t *testing.T) {
	s, c := connect(t)
	release, shut := make(chan struct{}), make(chan error)
	_, outcome := startBlocked(background, s, c, release)
	go func() { shut <- s.Shutdown(background) }()
	var err error
	for err == nil {
		_, err = Add.Call(background, c, Terms{})
	}
	require.ErrorIs(t, err, rpc.ErrUnavailable)
	close(release)
	require.NoError(t, <-outcome)
	require.NoError(t, <-shut)
}

func TestCloseEndsCallsAndLeavesNothing(t *testing.T) {
	descriptors := func() int {
		entries, _ := os.ReadDir("/dev/fd")
		return len(entries)
	}
	time.Sleep(time.Microsecond) // the first timer makes the runtime open descriptors of its own
	goroutines, before := runtime.NumGoroutine(), descriptors()
	s, c := connect(t)
	inner, outcome := startBlocked(background, s, c, nil)
	require.NoError(t, c.Close())
	require.ErrorIs(t, <-outcome, rpc.ErrClosed)
	require.ErrorIs(t, failure(Add.Call(background, c, Terms{})), rpc.ErrClosed)
	<-inner.Done()

	c = must(rpc.Dial(background, s.Addr().String(), key))
	inner, outcome = startBlocked(background, s, c, nil)
	require.NoError(t, s.Close())
	require.Error(t, inner.Err())
	require.ErrorIs(t, <-outcome, rpc.ErrUnavailable)
	require.NoError(t, c.Close())

	require.LessOrEqual(t, descriptors(), before)
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > goroutines; time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "a goroutine is left")
	}
}
