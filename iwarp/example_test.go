package iwarp_test

import (
	"fmt"
	"log"

	"github.com/verbena-mpi/verbena/iwarp/mpa"
	"github.com/verbena-mpi/verbena/iwarp/rdmap"
)

// A Send goes into a TCP stream, and comes out again.
func Example() {
	send := rdmap.Header{Opcode: rdmap.Send, MSN: 1, Last: true}
	header := make([]byte, send.Opcode.HeaderLen())
	send.Put(header)
	framer := mpa.Framer{CRC: true}
	stream := framer.Append(nil, header, []byte("hello"))

	segment, _, err := mpa.Next(stream, true)
	if err != nil {
		log.Fatal(err)
	}
	var received rdmap.Header
	payload, fault := received.Parse(segment)
	if fault != rdmap.None {
		log.Fatal(fault)
	}
	fmt.Printf("%v %d: %s\n", received.Opcode, received.MSN, payload)
	// Output: Send 1: hello
}
