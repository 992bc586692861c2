package mpa_test

import (
	"fmt"

	"github.com/verbena-mpi/verbena/iwarp/mpa"
)

// A reader gets a segment only when the whole of its frame has come.
func ExampleNext() {
	framer := mpa.Framer{CRC: true}
	stream := framer.Append(nil, []byte("header, "), []byte("payload"))
	for _, arrived := range []int{10, len(stream)} {
		segment, n, err := mpa.Next(stream[:arrived], true)
		fmt.Printf("%q %d %v\n", segment, n, err)
	}
	// Output:
	// "" 0 <nil>
	// "header, payload" 24 <nil>
}
