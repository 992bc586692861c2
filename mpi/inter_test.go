package mpi_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

func TestEveryRankLearnsTheKindOfItsLeadersError(t *testing.T) {
	simulate(t, 3, func(world *mpi.Comm, _ *sim.Host) {
		peer, local := orNil(world.Dup()), orNil(world.Split(world.Rank()/2, 0))
		require.NoError(t, peer.Revoke())
		require.ErrorIs(t, errOf(local.CreateInter(0, peer, either(world.Rank() == 2, 2, 0), 0)), mpi.ErrRevoked)
	})
}

// interOf joins two groups of the world's ranks, and says which has the caller.
func interOf(t *testing.T, world *mpi.Comm, sides ...[]int) (c *mpi.Comm, side int) {
	t.Helper()
	side = sideOf(world, sides)
	return made(t)(mpi.NewInterComm(included(t, world, sides[side]...), included(t, world, sides[1-side]...), "test")), side
}

func sideOf(world *mpi.Comm, sides [][]int) int {
	return either(slices.Contains(sides[0], world.Rank()), 1, 0)
}

// requireInter checks the groups of an inter-communicator, by what it says of them and by whom its messages reach.
func requireInter(t *testing.T, world, c *mpi.Comm, side int, sides [][]int) {
	t.Helper()
	local, remote := sides[side], sides[1-side]
	require.True(t, c.IsInter())
	require.Equal(t, []int{slices.Index(local, world.Rank()), len(local), len(remote)}, []int{c.Rank(), c.Size(), c.RemoteSize()})
	require.Equal(t, mpi.Identical, c.Group().Compare(included(t, world, local...)))
	require.Equal(t, mpi.Identical, c.RemoteGroup().Compare(included(t, world, remote...)))
	var sends []mpi.Request
	for rank := range remote {
		sends = append(sends, mpi.Isend(c, []int{world.Rank()}, rank, 0))
	}
	got := make([]int, len(remote))
	for range remote {
		status, err := mpi.Recv(c, got[:1], mpi.AnySource, 0)
		require.NoError(t, err)
		require.Equal(t, remote[status.Source], got[0])
	}
	require.NoError(t, mpi.WaitAll(sends...))
	require.NoError(t, mpi.Allgather(c, got, []int{world.Rank()}))
	require.Equal(t, remote, got)
}

func TestInterCommunicatorsDeriveOthers(t *testing.T) {
	sweep(t, 9, func(t *testing.T, tr trial) {
		order := tr.Perm(2 + tr.IntN(9))
		split := 1 + tr.IntN(len(order)-1)
		sides := [][]int{order[:split], order[split:]}
		leaders := []int{tr.IntN(split), tr.IntN(len(order) - split)}
		colors := make([]int, len(order))
		for i := range colors {
			colors[i] = tr.IntN(4) - 1
		}
		simulateOn(t, tr.network, len(order), func(world *mpi.Comm, h *sim.Host) {
			side, me := sideOf(world, sides), world.Rank()
			local := made(t)(world.Create(included(t, world, sides[side]...)))
			dawdle(tr.Rand, h)
			peer := either(local.Rank() == leaders[side], nil, world)
			c := made(t)(local.CreateInter(leaders[side], peer, sides[1-side][leaders[1-side]], 7))
			requireInter(t, world, c, side, sides)

			// The leaders may also know each other through an inter-communicator.
			again := made(t)(local.CreateInter(leaders[side], c, leaders[1-side], 7))
			for _, other := range []*mpi.Comm{again, made(t)(c.Dup()), made(t)(c.Idup().Comm())} {
				requireInter(t, world, other, side, sides)
				require.Equal(t, mpi.Congruent, c.Compare(other))
			}
			require.Equal(t, mpi.Unequal, c.Compare(local))

			requireMembers(t, world, made(t)(c.Merge(side == 1)), order...)
			requireMembers(t, world, made(t)(c.Merge(side == 0)), slices.Concat(sides[1], sides[0])...)
			tied := either(sides[0][0] < sides[1][0], slices.Concat(sides[1], sides[0]), order)
			requireMembers(t, world, made(t)(c.Merge(true)), tied...)
			requireMembers(t, world, made(t)(c.Self()), me)

			requirePart := func(part *mpi.Comm, color int) {
				var parts [][]int
				for _, ranks := range sides {
					ranks = slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return colors[rank] != color })
					slices.Reverse(ranks)
					parts = append(parts, ranks)
				}
				if color < 0 || color != colors[me] || len(parts[1-side]) == 0 {
					require.Nil(t, part)
				} else {
					requireInter(t, world, part, side, parts)
				}
			}
			requirePart(made(t)(c.Split(colors[me], -c.Rank())), colors[me])
			var chosen []int
			for _, rank := range slices.Backward(sides[side]) {
				if colors[rank] == 1 {
					chosen = append(chosen, rank)
				}
			}
			requirePart(made(t)(c.Create(included(t, world, chosen...))), 1)
			require.NoError(t, world.Barrier())
		})
	})
}

func TestInterCommunicatorsKnowWhereTheirRanksAre(t *testing.T) {
	simulate(t, 4, func(world *mpi.Comm, _ *sim.Host) {
		local := made(t)(world.Split(world.Rank()/2, 0))
		c := made(t)(local.CreateInter(0, world, 2-world.Rank()/2*2, 0))
		require.Equal(t, []int32{6, 5, 5, 6}, made(t)(c.Merge(world.Rank() < 2)).CollGroup().Setting().Hosts)
		requireInter(t, world, made(t)(c.SplitType(mpi.SameHost, 0)), world.Rank()/2, either(world.Rank()%3 == 0, [][]int{{1}, {2}}, [][]int{{0}, {3}}))
	}, mpi.WithTopology(coll.Topology{Hosts: []int32{5, 6, 6, 5}}))
}

func TestInterCreationRefusesBadArguments(t *testing.T) {
	simulate(t, 4, func(world *mpi.Comm, _ *sim.Host) {
		side := world.Rank() / 2
		local, other := made(t)(world.Split(side, 0)), 2-2*side
		c := made(t)(local.CreateInter(0, world, other, 0))
		for fact, err := range map[string]error{
			"leader rank 2":              refusal(local.CreateInter(2, world, other, 0)),
			"peer":                       refusal(local.CreateInter(0, nil, other, 0)),
			"rank 4 is not in":           refusal(local.CreateInter(0, world, 4, 0)),
			"remote leader":              refusal(local.CreateInter(0, world, 2*side+1, 0)),
			"tag -1":                     refusal(local.CreateInter(0, world, other, -1)),
			"CreateInter is not for":     refusal(c.CreateInter(0, world, other, 0)),
			"CreateGroup is not for":     refusal(c.CreateGroup(c.Group(), 0)),
			"not in the communicator":    refusal(c.Create(c.RemoteGroup())),
			"Merge needs":                refusal(world.Merge(false)),
			"are in both groups":         refusal(mpi.NewInterComm(local.Group(), world.Group(), "")),
			"remote group is empty":      refusal(mpi.NewInterComm(local.Group(), mpi.Group{}, "")),
			"not in the local group":     refusal(mpi.NewInterComm(c.RemoteGroup(), c.Group(), "")),
			"destination rank 2 is not ": mpi.Send(c, []int{0}, 2, 0),
		} {
			requireError(t, err, mpi.ErrInvalid, fact)
		}
		requireError(t, refusal(local.CreateInter(local.Rank(), world, other, 0)), mpi.ErrMismatch, "rank 0 as their leader", "rank 1")
		requireError(t, refusal(c.Merge(world.Rank() == 3)), mpi.ErrMismatch, "ranks 2 and 3", "high")
		requireInter(t, world, c, side, [][]int{{0, 1}, {2, 3}})
	})
}

func TestCreateInterTellsAllThatTheOtherLeaderHasLeft(t *testing.T) {
	simulate(t, 3, func(world *mpi.Comm, h *sim.Host) {
		local := made(t)(world.Split(min(world.Rank(), 1), 0))
		if world.Rank() != 0 {
			err := refusal(local.CreateInter(1, world, 0, 0))
			requireRank0Error(t, err)
			require.ErrorIs(t, err, mpi.ErrLeft)
			require.Less(t, h.Now(), 10*time.Second)
		}
	})
}
