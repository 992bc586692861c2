package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
)

// Rank 0 takes a message from each of the others, in the order in which they come.
func ExampleWaitAny() {
	received := 0
	use := func(message []byte) { received += len(message) }
	runRanks(4, func(world *mpi.Comm) error {
		if world.Rank() > 0 {
			return mpi.Send(world, make([]byte, world.Rank()), 0, 0)
		}
		var bufs [3][10]byte
		var requests []mpi.Request
		for i := range bufs {
			requests = append(requests, mpi.Irecv(world, bufs[i][:], i+1, 0))
		}
		for {
			i, status, err := mpi.WaitAny(requests)
			if err != nil || i == mpi.None {
				return err
			}
			use(bufs[i][:status.Count])
		}
	})
	fmt.Println(received, "bytes")
	// Output: 6 bytes
}

func ExampleComm_WithContext() {
	runRanks(1, func(world *mpi.Comm) error {
		ctx, buf := context.Background(), make([]byte, 8)
		ctx, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
		_, err := mpi.Recv(world.WithContext(ctx), buf, mpi.AnySource, 0)
		fmt.Println(errors.Is(err, mpi.ErrCancelled), errors.Is(err, context.DeadlineExceeded))
		return nil
	})
	// Output: true true
}

// Each rank sends its last column but one to the right, where it becomes the first.
func ExampleStrided() {
	runRanks(2, func(world *mpi.Comm) error {
		const rows, width = 2, 4
		left, right := 1-world.Rank(), 1-world.Rank()
		grid := make([]int, rows*width)
		for i := range grid {
			grid[i] = 10*world.Rank() + i
		}
		halo, edge := mpi.Strided(grid, rows, 1, width), mpi.Strided(grid[width-2:], rows, 1, width)
		_, err := halo.Sendrecv(world, left, 0, edge, right, 0)
		report(world, grid[:width], grid[width:])
		return err
	})
	// Output: [12 1 2 3] [16 5 6 7]
}
