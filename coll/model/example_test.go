package model_test

import (
	"fmt"
	"log"
	"time"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/coll/model"
)

// A root sends a megabyte to each of 15 other hosts, and then once, down a pipeline.
func Example() {
	cluster, err := model.NewCluster(16, coll.Topology{})
	if err != nil {
		log.Fatal(err)
	}
	machine := model.Machine{Host: model.Link{Rate: 10 * model.Gbit, Delay: time.Microsecond}}
	for _, choice := range []coll.Choice{{Algorithm: coll.Knomial, Radix: 16}, {Algorithm: coll.Chain, Segment: 32 << 10}} {
		program, err := cluster.Compile(model.Call{Kind: coll.Bcast, Bytes: 1 << 20}, choice)
		if err != nil {
			log.Fatal(err)
		}
		times, err := program.Run(machine, nil)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(choice, times.Last().Round(time.Millisecond))
	}
	// Output:
	// knomial:16 13ms
	// chain/32K 1ms
}
