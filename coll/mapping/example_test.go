package mapping_test

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/coll/mapping"
)

// Two hosts have two ranks each. The vertices that talk most come to share one.
func Example() {
	hosts := []int32{0, 0, 1, 1}
	machine, err := mapping.NewMachine(len(hosts), coll.Topology{Hosts: hosts})
	if err != nil {
		log.Fatal(err)
	}
	edges := []mapping.Edge{{From: 0, To: 2, Weight: 100}, {From: 1, To: 3, Weight: 100}, {From: 0, To: 1, Weight: 1}}
	ranks, err := machine.Map(4, edges)
	if err != nil {
		log.Fatal(err)
	}
	for _, edge := range edges {
		fmt.Println(edge, "stays on a host:", hosts[ranks[edge.From]] == hosts[ranks[edge.To]])
	}
	// Output:
	// {0 2 100} stays on a host: true
	// {1 3 100} stays on a host: true
	// {0 1 1} stays on a host: false
}
