package mpi_test

import (
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/mpi"
)

// Each rank draws a ticket from a counter of rank 0's.
func ExampleAllocateWin() {
	runRanks(4, func(world *mpi.Comm) error {
		win, err := mpi.AllocateWin[int64](world, 1)
		if err != nil {
			return err
		}
		defer win.Close()

		var ticket int64
		err = errors.Join(win.Lock(0, mpi.Shared), win.FetchAndOp(&ticket, 1, 0, 0, mpi.Sum), win.Unlock(0))
		check(err)
		drawn := []int64{1 << ticket}
		err = mpi.Allreduce(world, drawn, drawn, mpi.Sum)
		report(world, fmt.Sprintf("%b", drawn[0]))
		return err
	})
	// Output: 1111
}

// Each rank adds a vector to column 7 of rank 0's matrix.
func ExampleWin_At() {
	runRanks(2, func(world *mpi.Comm) error {
		const rows, target = 2, 0
		matrix, vector := make([]float64, rows*100), []float64{1, 2}
		win, errWin := mpi.CreateWin(world, matrix)
		check(errWin)
		check(win.Fence())
		column := mpi.Strided[float64](nil, rows, 1, 100)
		err := win.At(target, 7).Shaped(column).Accumulate(mpi.Contiguous(vector), mpi.Sum)
		err = errors.Join(err, win.Fence(), win.Free())
		report(world, matrix[7], matrix[107])
		return err
	})
	// Output: 2 4
}

func ExampleWin_Ilock() {
	runRanks(2, func(world *mpi.Comm) error {
		memory, block, target := make([]int, 2), []int{world.Rank(), 7}, 1-world.Rank()
		win, errWin := mpi.CreateWin(world, memory)
		check(errWin)
		err := win.Ilock(target, mpi.Exclusive).Free()
		check(err)
		err = win.Put(block, target, 0)
		check(err)
		unlocked := win.Iunlock(target)
		compute()
		_, err = unlocked.Wait()
		err = errors.Join(err, win.Free())
		report(world, memory)
		return err
	})
	// Output: [1 7]
}

// Rank 0 has rank 1 count a key twice.
func ExampleWin_Handle() {
	runRanks(2, func(world *mpi.Comm) error {
		const insert, target = 0, 1
		win, errWin := mpi.AllocateWin[byte](world, 0)
		check(errWin)
		counts := map[string]byte{}
		win.Handle(insert, func(_ int, key []byte) ([]byte, error) {
			counts[string(key)]++
			return []byte{counts[string(key)]}, nil
		})
		check(world.Barrier())
		if world.Rank() == 0 {
			key, reply := []byte("apple"), make([]byte, 8)
			check(win.LockAll())
			err := win.Invoke(key, target, insert)
			check(err)
			status, err := win.Rinvoke(reply, key, target, insert).Wait()
			check(errors.Join(err, win.UnlockAll()))
			fmt.Printf("%d\n", reply[:status.Count])
		}
		return win.Free()
	})
	// Output: [2]
}
