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
)

// A client reads a server's memory, while the server makes no call.
func Example() {
	const service = 7
	ctx := context.Background()
	open := func() (verbs.Device, verbs.PD, verbs.CQ) {
		link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
		device := must(softnic.Open(roce.New(link, roce.Config{}), host.System{}))
		return device, must(device.AllocPD()), must(device.CreateCQ(verbs.CQConfig{}))
	}

	// The server gives each client a queue pair, and the key to its greeting.
	server, serverPD, serverCQ := open()
	defer server.Close()
	greeting := must(serverPD.RegisterMR([]byte("hello, RDMA"), verbs.RemoteRead))
	must(server.Listen(service, func(e verbs.Engine, _ verbs.ConnRequest) (verbs.QP, []byte, error) {
		qp, err := e.CreateQP(serverPD, verbs.QPConfig{SendCQ: serverCQ, RecvCQ: serverCQ})
		return qp, binary.BigEndian.AppendUint32(nil, uint32(greeting.RKey)), err
	}))

	client, pd, cq := open()
	defer client.Close()
	qp := must(pd.CreateQP(verbs.QPConfig{SendCQ: cq, RecvCQ: cq}))
	key := must(qp.Connect(ctx, server.Addr(), verbs.ConnParams{Service: service}))

	buf := make([]byte, 11)
	if err := qp.PostSend(verbs.SendWR{Opcode: verbs.Read, Buf: buf, RKey: verbs.RKey(binary.BigEndian.Uint32(key))}); err != nil {
		panic(err)
	}
	var done [1]verbs.Completion
	must(cq.Wait(ctx, done[:]))
	fmt.Printf("%v: %v: %s\n", done[0].Opcode, done[0].Status, buf)
	// Output: RDMA READ: success: hello, RDMA
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
