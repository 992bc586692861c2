package mpidev_test

import (
	"net/netip"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/shm"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/tcp"
)

func openOnSockets(t *testing.T, wire guestWire) *embedded {
	anyPort := netip.MustParseAddrPort("127.0.0.1:0")
	nic, err := softnic.Open(wire(func() udp.Link {
		link, err := udp.Listen(anyPort)
		require.NoError(t, err)
		return link
	}, func() tcp.Link {
		link, err := tcp.Listen(anyPort)
		require.NoError(t, err)
		return link
	}), host.System{Crowded: true})
	require.NoError(t, err)
	d, err := mpidev.Open(nic, mpidev.Config{Events: true})
	require.NoError(t, err)
	return &embedded{Device: d, t: t, nic: nic}
}

// Shared memory is used where the system has it. There a connection that is destroyed looks like a death.
func TestGuestOnTheSameHostLeavesInAllClassesAtOnce(t *testing.T) {
	wire := func(link func() udp.Link, stream func() tcp.Link) softnic.Transport {
		return shm.Wrap(overRoCE(link, stream), shm.Config{Key: guestKey})
	}
	a, b := openOnSockets(t, wire), openOnSockets(t, wire)
	defer a.nic.Close()
	defer b.nic.Close()
	there, back := a.meet(b)
	var requests []mpidev.Request
	for i, priority := range priorities {
		ours, err := a.NewContext(mpidev.ContextConfig{ID: uint64(i + 1), Members: []int32{0, int32(there)}, Priority: priority})
		require.NoError(t, err)
		theirs, err := b.NewContext(mpidev.ContextConfig{ID: uint64(i + 1), Members: []int32{int32(back), 0}, Priority: priority})
		require.NoError(t, err)
		requests = append(requests,
			ours.Isend(letter(parcel, 0), mpidev.ByteType, 1, 0), theirs.Irecv(make([]byte, parcel), mpidev.ByteType, 0, 0))
	}
	require.NoError(t, a.Close())
	require.NoError(t, mpidev.WaitAll(len(requests), func(i int) mpidev.Request { return requests[i] }))
	require.ErrorIs(t, b.goes(back), mpidev.ErrLeft)
	require.NoError(t, b.Close())
}

func countDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Skip("cannot list descriptors:", err)
	}
	return len(entries)
}

func TestCloseLeavesNoGoroutineOrDescriptor(t *testing.T) {
	eachGuestWire(t, func(t *testing.T, wire guestWire) {
		time.Sleep(time.Microsecond) // the first timer makes the runtime open descriptors of its own
		goroutines, descriptors := runtime.NumGoroutine(), countDescriptors(t)
		a, b, dead := openOnSockets(t, wire), openOnSockets(t, wire), openOnSockets(t, wire)
		there, back := a.meet(b)
		a.converse(b, there, back)
		toDead, _ := a.meet(dead)
		require.NoError(t, dead.nic.Close())
		_ = a.RemovePeer(expired(), toDead) // on TCP it may have gone already
		waiting := make(chan error)
		go func() { waiting <- outcome(b.Mailbox().Irecv(nil, mpidev.ByteType, mpidev.AnySource, 0)) }()
		for _, e := range [...]*embedded{a, b} {
			require.NoError(t, e.Close())
			require.NoError(t, e.nic.Close())
		}
		require.ErrorIs(t, <-waiting, mpidev.ErrClosed)

		require.LessOrEqual(t, countDescriptors(t), descriptors) // a finalizer may have closed an older one
		for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > goroutines; time.Sleep(time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "a goroutine is left")
		}
	})
}
