package cache_test

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/verbs"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func Example() {
	open := func() verbs.Device {
		link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
		return must(cache.Open(link, []byte("sixteen or more bytes")))
	}
	ctx, here, there := context.Background(), open(), open()
	defer here.Close()
	defer there.Close()
	server := must(cache.Listen(there, cache.Config{}))
	defer server.Close()
	client := must(cache.Dial(ctx, here, there.Addr()))
	defer client.Close()

	fmt.Println(client.Set(ctx, "colour", []byte("violet"), time.Hour))
	fmt.Printf("%s\n", must(client.Get(ctx, "colour")))
	// Output:
	// <nil>
	// violet
}
