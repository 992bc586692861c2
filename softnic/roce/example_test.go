package roce_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

// A device with a key admits only those that have the same.
func ExampleNew() {
	open := func(key string) verbs.Device {
		link, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
		if err != nil {
			log.Fatal(err)
		}
		device, err := softnic.Open(roce.New(link, roce.Config{Key: []byte(key)}), host.System{})
		if err != nil {
			log.Fatal(err)
		}
		return device
	}
	server, stranger := open("a shared secret"), open("a guess")
	defer server.Close()
	defer stranger.Close()
	if _, err := cm.Listen(server, 7); err != nil {
		panic(err)
	}
	_, err := cm.Dial(context.Background(), stranger, server.Addr(), 7, cm.Config{})
	fmt.Println(errors.Is(err, verbs.ErrRejected), server.Counters().Refused > 0)
	// Output: true true
}
