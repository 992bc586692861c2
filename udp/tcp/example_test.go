package tcp_test

import (
	"errors"
	"fmt"
	"log"
	"net/netip"

	"github.com/verbena-mpi/verbena/udp/tcp"
)

// A link dials itself. No call blocks, so each is tried until it is not busy; a NIC would sleep on the link's descriptors.
func Example() {
	const dialled, accepted tcp.Token = 1, 2
	persist := func(call func() error) {
		err := call()
		for errors.Is(err, tcp.ErrBusy) {
			err = call()
		}
		if err != nil {
			panic(err)
		}
	}
	link, err := tcp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		log.Fatal(err)
	}
	defer link.Close()

	var client, server tcp.Conn
	buf, n := make([]byte, 64), 0
	persist(func() (err error) { client, err = link.Dial(link.Addr(), dialled); return err })
	persist(func() (err error) { server, err = link.Accept(accepted); return err })
	persist(func() (err error) { _, err = client.Write([]byte("hello")); return err })
	persist(func() (err error) { n, err = server.Read(buf); return err })
	fmt.Printf("%s\n", buf[:n])
	// Output: hello
}
