package mpi_test

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
)

// Each rank passes its number to the next. A real program gives the function to [mpi.Run].
func Example() {
	err := mpitest.Loopback(4, func(world *mpi.Comm) error {
		sent := mpi.Isend(world, []int{world.Rank()}, (world.Rank()+1)%world.Size(), 0)
		got := make([]int, 1)
		status, err := mpi.Recv(world, got, mpi.AnySource, 0)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println("rank 0 got", got, "from rank", status.Source)
		}
		_, err = sent.Wait()
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: rank 0 got [3] from rank 3
}

func ExampleIallreduce() {
	err := mpitest.Loopback(4, func(world *mpi.Comm) error {
		sums := []float64{1, float64(world.Rank())}
		request := mpi.Iallreduce(world, sums, sums, mpi.Sum)
		// The NIC finishes the sum while the rank does other work here.
		if _, err := request.Wait(); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(sums)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [4 6]
}
