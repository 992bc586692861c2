package router_test

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/router"
)

type vertex uint32

// neighbours makes a cube of six dimensions.
func neighbours(v vertex) []vertex { return []vertex{v ^ 1, v ^ 2, v ^ 4, v ^ 8, v ^ 16, v ^ 32} }

// search returns how many vertices are at each distance from the root. A rank knows only of the vertices that it owns.
func search(world *mpi.Comm, root vertex) (levels []int, err error) {
	seen, found := map[vertex]bool{}, []vertex{}
	r, err := router.New(world, router.Config[vertex]{
		Owner: func(v vertex) int { return int(v) % world.Size() },
		Handle: func(_ *router.Router[vertex], reached []vertex) error {
			for _, v := range reached {
				if !seen[v] {
					seen[v], found = true, append(found, v)
				}
			}
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	defer r.Close()

	var next []vertex
	if world.Rank() == 0 {
		next = append(next, root)
	}
	for {
		if err := r.Send(next...); err != nil {
			return nil, err
		}
		if err := r.Flush(); err != nil {
			return nil, err
		}
		count := []int{len(found)}
		if err := mpi.Allreduce(world, count, count, mpi.Sum); err != nil || count[0] == 0 {
			return levels, err
		}
		levels, next = append(levels, count[0]), next[:0]
		for _, v := range found {
			next = append(next, neighbours(v)...)
		}
		found = found[:0]
	}
}

// A breadth-first search sends each vertex that it reaches to its owner, and flushes after each level.
func Example() {
	err := mpitest.Loopback(3, func(world *mpi.Comm) error {
		levels, err := search(world, 0)
		if world.Rank() == 0 {
			fmt.Println(levels)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 6 15 20 15 6 1]
}
