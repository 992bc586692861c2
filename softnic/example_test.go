package softnic_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

// A client reads a server's memory, while the server makes no call.
func Example() {
	const service = 7
	ctx := context.Background()
	open := func() verbs.Device {
		link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
		return must(softnic.Open(roce.New(link, roce.Config{}), host.System{}))
	}
	server, client := open(), open()
	defer server.Close()
	defer client.Close()

	// The server answers a client with the key to its greeting.
	listener := must(cm.Listen(server, service))
	go func() {
		must(listener.Accept(ctx, cm.Config{Prepare: func(conn *cm.Conn, params *verbs.ConnParams) error {
			greeting := must(conn.PD.RegisterMR([]byte("hello, RDMA"), verbs.RemoteRead))
			params.PrivateData = binary.BigEndian.AppendUint32(nil, uint32(greeting.RKey()))
			return nil
		}}))
	}()

	conn := must(cm.Dial(ctx, client, server.Addr(), service, cm.Config{}))
	defer conn.Close()
	buf, key := make([]byte, 11), verbs.RKey(binary.BigEndian.Uint32(conn.PeerData))
	if err := conn.PostSend(verbs.SendWR{Opcode: verbs.Read, Buf: buf, RKey: key}); err != nil {
		panic(err)
	}
	var done [1]verbs.Completion
	must(conn.SendCQ.Wait(ctx, done[:]))
	fmt.Printf("%v: %v: %s\n", done[0].Opcode, done[0].Status, buf)
	// Output: RDMA READ: success: hello, RDMA
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
