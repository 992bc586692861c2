package rdmap_test

import (
	"fmt"

	"github.com/verbena-mpi/verbena/iwarp/rdmap"
)

// The segment of an RDMA Write of two bytes.
func ExampleHeader_Put() {
	write := rdmap.Header{Opcode: rdmap.Write, STag: 0xabc, Offset: 0x100, Last: true}
	segment := make([]byte, rdmap.TaggedLen+2)
	copy(write.Put(segment), "hi")
	fmt.Printf("%x\n", segment)
	// Output: c14000000abc00000000000001006869
}
