package udp_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/verbena-mpi/verbena/udp"
)

// A socket sends itself a datagram, and polls for it.
func ExampleListen() {
	link, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		log.Fatal(err)
	}
	defer link.Close()
	if _, err := link.Send([]udp.Run{{Addr: link.Addr(), Data: []byte("hello"), Segment: 5}}); err != nil {
		panic(err)
	}
	var runs []udp.Run
	for len(runs) == 0 {
		runs = link.Receive()
	}
	fmt.Printf("%s\n", runs[0].Data)
	// Output: hello
}

func ExampleRun_Datagrams() {
	run := udp.Run{Data: []byte("onetwosixa"), Segment: 3}
	for i, datagram := range run.Datagrams() {
		fmt.Printf("%d %s\n", i, datagram)
	}
	// Output:
	// 0 one
	// 1 two
	// 2 six
	// 3 a
}
