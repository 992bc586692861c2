package mpi_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// columnsAndRows gives each of n peers a column of a matrix of the given height, or a row of its transpose.
func columnsAndRows(n, height int) (columns, rows *mpi.Layout) {
	byColumn, byRow := make([]mpi.Blocks, n), make([]mpi.Blocks, n)
	for peer := range n {
		byRow[peer] = mpi.Blocks{Counts: []int{height}, Offsets: []int{peer * height}}
		for i := range height {
			b := &byColumn[peer]
			b.Counts, b.Offsets = append(b.Counts, 1), append(b.Offsets, i*n+peer)
		}
	}
	return mpi.NewLayout(byColumn...), mpi.NewLayout(byRow...)
}

type alltoallwForm func(c *mpi.Comm, dst [][3]int, rows *mpi.Layout, src [][3]int, columns *mpi.Layout) error

var alltoallwForms = map[string]alltoallwForm{
	"blocking": mpi.Alltoallw[[3]int],
	"non-blocking": func(c *mpi.Comm, dst [][3]int, rows *mpi.Layout, src [][3]int, columns *mpi.Layout) error {
		return wait(mpi.Ialltoallw(c, dst, rows, src, columns))
	},
	"persistent": func(c *mpi.Comm, dst [][3]int, rows *mpi.Layout, src [][3]int, columns *mpi.Layout) error {
		p, err := mpi.AlltoallwInit(c, dst, rows, src, columns)
		return errors.Join(err, wait(p.Start()), p.Close())
	},
}

func (alltoallw alltoallwForm) transpose(t *testing.T, c *mpi.Comm, peers int, inPlace bool) error {
	const height = 3
	src, dst := make([][3]int, peers*height), make([][3]int, peers*height)
	for i := range src {
		src[i] = [3]int{c.Rank(), i % peers, i / peers}
	}
	if inPlace {
		dst = src
	}
	columns, rows := columnsAndRows(peers, height)
	err := alltoallw(c, dst, rows, src, columns)
	for i, got := range dst {
		assert.Equal(t, [3]int{i / height, c.Rank(), i % height}, got, "%d peers, in place %v, err %v", peers, inPlace, err)
	}
	return err
}

func TestAlltoallwTransposes(t *testing.T) {
	for name, form := range alltoallwForms {
		t.Run(name, form.test)
	}
}

func (alltoallw alltoallwForm) test(t *testing.T) {
	network := sim.New(sim.Config{Seed: 1, Faults: sim.Faults{Loss: 0.05}})
	require.NoError(t, mpitest.Simulate(network, 5, func(world *mpi.Comm, _ *sim.Host) error {
		side := world.Rank() % 2
		half, errSplit := world.Split(side, 0)
		inter, errInter := half.CreateInter(0, world, 1-side, 0)
		if err := errors.Join(errSplit, errInter); err != nil {
			return err
		}
		return errors.Join(
			alltoallw.transpose(t, world, 5, false), alltoallw.transpose(t, world, 5, true), alltoallw.transpose(t, inter, 2+side, false))
	}))
}

func TestReduceLocalPutsSrcFirst(t *testing.T) {
	append10 := mpi.NewOp(func(a, b int) int { return 10*a + b })
	dst := []int{1, 2, 3}
	require.NoError(t, mpi.ReduceLocal(dst, []int{7, 8, 9}, append10))
	assert.Equal(t, []int{71, 82, 93}, dst)
	assert.False(t, append10.IsCommutative())
	assert.True(t, append10.Commutative().IsCommutative())
	assert.True(t, mpi.Sum.IsCommutative())

	assert.ErrorContains(t, mpi.ReduceLocal(dst, dst[:2], mpi.Sum), "dst has 3 elements, and src 2")
	assert.ErrorContains(t, mpi.ReduceLocal(dst[1:], dst[:2], mpi.Sum), "overlap")
	assert.ErrorIs(t, mpi.ReduceLocal([]bool{true}, []bool{true}, mpi.Sum), mpi.ErrInvalid)
}
