package mpidev_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/verbena-mpi/verbena/mpidev"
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

// Two devices without a job meet, and one leaves a message as it goes. They share a NIC here only for brevity.
func Example_embedding() {
	ctx := context.Background()
	link, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	check(err)
	nic, err := softnic.Open(roce.New(link, roce.Config{}), host.System{})
	check(err)
	defer nic.Close()
	server, err := mpidev.Open(nic, mpidev.Config{Service: 1, Events: true})
	check(err)
	defer server.Close()

	client := must(mpidev.Open(nic, mpidev.Config{Service: 2}))
	peer, err := client.AddPeer(server.Address())
	check(err)
	err = client.Mailbox().Send([]byte("hello"), mpidev.ByteType, peer, 0)
	check(errors.Join(err, client.Close()))

	buf := make([]byte, 64)
	event, err := server.NextEvent(ctx)
	check(err)
	status, err := server.Mailbox().Recv(buf, mpidev.ByteType, event.Peer, mpidev.AnyTag)
	check(err)
	fmt.Printf("peer %d says %s\n", status.Source, buf[:status.Count])
	went := must(server.NextEvent(ctx))
	fmt.Println(went.Err, errors.Is(went.Err, mpidev.ErrLeft))
	// Output:
	// peer 1 says hello
	// mpi: peer 1: it has left true
}

func ExampleDevice_NewContext() {
	link := must(udp.Listen(netip.MustParseAddrPort("127.0.0.1:0")))
	nic := must(softnic.Open(roce.New(link, roce.Config{}), host.System{}))
	defer nic.Close()
	device := must(mpidev.Open(nic, mpidev.Config{}))
	defer device.Close()

	members := []int32{0} // a device without a job is its own peer 0
	urgent, err := device.NewContext(mpidev.ContextConfig{ID: 1, Members: members, Priority: verbs.High})
	check(err)
	fmt.Println(urgent.Priority() == verbs.High)
	// Output: true
}
