package mpidev_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpidev"
)

// leaveServing has every rank make a window, and the first two leave at once. The others call f.
func leaveServing(t *testing.T, working func() bool, f func(*rank)) {
	job{wire: overRoCE, size: 5, device: mpidev.Config{Working: working}}.run(t, func(r *rank) {
		_, err := r.normal.NewWindow(mpidev.WindowConfig{ID: 1})
		require.NoError(t, err)
		if r.Sleep(time.Millisecond); r.self >= 2 {
			f(r)
		}
	})
}

func TestWildcardsFailOnceTheJobStandsStill(t *testing.T) {
	leaveServing(t, func() bool { return false }, func(r *rank) {
		var err error
		if r.self == 3 {
			_, err = r.high.Probe(context.Background(), mpidev.AnySource, 0)
		} else {
			_, err = r.normal.Recv(nil, mpidev.ByteType, mpidev.AnySource, 0)
		}
		require.ErrorIs(t, err, mpidev.ErrLeft)
		require.Greater(t, r.now(), guestPatience)
	})
}

func TestWildcardsWaitForARankThatMayYetSend(t *testing.T) {
	for name, inCall := range map[string]bool{"outside any call": false, "beside a call": true} {
		t.Run(name, func(t *testing.T) {
			leaveServing(t, func() bool { return inCall }, func(r *rank) {
				sendLate := func() {
					r.Sleep(5 * guestPatience)
					for _, dest := range []int{2, 4, 3} {
						r.send(r.normal, dest, 0, 0)
					}
				}
				if r.self == 3 && inCall {
					r.Go(sendLate)
				} else if r.self == 3 {
					sendLate()
				}
				_, err := r.normal.Recv(nil, mpidev.ByteType, mpidev.AnySource, 0)
				require.NoError(t, err)
			})
		})
	}
}

func TestKeepWarmUsesAnIdleConnection(t *testing.T) {
	for _, warm := range []bool{false, true} {
		job{wire: overRoCE, device: mpidev.Config{KeepWarm: warm}}.run(t, func(r *rank) {
			r.pingPong(r.high, 1)
			r.Sleep(5 * time.Second)
			for range 3 {
				before := r.nic.Counters().PacketsSent
				r.Sleep(20 * time.Second)
				require.Equal(t, warm, r.nic.Counters().PacketsSent > before)
			}
			r.Sleep(time.Second) // or the other would count this one's leaving
		})
	}
}
