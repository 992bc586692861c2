package dgram_test

import (
	"fmt"

	"github.com/verbena-mpi/verbena/iwarp/dgram"
)

func Example() {
	segment := []byte("a DDP segment")
	packet := make([]byte, dgram.Overhead+len(segment))
	sent := dgram.Header{Kind: dgram.Reliable, DestQP: 2, SrcQP: 3, Seq: 7}
	sent.Put(packet)
	dgram.Seal(packet, segment)

	var received dgram.Header
	body, err := received.Parse(packet)
	fmt.Println(received == sent, string(body), err)

	packet[dgram.HeaderLen]++
	_, err = received.Parse(packet)
	fmt.Println(err)
	// Output:
	// true a DDP segment <nil>
	// dgram: wrong CRC
}
