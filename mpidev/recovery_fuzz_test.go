package mpidev_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

// FuzzRecovery plays one of two ranks with a bare queue pair. Whatever it sends, the other ends its agreement and its receive
// once the peer has left.
func FuzzRecovery(f *testing.F) {
	const revoke, heeded, agree, steps = 18, 19, 20, 9
	for _, leads := range []bool{false, true} {
		for _, context := range []uint64{0, 1, 1 << 60, 1 << 61} { // the world, none, the mailbox and a shadow
			f.Add(leads, slices.Concat(record(revoke, words(context)), record(heeded, words(context, 0)), record(heeded, words(context, 1))))
		}
		for step := range uint64(steps) {
			f.Add(leads, record(agree, words(0, 0, step, 1, 1)))
			f.Add(leads, record(agree, words(0, 1, step, 1, 1)))
			for next := range uint64(steps) {
				f.Add(leads, slices.Concat(record(agree, append(words(0, 0, step, 1, 1), 0xff)), record(agree, words(0, 0, next, 1, 1))))
			}
		}
	}
	f.Fuzz(func(t *testing.T, leads bool, bundle []byte) {
		self := 1
		if leads {
			self = 0
		}
		besideBareNIC(t, self, func(h *sim.Host, device *mpidev.Device, nic, other verbs.Device) {
			require.ErrorIs(t, device.Mailbox().Revoke(), mpidev.ErrInvalid)
			peer, err := greet(t, other, nic, greetingOf(1-self))
			require.NoError(t, err)
			h.Go(func() {
				require.NoError(t, peer.PostSend(verbs.SendWR{Buf: bundle}))
				h.Sleep(10 * time.Millisecond)
				require.NoError(t, peer.Close())
			})
			request := device.World().Irecv(nil, mpidev.ByteType, 1-self, 0)
			a, err := device.World().Agree(1, 1)
			require.NoError(t, err)
			require.Subset(t, []int{0, 1}, a.Missing)
			_, _ = request.Wait()
			h.Sleep(time.Second)
			_ = device.Close()
		})
	})
}
