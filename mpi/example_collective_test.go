package mpi_test

import (
	"sync"

	"github.com/verbena-mpi/verbena/mpi"
)

// A collective blocks, returns a request, or is made once and started many times.
func ExampleAllreduce() {
	runRanks(4, func(c *mpi.Comm) error {
		const steps = 3
		dst, src := make([]int, 2), []int{1, c.Rank()}
		err := mpi.Allreduce(c, dst, src, mpi.Sum)
		check(err)
		report(c, dst)

		src[0]++
		request := mpi.Iallreduce(c, dst, src, mpi.Sum)
		compute()
		_, err = request.Wait()
		check(err)
		report(c, dst)

		sum, err := mpi.AllreduceInit(c, dst, src, mpi.Sum)
		check(err)
		defer sum.Close()
		for range steps {
			src[0]++
			_, err = sum.Start().Wait()
			check(err)
		}
		report(c, dst)
		return nil
	})
	// Output:
	// [4 6]
	// [8 6]
	// [20 6]
}

// Each goroutine reduces one layer, in whatever order they happen to run.
func ExampleComm_Keyed() {
	runRanks(3, func(c *mpi.Comm) error {
		layers := [][]int{{1}, {2, 3}}
		var group sync.WaitGroup
		for i, layer := range layers {
			group.Go(func() { check(mpi.Allreduce(c.Keyed(i), layer, layer, mpi.Sum)) })
		}
		group.Wait()
		report(c, layers)
		return nil
	})
	// Output: [[3] [6 9]]
}

// Each of six ranks learns who its four neighbours are. The second dimension does not wrap, so one block stays as it was.
func ExampleComm_CartCreate() {
	runRanks(6, func(world *mpi.Comm) error {
		dims, err := mpi.DimsCreate(world.Size(), 0, 0)
		check(err)
		cart, err := world.CartCreate(mpi.Grid{Dims: dims, Periodic: []bool{true, false}}, true)
		check(err)
		defer cart.Close()
		coords, err := cart.CartCoords(cart.Rank())
		check(err)
		me := cart.Rank()
		halo, rim := []int{-1, -1, -1, -1}, []int{me, me, me, me}
		err = mpi.NeighbourAlltoall(cart, halo, rim)
		report(cart, dims, coords, halo)
		return err
	})
	// Output: [3 2] [0 0] [4 2 -1 1]
}

// Ranks in a ring fill the first and last column of a field from their neighbours' rims.
func ExampleNeighbourAlltoallw() {
	runRanks(3, func(world *mpi.Comm) error {
		const height, width = 2, 4
		line, err := world.CartCreate(mpi.Grid{Dims: []int{world.Size()}, Periodic: []bool{true}}, false)
		check(err)
		defer line.Close()
		field := make([]int, height*width)
		for i := range field {
			field[i] = 10*line.Rank() + i
		}
		column := func(j int) (runs mpi.Blocks) {
			for i := range height {
				runs.Counts, runs.Offsets = append(runs.Counts, 1), append(runs.Offsets, i*width+j)
			}
			return runs
		}
		halo, rim := mpi.NewLayout(column(0), column(width-1)), mpi.NewLayout(column(1), column(width-2))
		err = mpi.NeighbourAlltoallw(line, field, halo, field, rim)
		report(line, field[:width], field[width:])
		return err
	})
	// Output: [22 1 2 11] [26 5 6 15]
}
