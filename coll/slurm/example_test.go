package slurm_test

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/coll/slurm"
)

func ExampleExpand() {
	fmt.Println(slurm.Expand("login,node[08-10]"))
	// Output: [login node08 node09 node10] <nil>
}

func ExampleParse() {
	topology, err := slurm.Parse("topology.conf", []byte(`
SwitchName=rack1 Nodes=node[01-16]
SwitchName=rack2 Nodes=node[17-32]
SwitchName=spine Switches=rack[1-2]`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(topology.Switches([][]string{{"node01"}, {"node20"}, {"node02"}}))
	// Output: [[0 1 0]] <nil>
}
