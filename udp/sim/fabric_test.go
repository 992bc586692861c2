package sim_test

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// A node is a host with one link.
type node struct {
	*sim.Host
	udp.Link
}

func newNode(n *sim.Network) node {
	h := n.NewHost()
	return node{h, h.Listen()}
}

func pair(config sim.Config) (n *sim.Network, a, b node) {
	n = sim.New(config)
	return n, newNode(n), newNode(n)
}

func newAlarm(t testing.TB, h *sim.Host) host.Alarm {
	alarm, err := h.NewAlarm()
	require.NoError(t, err)
	return alarm
}

func send(t testing.TB, from, to udp.Link, datagrams, size int) {
	sendAt(t, from, to.Addr(), datagrams, size)
}

// sendAt sends datagrams that begin with their numbers.
func sendAt(t testing.TB, from udp.Link, to netip.AddrPort, datagrams, size int) {
	data := make([]byte, size)
	runs := []udp.Run{{Addr: to, Data: data, Segment: size}}
	for i := range datagrams {
		binary.BigEndian.PutUint16(data, uint16(i))
		if _, err := from.Send(runs); err != nil {
			t.Fatal(err)
		}
	}
}

func drain(link udp.Link) (datagrams [][]byte) {
	for runs := link.Receive(); len(runs) > 0; runs = link.Receive() {
		for _, run := range runs {
			for _, data := range run.Datagrams() {
				datagrams = append(datagrams, bytes.Clone(data))
			}
		}
	}
	return datagrams
}

// settle returns all that reaches b.
func settle(b node) [][]byte {
	b.Sleep(time.Second)
	return drain(b)
}

func numbers(datagrams [][]byte) (list []int) {
	for _, data := range datagrams {
		list = append(list, int(binary.BigEndian.Uint16(data)))
	}
	return list
}

func count(n int) (list []int) {
	for i := range n {
		list = append(list, i)
	}
	return list
}

func TestDelayAndRateSetTheArrivalTimes(t *testing.T) {
	const frame = 10 * time.Microsecond // 1,250 bytes with all headers
	n, a, b := pair(sim.Config{Delay: time.Millisecond, Rate: 1e9})
	send(t, a, b, 5, 1184)
	for i := range 5 {
		b.Sleep(time.Millisecond + time.Duration(i+2)*frame - 1 - n.Now())
		assert.Equal(t, i, n.Counters().Delivered)
		b.Sleep(1)
		assert.Equal(t, i+1, n.Counters().Delivered)
	}
}

func TestLoss(t *testing.T) {
	n, a, b := pair(sim.Config{Faults: sim.Faults{Loss: 0.2}})
	send(t, a, b, 500, 8)
	got := numbers(settle(b))
	assert.IsIncreasing(t, got)
	assert.InDelta(t, 400, len(got), 40)
	assert.Equal(t, sim.Counters{Sent: 500, Delivered: len(got), Lost: 500 - len(got)}, n.Counters())

	n.SetFaults(sim.Faults{})
	send(t, a, b, 500, 8)
	assert.Equal(t, count(500), numbers(settle(b)))
}

func TestDuplication(t *testing.T) {
	n, a, b := pair(sim.Config{Faults: sim.Faults{Duplicate: 1}})
	send(t, a, b, 3, 8)
	assert.Equal(t, []int{0, 0, 1, 1, 2, 2}, numbers(settle(b)))
	assert.Equal(t, sim.Counters{Sent: 3, Duplicated: 3, Delivered: 6}, n.Counters())
}

func TestReordering(t *testing.T) {
	n, a, b := pair(sim.Config{Faults: sim.Faults{Reorder: 0.1}})
	send(t, a, b, 200, 500)
	got := numbers(settle(b))
	assert.False(t, slices.IsSorted(got))
	assert.ElementsMatch(t, count(200), got)
	assert.InDelta(t, 20, n.Counters().Reordered, 15)
}

func TestCorruptionFlipsOneBitOfACopy(t *testing.T) {
	n, a, b := pair(sim.Config{Faults: sim.Faults{Corrupt: 1}})
	zeros := make([]byte, 8*50)
	_, err := a.Send([]udp.Run{{Addr: b.Addr(), Data: zeros, Segment: 8}})
	require.NoError(t, err)
	for _, data := range settle(b) {
		assert.Equal(t, 1, bits.OnesCount64(binary.BigEndian.Uint64(data)))
	}
	assert.Equal(t, make([]byte, 8*50), zeros)
	assert.Equal(t, sim.Counters{Sent: 50, Corrupted: 50, Delivered: 50}, n.Counters())
}

func TestJitterDelaysButKeepsOrder(t *testing.T) {
	n, a, b := pair(sim.Config{Faults: sim.Faults{Jitter: 10 * time.Millisecond}})
	send(t, a, b, 200, 8)
	b.Sleep(time.Millisecond)
	assert.Less(t, n.Counters().Delivered, 200)
	assert.Equal(t, count(200), numbers(settle(b)))
}

func TestIncastOverflowsTheSwitchQueue(t *testing.T) {
	n, a, b := pair(sim.Config{Queue: 10_000})
	send(t, a, b, 50, 1400)
	assert.Len(t, settle(b), 50, "one sender cannot outrun the port")

	send(t, a, b, 50, 1400)
	send(t, newNode(n), b, 50, 1400)
	got := len(settle(b))
	assert.InDelta(t, 50+10_000/1466, got, 2)
	assert.Equal(t, 100-got, n.Counters().QueueDrops)
}

// marks returns how many of the datagrams that reach b are marked.
func marks(b node) (marked int) {
	b.Sleep(time.Second)
	for runs := b.Receive(); len(runs) > 0; runs = b.Receive() {
		for _, run := range runs {
			if run.Congested {
				marked += len(run.Data) / run.Segment
			}
		}
	}
	return marked
}

func TestSwitchMarksAboveItsThreshold(t *testing.T) {
	n, a, b := pair(sim.Config{MarkAbove: 10_000})
	send(t, a, b, 50, 1400)
	assert.Zero(t, marks(b), "one sender builds no queue")

	send(t, a, b, 50, 1400)
	send(t, newNode(n), b, 50, 1400)
	marked := marks(b)
	assert.InDelta(t, 100-2*10_000/1466, marked, 2)
	assert.Equal(t, sim.Counters{Sent: 150, Delivered: 150, Marked: marked}, n.Counters())
}

func TestMarkedDatagramsDoNotMergeWithOthers(t *testing.T) {
	n, a, b := pair(sim.Config{Faults: sim.Faults{Mark: 0.2}})
	send(t, a, b, 500, 8)
	marked := marks(b)
	assert.InDelta(t, 100, marked, 40)
	assert.Equal(t, marked, n.Counters().Marked)
}

func TestIPv6HostsHaveLongerHeaders(t *testing.T) {
	_, _, b := pair(sim.Config{IPv6: true})
	assert.Equal(t, "[2001:2::2]:49152", b.Addr().String())
	assert.Equal(t, 1452, b.Limits().Datagram)
}

func TestPortServesOneLinkAtATime(t *testing.T) {
	n, a, b := pair(sim.Config{})
	require.NoError(t, b.ListenAt(4791).Close())
	roce := node{b.Host, b.ListenAt(4791)}
	send(t, a, roce, 1, 8)
	assert.Len(t, settle(roce), 1)

	b.ListenAt(49153)
	assert.EqualValues(t, 49154, b.Listen().Addr().Port())
	require.NoError(t, n.Run())
	b.ListenAt(4791)
	assert.EqualError(t, n.Run(), "sim: 198.18.0.2:4791 is already in use")
}

func TestInjectedDatagramsComeFromAnywhere(t *testing.T) {
	n, a, b := pair(sim.Config{})
	for _, from := range []netip.AddrPort{a.Addr(), b.Addr(), netip.MustParseAddrPort("203.0.113.1:7")} {
		n.Inject(from, b.Addr(), []byte{1})
		b.Sleep(time.Millisecond)
		assert.Equal(t, []udp.Run{{Addr: from, Data: []byte{1}, Segment: 1}}, b.Receive())
	}
	n.Inject(netip.MustParseAddrPort("[2001:2::1]:7"), b.Addr(), nil)
	assert.ErrorContains(t, n.Run(), "cannot inject")
}

func TestFullReceiveBufferDropsUntilItIsRead(t *testing.T) {
	n, a, b := pair(sim.Config{ReceiveBuffer: 10 * udp.Footprint(1000)})
	for range 2 {
		send(t, a, b, 15, 1000)
		assert.Equal(t, count(10), numbers(settle(b)))
	}
	assert.Equal(t, 10, n.Counters().BufferDrops)
}

func TestFullSendBufferIsBusyUntilItDrains(t *testing.T) {
	_, a, b := pair(sim.Config{SendBuffer: 4 * udp.Footprint(1000)})
	runs := slices.Repeat([]udp.Run{{Addr: b.Addr(), Data: make([]byte, 1000), Segment: 1000}}, 6)
	sent, err := a.Send(runs)
	assert.Equal(t, 4, sent)
	require.ErrorIs(t, err, udp.ErrBusy)

	a.Relax() // time for one datagram to leave
	sent, err = a.Send(runs)
	assert.Equal(t, 1, sent)
	require.ErrorIs(t, err, udp.ErrBusy)
	assert.Len(t, settle(b), 5)
}

func TestPartitionCutsOnePairBothWays(t *testing.T) {
	n, a, b := pair(sim.Config{})
	c := newNode(n)
	n.Partition(a.Host, b.Host)
	send(t, a, b, 1, 8)
	send(t, b, a, 1, 8)
	send(t, a, c, 1, 8)
	assert.Len(t, settle(c), 1)
	assert.Equal(t, sim.Counters{Sent: 3, Delivered: 1, PartitionDrops: 2}, n.Counters())

	n.Heal(b.Host, a.Host)
	send(t, a, b, 1, 8)
	send(t, b, a, 1, 8)
	assert.Len(t, settle(a), 1)
	assert.Len(t, settle(b), 1)
}

func TestLinksOfOneHostSkipTheSwitch(t *testing.T) {
	_, a, _ := pair(sim.Config{Queue: 1, Rate: 1, Delay: time.Minute})
	other := node{a.Host, a.Listen()}
	send(t, a, other, 20, 1000)
	assert.Equal(t, count(20), numbers(settle(other)))
}

func TestHostDropsWhatIsOverItsMTU(t *testing.T) {
	n, a, _ := pair(sim.Config{})
	h := n.NewHost()
	h.SetMTU(9000)
	jumbo := h.Listen()
	assert.Equal(t, 1472, a.Limits().Datagram)
	assert.Equal(t, 8972, jumbo.Limits().Datagram)
	send(t, jumbo, a, 1, 1472)
	send(t, jumbo, a, 1, 1473)
	assert.Len(t, settle(a), 1)
	assert.Equal(t, 1, n.Counters().MTUDrops)
}

func TestDatagramsForNobodyAreDropped(t *testing.T) {
	n, a, b := pair(sim.Config{})
	require.NoError(t, b.Close())
	for _, to := range []string{b.Addr().String(), "198.18.0.2:7", "198.18.0.3:49152"} {
		_, err := a.Send([]udp.Run{{Addr: netip.MustParseAddrPort(to), Data: []byte{1}}})
		require.NoError(t, err)
	}
	assert.Empty(t, settle(b))
	assert.Equal(t, sim.Counters{Sent: 3, AddressDrops: 3}, n.Counters())
}

func TestTapSeesAndDropsDatagrams(t *testing.T) {
	var seen []sim.Packet
	n, a, b := pair(sim.Config{Tap: func(p sim.Packet) bool {
		p.Data = bytes.Clone(p.Data)
		seen = append(seen, p)
		return p.ID != 1
	}})
	a.Sleep(time.Second)
	_, err := a.Send([]udp.Run{{Addr: b.Addr(), Data: []byte("aabbc"), Segment: 2}})
	require.NoError(t, err)
	packet := func(id uint16, data string) sim.Packet {
		return sim.Packet{Time: time.Second, From: a.Addr(), To: b.Addr(), ID: id, Data: []byte(data)}
	}
	assert.Equal(t, []sim.Packet{packet(0, "aa"), packet(1, "bb"), packet(2, "c")}, seen)
	assert.Equal(t, [][]byte{[]byte("aa"), []byte("c")}, settle(b))
	assert.Equal(t, 1, n.Counters().TapDrops)
}

func TestReceiveSometimesMergesDatagrams(t *testing.T) {
	_, a, b := pair(sim.Config{})
	batches := map[int]bool{}
	for range 30 {
		send(t, a, b, 4, 100)
		b.Sleep(time.Millisecond)
		batches[len(b.Receive())] = true
	}
	assert.Equal(t, map[int]bool{1: true, 4: true}, batches)
}

// gossip has every host send to every other under all faults, and answer its first arrivals.
func gossip(t testing.TB, seed uint64, hosts int) *sim.Network {
	faults := sim.Faults{Loss: 0.1, Duplicate: 0.1, Reorder: 0.1, Corrupt: 0.1, Jitter: 10 * time.Microsecond}
	n := sim.New(sim.Config{Seed: seed, Faults: faults})
	nodes := make([]node, hosts)
	for i := range nodes {
		nodes[i] = newNode(n)
	}
	for _, h := range nodes {
		h.Go(func() {
			defer h.Close()
			for _, to := range nodes {
				send(t, h, to, 4, 1000)
			}
			alarm := newAlarm(t, h.Host)
			alarm.Set(10 * time.Millisecond)
			for answers := hosts; h.Now() < 10*time.Millisecond; alarm.Sleep(h.FDs()) {
				if runs := h.Receive(); answers > 0 && len(runs) > 0 {
					answers--
					_, err := h.Send(runs)
					require.NoError(t, err)
				}
			}
		})
	}
	require.NoError(t, n.Run())
	return n
}

func TestSeedReplaysTheTrace(t *testing.T) {
	traces := map[uint64]bool{}
	for seed := range uint64(20) {
		first, second := gossip(t, seed, 5), gossip(t, seed, 5)
		assert.Equal(t, first.Trace(), second.Trace())
		s := first.Counters()
		assert.Equal(t, s, second.Counters())
		assert.Equal(t, s.Sent+s.Duplicated, s.Delivered+s.Lost)
		traces[first.Trace()] = true
	}
	assert.Len(t, traces, 20)
}

func TestTraceCoversTimeAddressesAndBytes(t *testing.T) {
	trace := func(at time.Duration, from, to int, data string) uint64 {
		n, a, b := pair(sim.Config{})
		nodes := []node{a, b}
		a.Sleep(at)
		_, err := nodes[from].Send([]udp.Run{{Addr: nodes[to].Addr(), Data: []byte(data)}})
		require.NoError(t, err)
		return n.Trace()
	}
	others := []uint64{trace(1, 0, 1, "a"), trace(0, 1, 1, "a"), trace(0, 0, 0, "a"), trace(0, 0, 1, "b")}
	assert.NotContains(t, others, trace(0, 0, 1, "a"))
}

func BenchmarkGossipOf33Hosts(b *testing.B) {
	b.ReportAllocs()
	sent := 0
	for b.Loop() {
		sent += gossip(b, 1, 33).Counters().Sent
	}
	b.ReportMetric(float64(b.Elapsed())/float64(sent), "ns/datagram")
}
