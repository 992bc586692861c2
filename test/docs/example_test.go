package docs

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
)

// These examples change the whole process, so they cannot be among the tests of their packages.

func main() {
	mpi.Run(func(world *mpi.Comm) error {
		sum := []float64{float64(world.Rank())}
		request := mpi.Iallreduce(world, sum, sum, mpi.Sum)
		compute()
		_, err := request.Wait()
		return err
	})
}

func compute() { fmt.Println("computing") }

func Example_program() {
	main()
	// Output: computing
}

func Example_options() {
	solve := func(world *mpi.Comm) error {
		fmt.Println("rank", world.Rank(), "of", world.Size())
		return nil
	}
	mpi.Run(solve, mpi.WithPorts(50000, 50099))
	// Output: rank 0 of 1
}

var relay = coll.Register(coll.Definition{Name: "relay", Forms: map[coll.Kind]func(*coll.Steps){
	coll.Bcast: func(s *coll.Steps) {
		if s.Rank != s.Root {
			s.Recv((s.Rank+s.Size-1)%s.Size, s.Dst[0])
		}
		if next := (s.Rank + 1) % s.Size; next != s.Root {
			s.Send(next, s.Dst[0])
		}
	},
}})

func Example_algorithm() {
	err := mpitest.Loopback(4, func(world *mpi.Comm) error {
		view, err := world.Using("bcast=relay")
		if err != nil {
			return err
		}
		word := []int{world.Rank()}
		if err = mpi.Bcast(view, word, 1); world.Rank() == 0 {
			fmt.Println(word, view.Algorithm().Algorithm == relay)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1] true
}
