package mpidev_test

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

// inJobs runs f at the ranks of a job on every wire, without faults and then with them.
func inJobs(t *testing.T, j job, f func(*rank)) {
	eachGuestWire(t, func(t *testing.T, wire guestWire) {
		eachSeed(t, testenv.Seeds(3, 40), func(t *testing.T, network sim.Config) {
			j.wire, j.network = wire, network
			j.run(t, f)
		})
	})
}

func requireGone(t *testing.T, err error, rank int) {
	t.Helper()
	var gone *mpidev.PeerError
	require.ErrorAs(t, err, &gone)
	require.Equal(t, rank, gone.Rank)
}

func TestContextNeedsAKnownPriority(t *testing.T) {
	job{wire: overRoCE}.run(t, func(r *rank) {
		_, err := r.NewContext(mpidev.ContextConfig{ID: 9, Priority: verbs.High + 1})
		require.ErrorIs(t, err, mpidev.ErrInvalid)
		require.Equal(t, verbs.Low, r.low.Priority())
	})
}

func TestSmallMessagesPassTheBulkOfALowerClass(t *testing.T) {
	// The worst round trip in one class, while another sends.
	worst := func(small, bulk int) (worst time.Duration) {
		job{wire: overRoCE}.run(t, func(r *rank) {
			small, bulk := r.contexts()[small], r.contexts()[bulk]
			r.pingPong(small, 8)
			r.pingPong(bulk, 8)
			var request mpidev.Request
			if r.self == 0 {
				request = r.isend(bulk, 1, 4<<20, 1)
			} else {
				request = bulk.Irecv(make([]byte, 4<<20), mpidev.ByteType, 0, 1)
			}
			for range 5 {
				worst = max(worst, r.pingPong(small, 8))
			}
			require.NoError(t, outcome(request))
		})
		return worst
	}
	alike := worst(1, 1)
	require.Less(t, 3*worst(2, 1), alike)
	require.Less(t, 3*worst(1, 0), alike)
}

func TestClassesKeepTheirOrderAndCreditApart(t *testing.T) {
	const messages = 20
	inJobs(t, job{device: mpidev.Config{Unexpected: mpidev.Credit{Messages: 4}}}, func(r *rank) {
		var requests []mpidev.Request
		for _, c := range r.contexts() {
			for tag := range messages {
				requests = append(requests, r.isend(c, 1-r.self, note, tag))
			}
		}
		for _, c := range []*mpidev.Context{r.high, r.low, r.normal} {
			for tag := range messages {
				r.recv(c, 1-r.self, note, tag)
			}
		}
		require.NoError(r.t, mpidev.WaitAll(len(requests), func(i int) mpidev.Request { return requests[i] }))
	})
}

func TestCloseDeliversEveryClass(t *testing.T) {
	inJobs(t, job{}, func(r *rank) {
		if r.self == 0 {
			r.send(r.high, 1, note, 0)
			large := r.isend(r.low, 1, parcel, 1)
			require.NoError(r.t, r.Close())
			require.NoError(r.t, outcome(large))
			return
		}
		// While the sender lingers for one class, it says that nothing will come in another.
		_, err := r.normal.Recv(nil, mpidev.ByteType, 0, 0)
		require.ErrorIs(r.t, err, mpidev.ErrLeft)
		r.recv(r.low, 0, parcel, 1)
		r.recv(r.high, 0, note, 0)
		_, err = r.high.Recv(nil, mpidev.ByteType, 0, 0)
		require.ErrorIs(r.t, err, mpidev.ErrLeft)
	})
}

func TestSendEndsWellThoughItsReceiverClosesAtOnce(t *testing.T) {
	inJobs(t, job{}, func(r *rank) {
		if r.self == 0 {
			r.send(r.high, 1, parcel, 0)
		} else {
			r.recv(r.high, 0, parcel, 0)
		}
	})
}

func TestDeathIsSeenInEveryClass(t *testing.T) {
	inJobs(t, job{}, func(r *rank) {
		r.Survive()
		if r.pingPong(r.high, note); r.self == 1 {
			r.Sleep(time.Second)
			r.die()
			return
		}
		requests := []mpidev.Request{
			r.isend(r.high, 1, parcel, 0), r.low.Irecv(nil, mpidev.ByteType, 1, 0), r.normal.Irecv(nil, mpidev.ByteType, 1, 0),
			r.high.Irecv(nil, mpidev.ByteType, mpidev.AnySource, 0),
		}
		require.Contains(r.t, r.Activity(9).Pending, "a send of 102400 bytes to rank 1 with tag 0 on communicator 0x3")
		for _, request := range append(requests, r.isend(r.low, 1, parcel, 0)) {
			err := outcome(request)
			requireGone(r.t, err, 1)
			require.NotErrorIs(r.t, err, mpidev.ErrLeft)
		}
	})
}

func TestClassThatCannotBeDialledBreaksOffAConnectedRank(t *testing.T) {
	var ranks []*rank
	errLookup := errors.New("no such rank")
	config := mpidev.Config{Rails: func(peer int) ([]netip.AddrPort, error) {
		if peer == 0 {
			return nil, errLookup
		}
		return ranks[peer].nic.Rails(), nil
	}}
	job{wire: overRoCE, rails: twoRails, device: config}.run(t, func(r *rank) {
		ranks = r.all
		r.Survive()
		if r.pingPong(r.normal, note); r.self == 0 {
			r.Sleep(time.Second)
			return
		}
		wildcard := r.normal.Irecv(nil, mpidev.ByteType, mpidev.AnySource, 0)
		require.ErrorIs(t, outcome(r.isend(r.high, 0, note, 0)), errLookup)
		require.ErrorIs(t, outcome(wildcard), errLookup)
	})
}

func TestRevocationAndAgreementStayInTheirClass(t *testing.T) {
	inJobs(t, job{size: 3}, func(r *rank) {
		if r.self == 0 {
			require.NoError(r.t, r.high.Revoke())
		}
		_, err := r.high.Recv(nil, mpidev.ByteType, 0, 0)
		require.ErrorIs(r.t, err, mpidev.ErrRevoked)
		r.shift(r.low, parcel, 0)()
		agreement, err := r.high.Agree(1, uint64(r.self))
		require.NoError(r.t, err)
		require.Equal(r.t, mpidev.Agreement{And: 1, Max: 2}, agreement)
	})
}

func TestRanksThatDisagreeOnAPriorityGetAnError(t *testing.T) {
	job{wire: overRoCE}.run(t, func(r *rank) {
		r.Survive()
		r.pingPong(r.high, note)
		c, err := r.NewContext(mpidev.ContextConfig{ID: 9, Priority: priorities[1+r.self]})
		require.NoError(t, err)
		r.pingPong(r.normal, note)
		err = c.Lane().Collective(callOf(t, make([]byte, parcel), func(b *offload.Builder) {
			if data := (offload.Ref{Slot: offload.Dst, Len: parcel}); r.self == 0 {
				b.Recv(1, 0, data)
			} else {
				b.Send(0, 0, data)
			}
		}))
		if requireGone(t, err, 1-r.self); r.self == 0 {
			require.ErrorContains(t, err, "another priority")
		}
	})
}

func TestGuestComesAndGoesOnceWhateverItsClasses(t *testing.T) {
	inTowns(t, func(t *testing.T, w *town) {
		a, b := w.open(), w.open()
		there, back := a.meet(b)
		ours, err := a.NewContext(mpidev.ContextConfig{ID: 1, Members: []int32{0, int32(there)}, Priority: verbs.High})
		require.NoError(t, err)
		theirs, err := b.NewContext(mpidev.ContextConfig{ID: 1, Members: []int32{int32(back), 0}, Priority: verbs.High})
		require.NoError(t, err)

		sent := ours.Isend(letter(parcel, 0), mpidev.ByteType, 1, 0)
		join := w.meanwhile(func() { require.NoError(t, a.RemovePeer(context.Background(), there)) })
		buf := make([]byte, parcel)
		_, err = theirs.Recv(buf, mpidev.ByteType, 0, 0)
		require.NoError(t, err)
		require.Equal(t, letter(parcel, 0), buf)
		join()
		require.NoError(t, outcome(sent))
		require.ErrorIs(t, a.goes(there), mpidev.ErrRemoved)
		require.ErrorIs(t, b.goes(back), mpidev.ErrLeft)
		require.ErrorIs(t, theirs.Send(nil, mpidev.ByteType, 0, 0), mpidev.ErrLeft)
		a.hasNoEvent()
		b.hasNoEvent()
	})
}

func TestAllKindsOfTrafficInAllClasses(t *testing.T) {
	eachGuestWire(t, func(t *testing.T, wire guestWire) {
		eachSeed(t, testenv.Seeds(2, 40), func(t *testing.T, network sim.Config) {
			job{wire: wire, size: 3, network: network}.run(t, func(r *rank) { r.mingle(network.Seed, 3) })
		})
	})
}
