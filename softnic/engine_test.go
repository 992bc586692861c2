package softnic_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func newPair(t *testing.T) (a, b *verbstest.End) {
	return verbstest.Pair(nictest.Loopback(t), nictest.Loopback(t))
}

// startWaiter returns once a new goroutine is waiting in the engine for nothing. The channel gets the wait's end.
func startWaiter(ctx context.Context, n *verbstest.Node) <-chan error {
	inside, result := make(chan struct{}), make(chan error, 1)
	go n.Inside(func(e verbs.Engine) {
		close(inside)
		result <- verbs.Await(ctx, n.Device, e, new(verbs.Cond), func() bool { return false })
	})
	<-inside
	n.Enter().Leave()
	return result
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

func TestIdleWaiterIsServedSoonAfterOthersHaveTakenOverAndLeft(t *testing.T) {
	nictest.Simulate(t, sim.Config{}, func(net *nictest.Network) {
		a, b := net.Pair(roce.Config{})
		a.PostRecv(0, nil)
		var sent time.Duration
		net.Together(func() {
			a.Expect(a.RecvCQ, verbs.Success)
			assert.Less(t, net.Now()-sent, 300*time.Microsecond)
		}, func() {
			net.Sleep(time.Millisecond)
			for range 100 {
				a.Ping()
			}
			sent = net.Now()
			b.Post(verbs.SendWR{})
		})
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
				before := net.Counters().Sent
				e.Poll()
				assert.Greater(t, net.Counters().Sent, before)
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

func TestV7CloseLeavesNoGoroutineOrDescriptor(t *testing.T) {
	descriptors := func() int {
		open, err := os.ReadDir("/dev/fd")
		require.NoError(t, err)
		return len(open)
	}
	nictest.Loopback(t) // the runtime opens descriptors of its own on first use
	goroutines, open := runtime.NumGoroutine(), descriptors()

	a, b := newPair(t)
	waiters := []<-chan error{startWaiter(t.Context(), a.Node), startWaiter(t.Context(), a.Node), startWaiter(t.Context(), b.Node)}
	a.PostRecv(0, nil)
	require.NoError(t, errors.Join(a.QP.Close(), a.Close(), b.Close()))

	for _, result := range waiters {
		assert.ErrorIs(t, <-result, verbs.ErrClosed)
	}
	assert.Equal(t, open, descriptors())
	// A goroutine that has done its work may take a moment to exit.
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > goroutines; time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "a goroutine is left")
	}
}
