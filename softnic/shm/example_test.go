package shm_test

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/shm"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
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

// Devices of one host that have the same key talk through shared memory, where the system has it.
func ExampleWrap() {
	ctx, key := context.Background(), []byte("a shared secret")
	open := func() verbs.Device {
		link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
		transport := shm.Wrap(roce.New(link, roce.Config{Key: key}), shm.Config{Key: key})
		device, err := softnic.Open(transport, host.System{})
		check(err)
		return device
	}
	server, client := open(), open()
	defer server.Close()
	defer client.Close()

	listener := must(cm.Listen(server, 7))
	go func() { check(must(listener.Accept(ctx, cm.Config{})).PostSend(verbs.SendWR{Buf: []byte("hello")})) }()
	conn, buf := must(cm.Dial(ctx, client, server.Addr(), 7, cm.Config{})), make([]byte, 5)
	check(conn.PostRecv(verbs.RecvWR{Buf: buf}))
	must(conn.RecvCQ.Wait(ctx, make([]verbs.Completion, 1)))
	shared := client.Counters().SharedBytesReceived > 0
	fmt.Println(string(buf), shared == shm.Available)
	// Output: hello true
}
