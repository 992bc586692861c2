package fault_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/fault"
)

// A socket sends itself three datagrams, and loses the second.
func ExampleParse() {
	plan, err := fault.Parse("drop nth=2")
	if err != nil {
		log.Fatal(err)
	}
	socket, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		log.Fatal(err)
	}
	link, err := plan.Wrap(socket, fault.Site{})
	if err != nil {
		log.Fatal(err)
	}
	defer link.Close()
	for _, word := range []string{"one", "two", "three"} {
		if _, err := link.Send([]udp.Run{{Addr: link.Addr(), Data: []byte(word), Segment: len(word)}}); err != nil {
			panic(err)
		}
	}
	for link.Tally()[0].Matched < 3 {
		for _, run := range link.Receive() {
			fmt.Printf("%s\n", run.Data)
		}
	}
	// Unordered output:
	// one
	// three
}
