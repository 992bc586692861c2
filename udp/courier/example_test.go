package courier_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/courier"
)

// The result serves wherever the socket would. A short message does not wait for the courier.
func ExampleWrap() {
	socket, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		log.Fatal(err)
	}
	link := courier.Wrap(socket)
	defer link.Close()
	sent, err := link.Send([]udp.Run{{Addr: link.Addr(), Data: []byte("hello"), Segment: 5}})
	fmt.Println(sent, "sent,", link.Carried(), "by the courier:", err)
	// Output: 1 sent, 0 by the courier: <nil>
}
