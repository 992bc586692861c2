package workload_test

import (
	"fmt"
	"log"
	"time"

	"github.com/verbena-mpi/verbena/mpi/workload"
	"github.com/verbena-mpi/verbena/udp/sim"
)

// Four ranks send a megabyte each to a fifth, whose link of 1 Gbit/s they share.
func ExampleJob_RunFlows() {
	flows, err := workload.Traffic{Pattern: workload.Incast, Ranks: 5, Sizes: []int64{1e6}}.Flows()
	if err != nil {
		log.Fatal(err)
	}
	job := workload.Job{Network: sim.New(sim.Config{Rate: 1e9}), Ranks: 5}
	outcome, err := job.RunFlows(flows)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(outcome.Flows), "flows take about", outcome.Elapsed.Round(10*time.Millisecond))
	// Output: 4 flows take about 30ms
}
