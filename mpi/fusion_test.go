package mpi_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/offload/kernel"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/shm"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

// Only a launcher's ranks use shared memory, so these tests put the layers together as package mpi does.

// A hostRank is one of a job on the real machine.
type hostRank struct {
	*mpidev.Device
	nic verbs.Device
}

type hostJob []hostRank

func newHostJob(t *testing.T, size int, shared bool) hostJob {
	if !shm.Available {
		t.Skip("this build has no shared memory")
	}
	job := make(hostJob, size)
	for self := range job {
		link, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
		require.NoError(t, err)
		transport := roce.New(link, roce.Config{})
		if shared {
			transport = shm.Wrap(transport, shm.Config{})
		}
		r := &job[self]
		r.nic, err = softnic.Open(transport, host.System{Crowded: true})
		require.NoError(t, err)
		r.Device, err = mpidev.Open(r.nic, mpidev.Config{
			Self: self, Size: size, Resolve: func(peer int) (netip.AddrPort, error) { return job[peer].nic.Addr(), nil },
		})
		require.NoError(t, err)
	}
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(job.each(func(self int) error { return job[self].Close() })...))
		assert.NoError(t, errors.Join(job.each(func(self int) error { return job[self].nic.Close() })...))
	})
	return job
}

func (job hostJob) each(f func(self int) error) []error {
	errs := make([]error, len(job))
	var ranks sync.WaitGroup
	for self := range job {
		ranks.Go(func() { errs[self] = f(self) })
	}
	ranks.Wait()
	return errs
}

func (job hostJob) diverted() (n uint64) {
	for _, r := range job {
		n += r.nic.Counters().DivertedBytes
	}
	return n
}

// A triple straddles the pieces of a ring.
type triple [3]uint32

const tripleLen, triplesLen = 12, 12 * 50_000

// mix is neither commutative nor associative.
func mix(a, b triple) triple { return triple{3*a[0] + b[1], 5*a[1] + b[2], 7*a[2] + b[0]} }

func (job hostJob) reduce(kind coll.Kind, algorithm coll.Algorithm, inPlace bool, f func(a, b triple) triple) ([][]byte, []error) {
	var setting coll.Setting
	setting.Forced[kind].Algorithm = algorithm
	results := make([][]byte, len(job))
	return results, job.each(func(self int) error {
		group, err := coll.NewGroup(self, len(job), setting)
		if err != nil {
			return err
		}
		plan, err := coll.Build(&coll.Call{Shape: coll.Shape{
			Group: group, Kind: kind, Bytes: triplesLen, Unit: tripleLen, ElemSize: tripleLen, InPlace: inPlace,
		}})
		if err != nil {
			return err
		}
		own := payload(8*self, triplesLen)
		results[self] = bytes.Clone(own)
		args := offload.Args{Src: own, Dst: results[self], Kernel: kernel.Of(f)}
		return job[self].World().Lane().Collective(&mpidev.Call{List: plan.List, Args: args})
	})
}

func TestReducingFromTheRingsChangesNoBit(t *testing.T) {
	for _, size := range testenv.Scale([]int{3}, []int{2, 3, 4}) {
		shared, wired := newHostJob(t, size, true), newHostJob(t, size, false)
		for _, kind := range []coll.Kind{coll.Allreduce, coll.Scan, coll.Exscan} {
			for _, algorithm := range coll.Algorithms(kind) {
				for _, inPlace := range []bool{false, true} {
					name := fmt.Sprint(kind, " by ", algorithm, " among ", size, ", in place: ", inPlace)
					want, wiredErrs := wired.reduce(kind, algorithm, inPlace, mix)
					got, sharedErrs := shared.reduce(kind, algorithm, inPlace, mix)
					require.NoError(t, errors.Join(slices.Concat(wiredErrs, sharedErrs)...), name)
					require.True(t, slices.EqualFunc(want, got, bytes.Equal), name)
				}
			}
		}
		assert.Positive(t, shared.diverted())
		assert.Zero(t, wired.diverted())
	}
}

// connectedPair has made a call, as a receive that is posted before its connection is made is not fused.
func connectedPair(t *testing.T) hostJob {
	job := newHostJob(t, 2, true)
	_, errs := job.reduce(coll.Allreduce, coll.Rabenseifner, false, mix)
	require.NoError(t, errors.Join(errs...))
	return job
}

func TestAllreduceOfTwoTakesEveryOperandFromTheRings(t *testing.T) {
	job := connectedPair(t)
	for i := range 20 {
		before := job.diverted()
		_, errs := job.reduce(coll.Allreduce, coll.Rabenseifner, i%2 == 0, mix)
		require.NoError(t, errors.Join(errs...))
		require.EqualValues(t, triplesLen, job.diverted()-before)
	}
}

func TestOperatorThatPanicsInTheRingsFailsOnlyItsCall(t *testing.T) {
	job := connectedPair(t)
	before := job.diverted()
	failed, errs := job.reduce(coll.Allreduce, coll.Rabenseifner, false, func(_, _ triple) triple { panic("no") })
	for self, err := range errs {
		assert.ErrorIs(t, err, mpidev.ErrPanic)
		clear(failed[self])
	}
	assert.Greater(t, job.diverted(), before)
	_, errs = job.reduce(coll.Allreduce, coll.Rabenseifner, false, mix)
	assert.NoError(t, errors.Join(errs...))
	assert.Equal(t, 2*triplesLen, bytes.Count(slices.Concat(failed...), []byte{0}), "a buffer was touched after its call")
}
