package direct_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/offload/direct"
	"github.com/verbena-mpi/verbena/offload/kernel"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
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

// connect returns the two ends of a connection within one device.
func connect(ctx context.Context, device verbs.Device) (near, far *cm.Conn) {
	listener := must(cm.Listen(device, 7))
	defer listener.Close()
	accepted := make(chan *cm.Conn)
	go func() { accepted <- must(listener.Accept(ctx, cm.Config{})) }()
	near = must(cm.Dial(ctx, device, device.Addr(), 7, cm.Config{}))
	return near, <-accepted
}

// A node of a tree adds its child's number to its own, and sends the sum to its parent.
func Example() {
	const n = 8
	ctx := context.Background()
	link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
	device := must(softnic.Open(roce.New(link, roce.Config{}), host.System{}))
	defer device.Close()
	child, atChild := connect(ctx, device)
	parent, atParent := connect(ctx, device)
	src, dst, total := binary.NativeEndian.AppendUint64(nil, 2), make([]byte, n), make([]byte, n)

	own, sum := offload.Ref{Slot: offload.Src, Len: n}, offload.Ref{Slot: offload.Dst, Len: n}
	var b offload.Builder
	arrived := b.Recv(0, 0, sum)
	b.Send(1, 0, sum, b.Calc(sum, own, sum, arrived))
	list, err := b.Build()
	check(err)

	add, err := kernel.For(kernel.Sum, kernel.Uint64)
	check(err)
	plan, err := direct.NewQueue(device).Bind(list, direct.Binding{
		Endpoints: []direct.Endpoint{{QP: child.QP}, {QP: parent.QP}},
		Args:      offload.Args{Src: src, Dst: dst, Kernel: add},
		Timeout:   time.Minute,
	})
	check(err)
	err = plan.Start()
	check(err)

	check(atParent.PostRecv(verbs.RecvWR{Buf: total}))
	check(atChild.PostSend(verbs.SendWR{Buf: binary.NativeEndian.AppendUint64(nil, 3)}))
	must(atParent.RecvCQ.Wait(ctx, make([]verbs.Completion, 1)))
	err = plan.Wait(ctx)
	fmt.Println(binary.NativeEndian.Uint64(total), err)
	// Output: 5 <nil>
}
