package main

import (
	"fmt"

	"github.com/verbena-mpi/verbena/mpi/mpitest"
)

func Example() {
	if err := mpitest.Loopback(4, hello); err != nil {
		fmt.Println(err)
	}
	// Output:
	// hello from rank 0 of 4
	// hello from rank 1 of 4
	// hello from rank 2 of 4
	// hello from rank 3 of 4
	// the ranks add up to 6
}
