package mpi_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/sim"
)

const gbit = 1_000_000_000

var datagramWires = []mpi.Wire{mpi.RoCE, mpi.IWARPUDP}

// onRails runs a rank on each of some hosts that have an interface for each rate, and returns the hosts.
func onRails(t *testing.T, size int, rates []int64, p program, opts ...mpi.Option) (hosts []*sim.Host) {
	t.Helper()
	network := sim.New(sim.Config{Rate: rates[0]})
	for range size {
		h := network.NewHost()
		for _, rate := range rates[1:] {
			h.AddInterface(rate)
		}
		hosts = append(hosts, h)
	}
	require.NoError(t, mpitest.SimulateOn(network, hosts, func(world *mpi.Comm, h *sim.Host) error {
		p(world, h)
		return nil
	}, opts...))
	return hosts
}

// sendSeries sends messages that all differ from rank 0 to rank 1, and returns how long that took.
func sendSeries(t *testing.T, c *mpi.Comm, messages, size int) time.Duration {
	require.NoError(t, c.Barrier())
	start := c.Now()
	for i := range messages {
		if c.Rank() == 0 {
			require.NoError(t, mpi.Send(c, payload(i, size), 1, 0))
		} else {
			expect(t, c, payload(i, size), 0, 0)
		}
	}
	require.NoError(t, c.Barrier())
	return c.Now() - start
}

func TestRankListsItsRails(t *testing.T) {
	for _, c := range []struct {
		option mpi.Option
		want   int
	}{{mpi.WithWire(mpi.RoCE), 3}, {mpi.WithRails(2), 2}, {mpi.WithRails(1), 1}, {mpi.WithWire(mpi.IWARPTCP), 1}} {
		onRails(t, 3, []int64{gbit, gbit, gbit}, func(world *mpi.Comm, _ *sim.Host) {
			rails := world.Rails()
			require.Len(t, rails, c.want)
			assert.Equal(t, mpi.Rail{Addr: world.Addr(), Link: mpi.Socket}, rails[0])
			assert.Equal(t, c.want > 1, world.CollGroup().Traits()&coll.Rails != 0)
			requireUsable(t, world)
		}, c.option)
	}
}

func TestRailsAddUp(t *testing.T) {
	elapsed := func(wire mpi.Wire, rates ...int64) (took time.Duration) {
		onRails(t, 2, rates, func(world *mpi.Comm, _ *sim.Host) {
			sendSeries(t, world, 1, 2*mib)
			took = sendSeries(t, world, 2, 4*mib)
		}, mpi.WithWire(wire))
		return took
	}
	for _, wire := range datagramWires {
		one := elapsed(wire, gbit).Seconds()
		assert.Greater(t, one/elapsed(wire, gbit, gbit).Seconds(), 1.9, wire)
		assert.Greater(t, one/elapsed(wire, gbit, 3*gbit).Seconds(), 3.6, wire)
	}
}

func TestTransfersOutliveARailAndReturnToIt(t *testing.T) {
	for i, fail := range []func(sim.Interface){sim.Interface.Cut, sim.Interface.Disable, sim.Interface.CutIncoming} {
		for rail := range 2 {
			wire := datagramWires[(i+rail)%2]
			t.Run(fmt.Sprintf("fault %d on rail %d of %v", i, rail, wire), func(t *testing.T) {
				onRails(t, 2, []int64{gbit, gbit}, func(world *mpi.Comm, h *sim.Host) {
					own := h.Interface(rail)
					sendSeries(t, world, 1, mib)
					if world.Rank() == 0 {
						h.Go(func() {
							h.Sleep(2 * time.Millisecond)
							fail(own)
						})
					}
					sendSeries(t, world, 2, 2*mib)
					requireUsable(t, world)

					own.Restore()
					h.Sleep(10 * time.Second)
					sendSeries(t, world, 1, mib)
					before := own.BytesSent()
					if sendSeries(t, world, 1, 2*mib); world.Rank() == 0 {
						assert.NotZero(t, world.Counters().Migrations)
						assert.Greater(t, own.BytesSent()-before, mib/2)
					}
				}, mpi.WithWire(wire))
			})
		}
	}
}

func TestCollectivesUseEveryRail(t *testing.T) {
	const ranks = 5
	for name, count := range map[string]int{"short": 256, "long": 256 * kib} {
		hosts := onRails(t, ranks, []int64{gbit, gbit}, func(world *mpi.Comm, _ *sim.Host) {
			for range 3 {
				all := make([]byte, ranks*count)
				require.NoError(t, mpi.Allgather(world, all, payload(world.Rank()*count, count)))
				requireSame(t, payload(0, ranks*count), all)
			}
		})
		for _, h := range hosts {
			for rail := range 2 {
				assert.Greater(t, h.Interface(rail).BytesSent(), 2*count, "%s data on rail %d", name, rail)
			}
		}
	}
}

func TestRuleGainsFromKnowingOfRails(t *testing.T) {
	const ranks = 8
	for _, c := range []struct {
		name  string
		bytes int
		call  func(c *mpi.Comm, part, whole []byte) error
	}{
		{"Bcast", 64 * kib, func(c *mpi.Comm, part, _ []byte) error { return mpi.Bcast(c, part, 0) }},
		{"Allreduce", 128 * kib, func(c *mpi.Comm, part, _ []byte) error { return mpi.Allreduce(c, part, part, mpi.Sum) }},
		{"Allgather", 16 * kib, func(c *mpi.Comm, part, whole []byte) error { return mpi.Allgather(c, whole, part) }},
		{"ReduceScatterBlock", 16 * kib, func(c *mpi.Comm, part, whole []byte) error { return mpi.ReduceScatterBlock(c, part, whole, mpi.Sum) }},
		{"Alltoall", 128 * kib, func(c *mpi.Comm, _, whole []byte) error { return mpi.Alltoall(c, make([]byte, len(whole)), whole) }},
	} {
		elapsed := func(told int) (took time.Duration) {
			onRails(t, ranks, []int64{10 * gbit, 10 * gbit}, func(world *mpi.Comm, _ *sim.Host) {
				part, whole := make([]byte, c.bytes), make([]byte, ranks*c.bytes)
				var start time.Duration
				for range 3 { // the last finds the connections made
					require.NoError(t, world.Barrier())
					start = world.Now()
					require.NoError(t, c.call(world, part, whole))
				}
				took = max(took, world.Now()-start)
			}, mpi.WithTopology(coll.Topology{Rails: told}))
			return took
		}
		knowing, unaware := elapsed(2), elapsed(1)
		t.Logf("simulated: %s of %d bytes takes %v, in place of %v", c.name, c.bytes, knowing, unaware)
		assert.Less(t, knowing, unaware, c.name)
	}
}

func TestMulticastAndPortsWorkBesideRails(t *testing.T) {
	var name string
	onRails(t, 4, []int64{gbit, gbit}, func(world *mpi.Comm, _ *sim.Host) {
		require.True(t, hasMulticast(world))
		data := either(world.Rank() == 0, make([]byte, mib), payload(0, mib))
		require.NoError(t, mpi.Bcast(world, data, 0))
		requireSame(t, payload(0, mib), data)

		var port *mpi.Port
		half, err := world.Split(world.Rank()/2, 0)
		require.NoError(t, err)
		if world.Rank() == 0 {
			port, err = world.OpenPort()
			require.NoError(t, err)
			name = port.Name()
		}
		require.NoError(t, world.Barrier())
		inter, err := meetAtPort(world.Rank() < 2, half, port, name)
		require.NoError(t, err)
		require.NoError(t, inter.Barrier())
	}, mpi.WithMulticast())
}

func TestJobWithRailsMustResolveThem(t *testing.T) {
	h := sim.New(sim.Config{}).NewHost()
	h.AddInterface(0)
	_, err := mpi.Init(t.Context(), mpi.WithJob(mpi.Job{Size: 1, Host: h, ListenUDP: func() (udp.Link, error) { return h.ListenAll(), nil }}))
	requireError(t, err, mpi.ErrInvalid, "the job has 2 rails, and no ResolveRails")
}
