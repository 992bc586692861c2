package softnic_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

func newNode(t *testing.T) *nictest.Node { return nictest.Loopback(t, nictest.Socket(t)) }

func newPair(t *testing.T) (a, b *nictest.End) { return nictest.Pair(newNode(t), newNode(t)) }

// startWaiter returns once a new goroutine is waiting in the engine for nothing. The channel gets the wait's end.
func startWaiter(ctx context.Context, n *nictest.Node) <-chan error {
	inside, result := make(chan struct{}), make(chan error, 1)
	go n.Inside(func(e verbs.Engine) {
		close(inside)
		result <- verbs.Await(ctx, n.Device, e, new(verbs.Cond), func() bool { return false })
	})
	<-inside
	n.Enter().Leave()
	return result
}

// A lost wake-up hangs this test: each goroutine has one message under way, which nobody else waits for.
func TestManyGoroutinesPostAndWait(t *testing.T) {
	const pairs, rounds = 16, 100
	near, far := newNode(t), newNode(t)
	var group sync.WaitGroup
	for range pairs {
		a, b := nictest.Pair(near, far)
		group.Go(func() {
			for round := range byte(rounds) {
				echo := []byte{0xff}
				a.PostRecv(0, echo)
				assert.Equal(t, verbs.Success, a.Do(verbs.SendWR{Buf: []byte{round}}))
				a.Expect(a.RecvCQ, verbs.Success)
				assert.Equal(t, round, echo[0])
			}
		})
		group.Go(func() {
			for range rounds {
				buf := make([]byte, 1)
				b.PostRecv(0, buf)
				b.Expect(b.RecvCQ, verbs.Success)
				b.Post(verbs.SendWR{Buf: buf, Flags: verbs.Unsignalled})
			}
		})
	}
	group.Wait()
}

func TestGoroutinesShareACompletionQueue(t *testing.T) {
	const goroutines, each = 8, 100
	a, _ := newPair(t)
	var seen [goroutines * each]int
	var group sync.WaitGroup
	for g := range uint64(goroutines) {
		group.Go(func() {
			for i := range uint64(each) {
				a.Post(verbs.SendWR{ID: g*each + i, Opcode: verbs.Write})
				var c [1]verbs.Completion
				if g%2 == 0 {
					c[0] = a.Next(a.SendCQ)
				} else {
					for a.SendCQ.Poll(c[:]) == 0 {
						runtime.Gosched()
					}
				}
				seen[c[0].ID]++
			}
		})
	}
	group.Wait()
	for id, n := range seen {
		require.Equal(t, 1, n, "request %d", id)
	}
}

func TestIdleTargetServesWritesAndReads(t *testing.T) {
	a, b := newPair(t)
	want, got := nictest.Bytes(1, 1<<20), make([]byte, 1<<20)
	key := b.Register(make([]byte, len(want)), verbs.RemoteRead|verbs.RemoteWrite)
	assert.Equal(t, verbs.Success, a.Do(verbs.SendWR{Opcode: verbs.Write, RKey: key, Buf: want}))
	assert.Equal(t, verbs.Success, a.Do(verbs.SendWR{Opcode: verbs.Read, RKey: key, Buf: got}))
	assert.Equal(t, want, got)
}

func TestHandlersTimersAndJobsRunWithNoCaller(t *testing.T) {
	node, steps := newNode(t), make(chan string, 8)
	cq, err := node.CreateCQ(verbs.CQConfig{Handler: func(e verbs.Engine, _ *verbs.Completion) {
		steps <- "handler"
		e.Go(func() { steps <- "goroutine" })
	}})
	require.NoError(t, err)
	a := node.NewEnd(verbs.QPConfig{SendCQ: cq})
	a.Connect(newNode(t).NewEnd(verbs.QPConfig{}))

	a.Inside(func(e verbs.Engine) {
		stopped := e.NewTimer(verbs.JobFunc(func() { steps <- "stopped timer" }))
		stopped.Reset(0)
		stopped.Stop()
		timer := e.NewTimer(verbs.JobFunc(func() {
			steps <- "timer"
			assert.NoError(t, e.PostSend(a.QP, &verbs.SendWR{Opcode: verbs.Write}))
		}))
		timer.Reset(time.Hour)
		var job verbs.JobFunc
		slices := 100
		job = func() {
			if slices--; slices > 0 {
				e.Defer(job)
				return
			}
			steps <- "job"
			timer.Reset(3 * time.Millisecond)
		}
		e.Defer(job)
	})
	for _, want := range []string{"job", "timer", "handler", "goroutine"} {
		assert.Equal(t, want, <-steps)
	}
}

func TestBackgroundTakesOverOnTime(t *testing.T) {
	nictest.Simulate(t, sim.Config{}, func(net *nictest.Network) {
		a, b := net.Pair(roce.Config{})
		served := func(leave func(verbs.Engine)) time.Duration {
			b.Ping()
			b.Inside(leave)
			start := net.Now()
			a.Ping()
			return net.Now() - start
		}
		assert.Less(t, served(func(verbs.Engine) {}), 3*time.Millisecond)
		assert.Less(t, served(verbs.Engine.Handoff), 100*time.Microsecond)

		var late time.Duration = -1
		b.Inside(func(e verbs.Engine) {
			due := e.Now() + 200*time.Microsecond
			e.NewTimer(verbs.JobFunc(func() { late = net.Now() - due })).Reset(200 * time.Microsecond)
		})
		net.Sleep(time.Second)
		assert.Zero(t, late)
	})
}

func TestPollingInsideSendsWhileAnotherDrives(t *testing.T) {
	nictest.Simulate(t, sim.Config{}, func(net *nictest.Network) {
		a, b := net.Pair(roce.Config{})
		a.PostRecv(0, nil)
		net.Together(func() { a.Expect(a.RecvCQ, verbs.Success) }, func() {
			net.Sleep(time.Millisecond)
			a.Inside(func(e verbs.Engine) {
				require.NoError(t, e.PostSend(a.QP, &verbs.SendWR{Opcode: verbs.Write}))
				before := net.Stats().Sent
				e.Poll()
				assert.Greater(t, net.Stats().Sent, before)
			})
			b.Post(verbs.SendWR{})
		})
	})
}

func TestCancellationEndsOnlyItsOwnWait(t *testing.T) {
	a, b := newPair(t)
	var cancels [3]context.CancelCauseFunc
	var results [3]<-chan error
	for i := range results {
		var ctx context.Context
		ctx, cancels[i] = context.WithCancelCause(t.Context())
		results[i] = startWaiter(ctx, a.Node)
	}
	// A parked waiter, the driver, and its successor.
	for _, i := range []int{1, 0, 2} {
		cause := errors.New("enough")
		cancels[i](cause)
		assert.Same(t, cause, <-results[i])
		a.Transfer(b, 8)
	}
}

func TestCancelledConnectFlushesTheQueuePair(t *testing.T) {
	a, silent := newNode(t).NewEnd(verbs.QPConfig{}), nictest.Socket(t)
	defer silent.Close()
	a.Post(verbs.SendWR{})
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	_, err := a.QP.Connect(ctx, silent.Addr(), verbs.ConnParams{})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	a.Expect(a.SendCQ, verbs.Flushed)
	_, err = a.SendCQ.Wait(ctx, make([]verbs.Completion, 1))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestV7CloseWakesWaitersAndLeavesNothing(t *testing.T) {
	descriptors := func() int {
		open, err := os.ReadDir("/dev/fd")
		require.NoError(t, err)
		return len(open)
	}
	newNode(t) // the runtime opens descriptors of its own on first use
	goroutines, open := runtime.NumGoroutine(), descriptors()

	a, b := newPair(t)
	waiters := []<-chan error{startWaiter(t.Context(), a.Node), startWaiter(t.Context(), a.Node), startWaiter(t.Context(), b.Node)}
	a.PostRecv(0, nil)
	var group sync.WaitGroup
	group.Go(func() { a.Expect(a.RecvCQ, verbs.Flushed) })
	require.NoError(t, a.QP.Close())
	group.Wait()
	require.NoError(t, errors.Join(a.Close(), b.Close()))

	for _, result := range waiters {
		assert.ErrorIs(t, <-result, verbs.ErrClosed)
	}
	assert.Equal(t, open, descriptors())
	// A goroutine that has done its work may take a moment to exit.
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > goroutines; time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "a goroutine is left")
	}
}
