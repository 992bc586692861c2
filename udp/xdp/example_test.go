package xdp_test

import (
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"

	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/xdp"
)

// A program takes XDP where it can, and otherwise a socket. Loopback never has it.
func ExampleListen() {
	addr := netip.MustParseAddrPort("127.0.0.1:0")
	var link udp.Link
	link, err := xdp.Listen(addr)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, os.ErrPermission) || errors.Is(err, xdp.ErrTaken) {
		link, err = udp.Listen(addr)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer link.Close()
	fmt.Printf("%T\n", link)
	// Output: *udp.Socket
}
