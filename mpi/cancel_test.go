package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func requireNoMessage(t *testing.T, c *mpi.Comm) {
	t.Helper()
	_, found, err := c.Iprobe(mpi.AnySource, mpi.AnyTag)
	require.NoError(t, err)
	require.False(t, found)
}

func TestCancelledSendNeedsNoCallFromItsReceiver(t *testing.T) {
	bothProtocols(t, func(t *testing.T, n int) {
		// The first has arrived, and the second is held for want of credit.
		simulate(t, 2, byRank(func(world *mpi.Comm, h *sim.Host) {
			requests := []mpi.Request{mpi.Issend(world, payload(0, n), 1, 0), mpi.Isend(world, payload(1, n), 1, 0)}
			h.Sleep(promptly)
			for _, r := range slices.Backward(requests) {
				require.NoError(t, errors.Join(r.Cancel(), r.Cancel()))
				require.ErrorIs(t, wait(r), mpi.ErrCancelled)
				require.ErrorIs(t, r.Cancel(), mpi.ErrInvalid)
			}
			require.Less(t, h.Now(), 2*promptly)
			require.NoError(t, mpi.Send(world, payload(2, n), 1, 0))
		}, func(world *mpi.Comm, h *sim.Host) {
			h.Sleep(time.Second)
			expect(t, world, payload(2, n), 0, 0)
			requireNoMessage(t, world)
		}), mpi.WithUnexpectedLimit(1, 0))
	})
}

// The second round's messages arrive when their receiver has had a retraction.
func TestCancelTakesBackItsOwnAmongMessagesWithOneTag(t *testing.T) {
	simulate(t, 1, func(world *mpi.Comm, h *sim.Host) {
		for range 2 {
			var sends []mpi.Request
			for i := range 4 {
				sends = append(sends, mpi.Issend(world, payload(i, 8), 0, 0))
			}
			h.Sleep(promptly)
			require.NoError(t, sends[2].Cancel())
			require.ErrorIs(t, wait(sends[2]), mpi.ErrCancelled)

			matched, err := world.Mprobe(0, 0)
			require.NoError(t, errors.Join(err, sends[0].Cancel()))
			h.Sleep(promptly)
			_, err = mpi.Mrecv(matched, make([]byte, 8))
			require.NoError(t, err)
			expect(t, world, payload(1, 8), 0, 0)
			expect(t, world, payload(3, 8), 0, 0)
			require.NoError(t, mpi.WaitAll(sends[0], sends[1], sends[3]))
			requireNoMessage(t, world)
		}
	})
}

func TestCancelStopsOnlyWhatHasNotMatched(t *testing.T) {
	bothProtocols(t, func(t *testing.T, n int) {
		simulate(t, 1, func(world *mpi.Comm, h *sim.Host) {
			buf := make([]byte, n)
			for _, r := range []mpi.Request{mpi.Irecv(world, buf, 0, 0), mpi.Irecv(world, buf, mpi.AnySource, mpi.AnyTag)} {
				require.NoError(t, r.Cancel())
				require.ErrorIs(t, wait(r), mpi.ErrCancelled)
			}
			sent := mpi.Issend(world, payload(0, n), 0, 0)
			h.Sleep(promptly)
			received := mpi.Irecv(world, buf, 0, 0)
			require.NoError(t, errors.Join(sent.Cancel(), received.Cancel(), mpi.WaitAll(sent, received), mpi.Request{}.Cancel()))
			requireSame(t, payload(0, n), buf)

			both := mpi.Isendrecv(world, buf, 0, 1, payload(0, rendezvous), 0, 2)
			require.NoError(t, both.Cancel())
			require.ErrorIs(t, wait(both), mpi.ErrCancelled)
			requireNoMessage(t, world)
		})
	})
}

func TestCollectiveRefusesCancel(t *testing.T) {
	simulate(t, 2, func(world *mpi.Comm, h *sim.Host) {
		h.Sleep(time.Duration(world.Rank()) * promptly)
		r := world.Ibarrier()
		if world.Rank() == 0 {
			require.ErrorIs(t, r.Cancel(), mpi.ErrInvalid)
		}
		require.NoError(t, wait(r))
	})
}

func TestFreedOperationGoesOn(t *testing.T) {
	bothProtocols(t, func(t *testing.T, n int) {
		simulate(t, 2, func(world *mpi.Comm, _ *sim.Host) {
			other := 1 - world.Rank()
			sent := mpi.Issend(world, payload(0, n), other, 0)
			require.NoError(t, errors.Join(sent.Free(), world.Ibarrier().Free(), mpi.Request{}.Free()))
			require.ErrorIs(t, wait(sent), mpi.ErrInvalid)
			require.ErrorIs(t, sent.Free(), mpi.ErrInvalid)
			require.ErrorIs(t, mpi.Isend(world, payload(0, n), 2, 0).Free(), mpi.ErrInvalid)
			expect(t, world, payload(0, n), other, 0)
			requireUsable(t, world)
		})
	})
}

// Contexts end on goroutines of their own, which the simulator cannot run.
func TestContextEndsEachBlockingCall(t *testing.T) {
	one := []int{0}
	calls := []func(*mpi.Comm) error{
		func(c *mpi.Comm) error { return recv(c, one, 1, 5) },
		func(c *mpi.Comm) error { return mpi.Send(c, payload(0, rendezvous), 1, 5) },
		func(c *mpi.Comm) error { return mpi.Ssend(c, one, 1, 5) },
		func(c *mpi.Comm) error { return errOf(mpi.Sendrecv(c, one, 1, 5, one, mpi.ProcNull, 5)) },
		func(c *mpi.Comm) error { return errOf(c.Probe(1, 5)) },
		func(c *mpi.Comm) error { return errOf(c.Mprobe(mpi.AnySource, 5)) },
	}
	cause := fmt.Errorf("the cause, which has nothing to do with %w", mpi.ErrClosed)
	loopback(t, 2, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			err := recv(world, one[:0], 0, 0)
			_, found, probeErr := world.Iprobe(0, mpi.AnyTag)
			assert.False(t, found, "a call that gave up left a message")
			return errors.Join(err, probeErr, world.Barrier())
		}
		for i, call := range calls {
			ctx, cancel := context.WithTimeoutCause(t.Context(), 2*time.Millisecond, cause)
			for range 2 { // the second finds it over
				err := call(world.WithContext(ctx))
				assert.ErrorIs(t, err, mpi.ErrCancelled, "call %d", i)
				assert.ErrorIs(t, err, cause, "call %d", i)
			}
			cancel()
		}
		return errors.Join(mpi.Send(world.WithContext(t.Context()), one[:0], 1, 0), world.Barrier())
	})
}

func TestCollectiveThatGivesUpFailsTheOthers(t *testing.T) {
	loopback(t, 2, func(world *mpi.Comm) error {
		buf := []int{0}
		if world.Rank() == 0 {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Millisecond)
			defer cancel()
			err := mpi.Bcast(world.WithContext(ctx), make([]byte, rendezvous), 0)
			assert.ErrorIs(t, err, mpi.ErrCancelled)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.NoError(t, mpi.Send(world, buf, 1, 0))
		} else {
			assert.NoError(t, recv(world, buf, 0, 0))
			assert.Error(t, mpi.Bcast(world, make([]byte, rendezvous), 0))
		}
		return world.WithContext(t.Context()).Barrier()
	})
}

// An interruption is a context that ends when a call first waits for it, by which time that has started its operation.
type interruption struct {
	context.Context
	cancel func()
}

func (i interruption) Done() <-chan struct{} {
	i.cancel()
	return i.Context.Done()
}

func TestM10BufferRestsOnceAnInterruptedReceiveReturns(t *testing.T) {
	const n = 8 * mib
	loopback(t, 2, func(world *mpi.Comm) (err error) {
		for round := range 4 {
			matched := round < 2
			if world.Rank() == 1 {
				if !matched {
					err = errors.Join(err, world.Barrier())
				}
				err = errors.Join(err, mpi.Send(world, payload(round, n), 0, 0), world.Barrier())
				continue
			}
			buf := make([]byte, n+1)
			view := either(round%2 == 1, mpi.Contiguous(buf[:n]), mpi.Indexed(buf, mpi.Blocks{Counts: []int{1, n - 1}, Offsets: []int{n, 0}}))
			if matched {
				err = errors.Join(err, errOf(world.Probe(1, 0)))
			}
			ctx, cancel := context.WithCancel(t.Context())
			_, outcome := view.Recv(world.WithContext(interruption{ctx, cancel}), 1, 0)
			assert.Error(t, ctx.Err())
			assert.ErrorIs(t, outcome, either(matched, mpi.ErrCancelled, nil))

			// It has all of the message or none, and what the program writes now stays.
			got := make([]byte, n)
			err = errors.Join(err, errOf(view.Pack(got)))
			clear(buf)
			if !matched {
				assert.Zero(t, slices.Max(got))
				err = errors.Join(err, world.Barrier(), recv(world, got, 1, 0))
			}
			err = errors.Join(err, world.Barrier())
			assert.True(t, slices.Equal(payload(round, n), got))
			assert.Zero(t, slices.Max(buf))
		}
		return err
	})
}
