package mpi_test

import (
	"fmt"
	"log"
	"time"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
)

// runRanks stands in for [mpi.Run] and a launcher.
func runRanks(n int, f func(world *mpi.Comm) error) { check(mpitest.Loopback(n, f)) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// report prints from rank 0 alone.
func report(c *mpi.Comm, values ...any) {
	if c.Rank() == 0 {
		fmt.Println(values...)
	}
}

// compute is work that makes no call of the library.
func compute() { time.Sleep(time.Millisecond) }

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
