package verbs_test

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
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

// Two queue pairs of one device are connected by hand, and one writes to memory that the other's domain has registered.
func Example() {
	link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
	device := must(softnic.Open(roce.New(link, roce.Config{}), host.System{}))
	defer device.Close()
	pd, cq := must(device.AllocPD()), must(device.CreateCQ(verbs.CQConfig{}))
	config := verbs.QPConfig{Type: verbs.RC, SendCQ: cq, RecvCQ: cq}
	a, b := must(pd.CreateQP(config)), must(pd.CreateQP(config))
	for qp, peer := range map[verbs.QP]verbs.QP{a: b, b: a} {
		attr := verbs.QPAttr{Peer: device.Addr(), PeerQP: peer.Num()}
		for _, attr.State = range []verbs.State{verbs.Init, verbs.RTR, verbs.RTS} {
			check(qp.Modify(attr))
		}
	}

	memory := []byte("hello, ....")
	region := must(pd.RegisterMR(memory, verbs.RemoteWrite))
	check(a.PostSend(verbs.SendWR{ID: 1, Opcode: verbs.Write, Buf: []byte("RDMA"), RemoteAddr: 7, RKey: region.RKey()}))
	var done [1]verbs.Completion
	must(cq.Wait(context.Background(), done[:]))
	fmt.Printf("%d %v: %s\n", done[0].ID, done[0].Status, memory)
	// Output: 1 success: hello, RDMA
}
