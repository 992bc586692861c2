package cm_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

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

// A listener admits only the diallers that speak its version. Both sides share a device here only for brevity.
func Example() {
	const service = 7
	ctx := context.Background()
	link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
	device := must(softnic.Open(roce.New(link, roce.Config{}), host.System{}))
	defer device.Close()

	listener := must(cm.Listen(device, service))
	go func() {
		for {
			request, err := listener.Next(ctx)
			switch {
			case err != nil:
				return
			case string(request.PrivateData) == "v2":
				must(request.Accept(cm.Config{Params: verbs.ConnParams{PrivateData: []byte("welcome")}}))
			default:
				check(request.Reject([]byte("too old")))
			}
		}
	}()

	dial := func(version string) (*cm.Conn, error) {
		return cm.Dial(ctx, device, device.Addr(), service, cm.Config{Params: verbs.ConnParams{PrivateData: []byte(version)}})
	}
	_, err := dial("v1")
	fmt.Println(errors.Is(err, verbs.ErrRejected))
	conn := must(dial("v2"))
	defer conn.Close()
	fmt.Printf("%s\n", conn.PeerData)
	// Output:
	// true
	// welcome
}
