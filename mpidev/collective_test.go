package mpidev_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

func callOf(t *testing.T, dst []byte, add func(*offload.Builder)) *mpidev.Call {
	var b offload.Builder
	add(&b)
	list, err := b.Build()
	require.NoError(t, err)
	return &mpidev.Call{List: list, Args: offload.Args{Dst: dst}}
}

func TestOptionalWaitIsRefusedLikeAnyOther(t *testing.T) {
	overTCP(t, func(r, other *tcpRank) {
		defer other.nic.Close()
		for _, add := range []func(*offload.Builder){
			func(b *offload.Builder) { b.Any(b.Wait(0, 1), b.All()) },
			func(b *offload.Builder) { b.Any(b.Wait(0, 1), b.Send(1, 0, offload.Ref{})) },
			func(b *offload.Builder) {
				sent := b.Send(1, 0, offload.Ref{})
				b.Any(b.Wait(0, 1, sent), sent)
			},
		} {
			require.ErrorIs(t, r.World().Lane().Collective(callOf(t, nil, add)), mpidev.ErrInvalid)
		}
	})
}

// The news of the first failure cannot be sent, which ends the second call before its turn.
func TestCloseEndsCollectivesWhosePeerCannotBeDialled(t *testing.T) {
	overTCP(t, func(r, other *tcpRank) {
		defer other.nic.Close()
		call := callOf(t, nil, func(b *offload.Builder) { b.Recv(1, 0, offload.Ref{}) })
		requests := []mpidev.Request{r.World().Lane().StartCollective(call), r.World().Lane().StartCollective(call)}
		require.NoError(t, r.nic.Close())
		_ = r.Close()
		for _, request := range requests {
			_, err := request.Wait()
			require.Error(t, err)
		}
	})
}

// Rank 0 serves rank 2, whose parent comes late and has no HasLeft to ask.
func TestParentLearnsThatARankServedByMulticastHasLeft(t *testing.T) {
	const late = 10 * time.Millisecond
	data := offload.Ref{Slot: offload.Dst, Len: 4}
	lists := [...]func(*offload.Builder){
		func(b *offload.Builder) { b.Multicast(offload.Shared, data) },
		func(b *offload.Builder) { b.Send(2, offload.Shared, data) },
		func(b *offload.Builder) { b.Recv(1, offload.Shared, data) },
	}
	network := sim.New(sim.Config{})
	var addrs [len(lists)]netip.AddrPort
	for self, add := range lists {
		h := network.NewHost()
		h.Go(func() {
			nic, err := softnic.Open(roce.New(h.Listen(), roce.Config{Key: []byte("secret")}), h)
			require.NoError(t, err)
			defer nic.Close()
			addrs[self] = nic.Addr()
			device, err := mpidev.Open(nic, mpidev.Config{
				Self: self, Size: len(lists), Resolve: func(peer int) (netip.AddrPort, error) { return addrs[peer], nil },
			})
			require.NoError(t, err)
			require.NoError(t, device.JoinGroup(netip.MustParseAddrPort("239.192.0.1:20000"), 1))

			h.Sleep([]time.Duration{late / 2, late, late / 4}[self])
			buf := []byte([]string{"data", "data", "none"}[self])
			require.NoError(t, device.World().Lane().Collective(callOf(t, buf, add)))
			require.Equal(t, "data", string(buf))
			require.NoError(t, device.Close())
			require.Less(t, h.Now(), []time.Duration{late, 2 * late, late}[self])
		})
	}
	require.NoError(t, network.Run())
}

// A watchedNIC shows the protection domain of the device that is opened on it.
type watchedNIC struct {
	verbs.Device
	pd verbs.PD
}

func (n *watchedNIC) AllocPD() (_ verbs.PD, err error) {
	n.pd, err = n.Device.AllocPD()
	return n.pd, err
}

func TestCloseGivesBackWhatMulticastTookOfTheNIC(t *testing.T) {
	network := sim.New(sim.Config{})
	h := network.NewHost()
	h.Go(func() {
		nic, err := softnic.Open(roce.New(h.Listen(), roce.Config{Key: []byte("secret")}), h)
		require.NoError(t, err)
		defer nic.Close()
		watched := &watchedNIC{Device: nic}
		device, err := mpidev.Open(watched, mpidev.Config{})
		require.NoError(t, err)
		for _, group := range []string{"239.192.0.1:20000", "239.192.0.2:20000"} {
			require.NoError(t, device.JoinGroup(netip.MustParseAddrPort(group), 1))
		}
		require.NoError(t, device.Close())

		// A domain closes only when nothing in it is left.
		_, err = watched.pd.RegisterMR(make([]byte, 1), 0)
		require.ErrorIs(t, err, verbs.ErrClosed)
	})
	require.NoError(t, network.Run())
}
