package iwarp_test

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/udp/tcp"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// greet sends a message from a device to itself, and closes it.
func greet(device verbs.Device) {
	defer device.Close()
	ctx, buf := context.Background(), make([]byte, 5)
	listener := must(cm.Listen(device, 7))
	go func() {
		check(must(listener.Accept(ctx, cm.Config{})).PostSend(verbs.SendWR{Buf: []byte("hello")}))
	}()
	conn := must(cm.Dial(ctx, device, device.Addr(), 7, cm.Config{Prepare: func(conn *cm.Conn, _ *verbs.ConnParams) error {
		return conn.PostRecv(verbs.RecvWR{Buf: buf}) // on TCP, a message that finds no receive ends the connection
	}}))
	must(conn.RecvCQ.Wait(ctx, make([]verbs.Completion, 1)))
	fmt.Printf("%s\n", buf)
}

func ExampleNewTCP() {
	link := must(tcp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
	greet(must(softnic.Open(iwarp.NewTCP(link, iwarp.TCPConfig{}), host.System{})))
	// Output: hello
}

func ExampleNewUDP() {
	link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
	greet(must(softnic.Open(iwarp.NewUDP(link, iwarp.UDPConfig{}), host.System{})))
	// Output: hello
}
