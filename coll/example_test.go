package coll_test

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/coll"
)

// Rank 1 of four learns its part in an allreduce of one float64.
func ExampleBuild() {
	var setting coll.Setting
	if err := setting.Forced.Set("allreduce=doubling"); err != nil {
		log.Fatal(err)
	}
	group, err := coll.NewGroup(1, 4, setting)
	if err != nil {
		log.Fatal(err)
	}
	plan, err := coll.Build(&coll.Call{Shape: coll.Shape{Group: group, Kind: coll.Allreduce, Bytes: 8, Unit: 8, ElemSize: 8}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Choice, "exchanges with ranks", plan.List.Endpoints())
	// Output: doubling exchanges with ranks [0 3]
}
