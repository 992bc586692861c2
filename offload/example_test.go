package offload_test

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/offload"
)

// A node of a tree adds its child's number to its own, and sends the sum to its parent. Package direct runs such a list.
func ExampleBuilder() {
	const child, parent, tag = 0, 1, 0
	own, sum := offload.Ref{Slot: offload.Src, Len: 8}, offload.Ref{Slot: offload.Dst, Len: 8}
	var b offload.Builder
	arrived := b.Recv(child, tag, sum)
	added := b.Calc(sum, own, sum, arrived)
	b.Send(parent, tag, sum, added)
	list, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(list)
	// Output:
	// 1: RECV (Dst, 0, 8) from endpoint 0, tag 0
	// 2: CALC (Dst, 0, 8) = (Src, 0, 8) op (Dst, 0, 8) after [1]
	// 3: SEND (Dst, 0, 8) to endpoint 1, tag 0 after [2]
}
