package fault_test

import (
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/sim"
)

var everything = fault.Faults{Loss: 0.1, Duplicate: 0.1, Reorder: 0.1, Corrupt: 0.1, Mark: 0.1}

// A bench is a faulty link that sends to itself.
type bench struct {
	*fault.Link
	host *sim.Host
}

func newBench(t *testing.T, seed uint64, faults fault.Faults) bench {
	h := sim.New(sim.Config{}).NewHost()
	link, err := fault.Wrap(h.Listen(), seed, faults)
	require.NoError(t, err)
	return bench{link, h}
}

func TestChanceOutOfRangeIsRefused(t *testing.T) {
	for _, faults := range []fault.Faults{{Loss: 5}, {Duplicate: -0.1}, {Reorder: math.NaN()}, {Corrupt: math.Inf(1)}, {Mark: 1.01}} {
		_, err := fault.Wrap(sim.New(sim.Config{}).NewHost().Listen(), 1, faults)
		assert.ErrorContains(t, err, "from 0 to 1")
	}
}

func count(n uint64) (numbers []uint64) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

// send sends each number as a datagram, and waits until all have arrived.
func (b bench) send(t *testing.T, to netip.AddrPort, numbers []uint64) {
	for _, number := range numbers {
		_, err := b.Send([]udp.Run{{Addr: to, Data: binary.BigEndian.AppendUint64(nil, number)}})
		require.NoError(t, err)
	}
	b.host.Sleep(time.Millisecond)
}

// exchange returns what becomes of numbers, when a receiver polls for as long as the link is readable.
func (b bench) exchange(t *testing.T, numbers []uint64) (got []uint64) {
	b.send(t, b.Addr(), numbers)
	for range numbers {
		for _, run := range b.Receive() {
			got = append(got, binary.BigEndian.Uint64(run.Data))
			clear(run.Data[:cap(run.Data)]) // the caller may change a run, and that must spare the others
		}
	}
	return got
}

func TestNoFaultsChangeNothing(t *testing.T) {
	b := newBench(t, 1, fault.Faults{})
	assert.Equal(t, count(200), b.exchange(t, count(200)))
	assert.Zero(t, b.Counters())
}

func TestLoss(t *testing.T) {
	b := newBench(t, 1, fault.Faults{Loss: 0.2})
	got := b.exchange(t, count(500))
	assert.IsIncreasing(t, got)
	assert.InDelta(t, 400, len(got), 40)
	assert.Equal(t, fault.Counters{Lost: 500 - len(got)}, b.Counters())
}

func TestDuplication(t *testing.T) {
	b := newBench(t, 1, fault.Faults{Duplicate: 1})
	assert.Equal(t, []uint64{0, 0, 1, 1, 2, 2}, b.exchange(t, count(3)))
	assert.Equal(t, fault.Counters{Duplicated: 3}, b.Counters())
}

func TestReorderingReachesAcrossBatchesButHoldsNothingBack(t *testing.T) {
	b := newBench(t, 1, fault.Faults{Reorder: 1})
	assert.Equal(t, []uint64{7}, b.exchange(t, []uint64{7}))
	assert.Zero(t, b.Counters())

	// A socket yields its first datagrams one at a time.
	socket, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	require.NoError(t, err)
	defer socket.Close()
	b.Link, err = fault.Wrap(socket, 1, fault.Faults{Reorder: 1})
	require.NoError(t, err)
	var got []uint64
	for deadline := time.Now().Add(5 * time.Second); b.Counters().Reordered == 0; { // delivery may lag behind sending
		require.True(t, time.Now().Before(deadline))
		got = b.exchange(t, count(5))
	}
	assert.False(t, slices.IsSorted(got))
}

func TestReorderingLosesNothing(t *testing.T) {
	b := newBench(t, 1, fault.Faults{Reorder: 0.2})
	got := b.exchange(t, count(500))
	assert.ElementsMatch(t, count(500), got)
	passed := 0
	for i, number := range got {
		if number > uint64(i) {
			passed++
		}
	}
	assert.Positive(t, passed)
	assert.Equal(t, fault.Counters{Reordered: passed}, b.Counters())
}

func TestCorruptionFlipsOneBit(t *testing.T) {
	b := newBench(t, 1, fault.Faults{Corrupt: 1, Duplicate: 1})
	for _, number := range b.exchange(t, make([]uint64, 50)) {
		assert.Equal(t, 1, bits.OnesCount64(number))
	}
	assert.Equal(t, fault.Counters{Duplicated: 50, Corrupted: 100}, b.Counters())
}

func TestMarkedDatagramKeepsItsSourceAndGroup(t *testing.T) {
	b, group := newBench(t, 1, fault.Faults{Mark: 1}), netip.MustParseAddrPort("239.255.0.1:4791")
	require.NoError(t, b.Join(group))
	b.send(t, group, count(1))
	want := udp.Run{Addr: b.Addr(), Data: make([]byte, 8), Segment: 8, Group: &group, Congested: true}
	assert.Equal(t, []udp.Run{want}, b.Receive())
	assert.Equal(t, fault.Counters{Marked: 1}, b.Counters())
}

func TestSeedReplaysTheFaults(t *testing.T) {
	outcome := func(seed uint64) []uint64 { return newBench(t, seed, everything).exchange(t, count(200)) }
	want := outcome(1)
	assert.Equal(t, want, outcome(1))
	assert.NotEqual(t, want, outcome(2))
}

func TestCountsCanBeReadFromAnotherGoroutine(t *testing.T) {
	b := newBench(t, 1, everything)
	var reader sync.WaitGroup
	reader.Go(func() { assert.Less(t, b.Counters().Lost, 200) })
	b.exchange(t, count(200))
	reader.Wait()
}
