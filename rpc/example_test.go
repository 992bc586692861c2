package rpc_test

import (
	"bytes"
	"context"
	"fmt"

	"github.com/verbena-mpi/verbena/rpc"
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

type Terms struct{ A, B int }

var Add = rpc.NewMethod[Terms, int]("add")

func Example() {
	ctx, key, address := context.Background(), []byte("a shared secret"), "127.0.0.1:0"
	server, err := rpc.Listen(address, key)
	check(err)
	defer server.Close()
	Add.Handle(server, func(_ context.Context, t Terms) (int, error) { return t.A + t.B, nil })

	address = server.Addr().String()
	client, err := rpc.Dial(ctx, address, key)
	check(err)
	defer client.Close()
	sum, err := Add.Call(ctx, client, Terms{2, 3})
	fmt.Println(sum, err)
	// Output: 5 <nil>
}

type Copy struct{ From, To rpc.Bulk }

var Capitalise = rpc.NewMethod[Copy, int]("capitalise")

// The server reads and writes the caller's memory.
func ExampleBulk() {
	ctx, key := context.Background(), []byte("a shared secret")
	server := must(rpc.Listen("127.0.0.1:0", key))
	defer server.Close()
	Capitalise.Handle(server, func(_ context.Context, args Copy) (int, error) {
		buf := make([]byte, args.From.Size())
		n, err := args.From.ReadAt(buf, 0)
		if err != nil {
			return 0, err
		}
		return args.To.WriteAt(bytes.ToUpper(buf[:n]), 0)
	})

	client := must(rpc.Dial(ctx, server.Addr().String(), key))
	defer client.Close()
	in, out := []byte("hello"), make([]byte, 64)
	n, err := Capitalise.Call(ctx, client, Copy{rpc.Readable(in), rpc.Writable(out)})
	fmt.Println(string(out[:n]), err)
	// Output: HELLO <nil>
}
