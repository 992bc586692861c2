// Hello has each rank greet rank 0, and then all of them add up their numbers.
//
//	verbena run -n 4 ./examples/hello
package main

import (
	"fmt"

	"github.com/verbena-mpi/verbena/mpi"
)

func main() { mpi.Run(hello) }

func hello(world *mpi.Comm) error {
	if err := greet(world); err != nil {
		return err
	}
	sum := []int{world.Rank()}
	if err := mpi.Allreduce(world, sum, sum, mpi.Sum); err != nil {
		return err
	}
	if n := world.Size(); sum[0] != n*(n-1)/2 {
		return fmt.Errorf("%d ranks cannot add up to %d", n, sum[0])
	}
	if world.Rank() == 0 {
		fmt.Println("the ranks add up to", sum[0])
	}
	return nil
}

// greet has rank 0 do all the printing, so that the lines come in order.
func greet(world *mpi.Comm) error {
	const tag = 0
	greeting := fmt.Appendf(nil, "hello from rank %d of %d", world.Rank(), world.Size())
	if world.Rank() != 0 {
		return mpi.Send(world, greeting, 0, tag)
	}
	fmt.Printf("%s\n", greeting)
	buf := make([]byte, 100)
	for source := 1; source < world.Size(); source++ {
		status, err := mpi.Recv(world, buf, source, tag)
		if err != nil {
			return err
		}
		fmt.Printf("%s\n", buf[:status.Count])
	}
	return nil
}
