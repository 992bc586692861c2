package softnic_test

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/capture"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

var anyPort = netip.MustParseAddrPort("127.0.0.1:0")

// A device sends a message to itself.
func Example_send() {
	ctx := context.Background()
	link, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	check(err)
	device, err := softnic.Open(roce.New(link, roce.Config{}), host.System{})
	check(err)
	defer device.Close()

	listener, err := cm.Listen(device, 7)
	check(err)
	received := make(chan string)
	go func() {
		buf := make([]byte, 5)
		conn, err := listener.Accept(ctx, cm.Config{})
		check(err)
		err = conn.PostRecv(verbs.RecvWR{Buf: buf})
		check(err)
		must(conn.RecvCQ.Wait(ctx, make([]verbs.Completion, 1)))
		received <- string(buf)
	}()

	serverAddr := device.Addr()
	conn, err := cm.Dial(ctx, device, serverAddr, 7, cm.Config{})
	check(err)
	err = conn.PostSend(verbs.SendWR{Opcode: verbs.Send, Buf: []byte("hello")})
	check(err)
	var done [1]verbs.Completion
	_, err = conn.SendCQ.Wait(ctx, done[:])
	check(err)
	fmt.Println(done[0].Status, <-received)
	// Output: success hello
}

// greet serves a device: it sends a word to the first who dials.
func greet(device verbs.Device) {
	listener := must(cm.Listen(device, 7))
	go func() {
		conn := must(listener.Accept(context.Background(), cm.Config{}))
		check(conn.PostSend(verbs.SendWR{Buf: []byte("hello")}))
	}()
}

// printGreeting prints what greet sends.
func printGreeting(conn *cm.Conn) {
	buf := make([]byte, 5)
	check(conn.PostRecv(verbs.RecvWR{Buf: buf}))
	must(conn.RecvCQ.Wait(context.Background(), make([]verbs.Completion, 1)))
	fmt.Printf("%s\n", buf)
}

// A device with two rails connects on the second. Real ones are on different interfaces.
func Example_rails() {
	ctx, key := context.Background(), []byte("a shared secret")
	first, second := must(udp.Listen(anyPort)), must(udp.Listen(anyPort))
	link, err := udp.Bond(first, second)
	check(err)
	device, err := softnic.Open(roce.New(link, roce.Config{Key: key}), host.System{})
	check(err)
	defer device.Close()
	rails := device.Rails()
	greet(device)

	serverRails := rails
	conn, err := cm.Dial(ctx, device, serverRails[0], 7, cm.Config{
		Params: verbs.ConnParams{Rails: serverRails, Rail: 1},
	})
	check(err)
	printGreeting(conn)
	// Output: hello
}

// A device loses its first SEND, and records that.
func Example_captureAndFaults() {
	dir := must(os.MkdirTemp("", "capture"))
	defer os.RemoveAll(dir)
	path, addr := filepath.Join(dir, "verbs.pcapng"), anyPort

	plan, err := fault.Parse("drop opcode=send nth=1")
	check(err)
	recorder, err := capture.Create(path, 0, nil)
	check(err)
	defer recorder.Close()

	socket, err := udp.Listen(addr)
	check(err)
	faulty, err := plan.Wrap(socket, fault.Site{})
	check(err)
	device, err := softnic.Open(roce.New(recorder.Wrap(faulty, capture.RoCE), roce.Config{}), host.System{})
	check(err)
	greet(device)
	printGreeting(must(cm.Dial(context.Background(), device, device.Addr(), 7, cm.Config{})))
	check(device.Close())

	report := plan.Describe(faulty.Tally())
	fmt.Println(strings.Contains(strings.Join(report, "\n"), "fired for 1 of"))
	// Output:
	// hello
	// true
}
