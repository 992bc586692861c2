package mpi_test

import (
	"errors"
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/udp/sim"
)

type dossier struct {
	Name  string
	Marks map[string][]int
	Extra any
}

func dossierOf(rank int) *dossier {
	if rank == 1 {
		return nil
	}
	return &dossier{fmt.Sprint("rank ", rank), map[string][]int{"long": filled(1+rank*100, rank)}, 1.5}
}

// yields requires a call to succeed with the wanted result.
func yields(t *testing.T) func(want any) func(any, error) {
	return func(want any) func(any, error) {
		return func(got any, err error) {
			t.Helper()
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	}
}

func TestValuesTravel(t *testing.T) {
	for _, size := range []int{1, 3} {
		all, root := []*dossier{dossierOf(0), dossierOf(1), dossierOf(2)}[:size], size-1
		simulate(t, size, func(world *mpi.Comm, _ *sim.Host) {
			rank := world.Rank()
			is := yields(t)
			is(all[root])(mpi.BcastValue(world, all[rank], root))
			is(either(rank == root, nil, all))(mpi.GatherValues(world, all[rank], root))
			is(all)(mpi.AllgatherValues(world, all[rank]))
			is(all[rank])(mpi.ScatterValues(world, either(rank == root, nil, all), root))
			is("text")(mpi.BcastValue[any](world, either[any](rank == root, nil, "text"), root))
			is(nil)(mpi.BcastValue[any](world, nil, root))

			require.NoError(t, mpi.SendValue(world, all[rank], (rank+1)%size, 2-rank))
			got, status, err := mpi.RecvValue[*dossier](world, mpi.AnySource, mpi.AnyTag)
			is(all[status.Source])(got, err)
		})
	}
}

func TestPointersToZeroTravel(t *testing.T) {
	type options struct {
		Limit *int
		Name  **string
	}
	all := []options{{new(0), new(new(""))}, {Limit: new(1)}, {}}
	simulate(t, 3, func(world *mpi.Comm, _ *sim.Host) {
		yields(t)(all)(mpi.AllgatherValues(world, all[world.Rank()]))
		yields(t)(new(false))(mpi.BcastValue(world, new(false), 0))
		requireError(t, errOf(mpi.BcastValue(world, options{Name: new(*string)}, 0)), mpi.ErrEncoding, "options.Name")
	})
}

func TestFieldThatGobWouldLoseIsRefused(t *testing.T) {
	type sample struct {
		time.Time
		Count int
	}
	simulate(t, 2, func(world *mpi.Comm, _ *sim.Host) {
		requireError(t, errOf(mpi.BcastValue(world, sample{Count: 1}, 0)), mpi.ErrEncoding, "sample.Count would be lost")
	})
}

func TestDecoderThatPanicsIsAnError(t *testing.T) {
	type amount struct{ *big.Int } // whose method finds the pointer nil
	simulate(t, 1, func(world *mpi.Comm, _ *sim.Host) {
		require.NoError(t, mpi.SendValue(world, []amount{{}}, 0, 0))
		_, _, err := mpi.RecvValue[[]amount](world, 0, 0)
		requireError(t, err, mpi.ErrEncoding, "panic")
	})
}

// A fuse is a value whose own encoder fails, or panics.
type fuse int

func (f fuse) GobEncode() ([]byte, error) {
	if f == 2 {
		panic("it blew")
	}
	return nil, either(f == 1, nil, errors.New("it blew"))
}

func (*fuse) GobDecode([]byte) error { return nil }

func TestValueThatCannotBeEncodedFailsEveryRank(t *testing.T) {
	simulate(t, 3, func(world *mpi.Comm, _ *sim.Host) {
		for _, bad := range []fuse{1, 2} {
			own := either(world.Rank() == 1, 0, bad)
			errs := []error{
				errOf(mpi.BcastValue(world, own, 1)), errOf(mpi.GatherValues(world, own, 0)), errOf(mpi.AllgatherValues(world, own)),
				errOf(mpi.ScatterValues(world, []fuse{0, 0, own}, 1)),
			}
			if world.Rank() == 1 {
				sent := mpi.SendValue(world, own, 1, 0)
				_, _, received := mpi.RecvValue[fuse](world, 1, 0)
				errs = append(errs, sent, received)
			}
			for _, err := range errs {
				requireError(t, err, mpi.ErrEncoding, "rank 1", "it blew")
			}
		}
		requireError(t, errOf(mpi.BcastValue(world, func() {}, 0)), mpi.ErrEncoding, "func")
		requireError(t, errOf(mpi.ScatterValues(world, []int{1}, 0)), mpi.ErrEncoding, "1 values for 3 ranks")
		for _, c := range []*mpi.Comm{world, nil} {
			for _, err := range []error{errOf(mpi.BcastValue(c, 1, 3)), errOf(mpi.GatherValues(c, 1, -1)), errOf(mpi.ScatterValues(c, []int{1}, 3))} {
				require.ErrorIs(t, err, mpi.ErrInvalid)
			}
		}
		require.NoError(t, world.Barrier())
		requireUsable(t, world)
	})
}

func TestValueOfAnotherTypeIsAnError(t *testing.T) {
	simulate(t, 1, func(world *mpi.Comm, _ *sim.Host) {
		require.NoError(t, errors.Join(mpi.SendValue(world, "text", 0, 0), mpi.Send(world, []int{1}, 0, 0), mpi.Send(world, []int{}, 0, 0)))
		for range 3 {
			_, _, err := mpi.RecvValue[int](world, 0, 0)
			require.ErrorIs(t, err, mpi.ErrEncoding)
		}
	})
}

// rootOf is what a rank gives for the last rank of a side.
func rootOf(c *mpi.Comm, onThatSide bool) int {
	if !onThatSide {
		return c.RemoteSize() - 1
	}
	return either(c.Rank() == c.Size()-1, mpi.ProcNull, mpi.Root)
}

func TestValuesCrossBetweenGroups(t *testing.T) {
	sides := [][]int{{4, 1}, {0, 3, 2}}
	simulate(t, 5, func(world *mpi.Comm, _ *sim.Host) {
		c, side := interOf(t, world, sides...)
		is := yields(t)
		own := dossierOf(world.Rank())
		var theirs []*dossier
		for _, rank := range sides[1-side] {
			theirs = append(theirs, dossierOf(rank))
		}
		is(theirs)(mpi.AllgatherValues(c, own))
		for rootSide := range sides {
			root := rootOf(c, side == rootSide)
			is(either(root >= 0, either(root == mpi.Root, nil, own), theirs[len(theirs)-1]))(mpi.BcastValue(c, own, root))
			is(either(root == mpi.Root, nil, theirs))(mpi.GatherValues(c, own, root))
			is(either(root >= 0, nil, own))(mpi.ScatterValues(c, theirs, root))
		}
	})
}

func TestValueThatCannotBeEncodedFailsBothGroups(t *testing.T) {
	simulate(t, 4, func(world *mpi.Comm, _ *sim.Host) {
		c, side := interOf(t, world, []int{0, 1}, []int{2, 3})
		for badSide := range 2 {
			own, root := either(side == badSide && c.Rank() == 1, 0, fuse(1)), rootOf(c, side == badSide)
			requireError(t, errOf(mpi.AllgatherValues(c, own)), mpi.ErrEncoding, "rank 1", "it blew")
			requireError(t, errOf(mpi.GatherValues(c, own, rootOf(c, side != badSide))), mpi.ErrEncoding, "rank 1", "it blew")
			require.NoError(t, errOf(mpi.GatherValues(c, own, root)), "the root's own value is ignored")
			for _, err := range []error{errOf(mpi.BcastValue(c, own, root)), errOf(mpi.ScatterValues(c, []fuse{0, own}, root))} {
				if root == mpi.ProcNull {
					require.NoError(t, err)
				} else {
					requireError(t, err, mpi.ErrEncoding, "rank 1", "it blew")
				}
			}
		}
		requireError(t, errOf(mpi.BcastValue(c, 0, 2)), mpi.ErrInvalid, "root 2")
		requireInter(t, world, c, side, [][]int{{0, 1}, {2, 3}})
	})
}

// Ranks finish a call, and close the lane of its later steps, while others still wait for what was lost.
func TestValuesSurviveFaults(t *testing.T) {
	sweep(t, 9, func(t *testing.T, tr trial) {
		size := 2 + tr.IntN(5)
		values := make([][]byte, size)
		for rank := range values {
			values[rank] = payload(rank, pick(tr.Rand, 1, eager, rendezvous))
		}
		simulateOn(t, tr.network, size, func(world *mpi.Comm, h *sim.Host) {
			own := values[world.Rank()]
			for root := range size {
				dawdle(tr.Rand, h)
				yields(t)(values[root])(mpi.BcastValue(world, own, root))
				yields(t)(own)(mpi.ScatterValues(world, values, root))
				yields(t)(either(world.Rank() == root, nil, values))(mpi.GatherValues(world, own, root))
			}
		})
	})
}
