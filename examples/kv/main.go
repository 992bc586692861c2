// Kv is a store in the manner of memcached. It gives its busy clients reliable connections and serves the rest by datagrams,
// and large values are read by RDMA. Package cache has the client and the server.
//
// Without a command, it runs a server and clients on loopback, and checks every answer.
//
//	go run ./examples/kv -clients 1000
//	go run ./examples/kv serve 127.0.0.1:11311
//	go run ./examples/kv set 127.0.0.1:11311 greeting hello
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/xdp"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	secretVariable = "KV_SECRET"
	minSecret      = 16

	usage = `usage: kv [-clients N] [-calls N] [SERVER FLAGS]
       kv [SERVER FLAGS] [-xdp] serve ADDRESS
       kv [-ttl DURATION] set ADDRESS KEY [VALUE]    (without a value, it reads standard input)
       kv get ADDRESS KEY
       kv delete ADDRESS KEY
The server flags are -memory, -connections and -busy. Flags come before the command.
Beyond loopback, server and clients need the same secret in the environment variable ` + secretVariable + "."
)

// commands says how many operands each may have, and which flags. The check has no name.
var commands = map[string]struct {
	operands []int
	flags    []string
}{
	"":       {nil, []string{"clients", "calls", "memory", "connections", "busy"}},
	"serve":  {[]int{1}, []string{"xdp", "memory", "connections", "busy"}},
	"set":    {[]int{2, 3}, []string{"xdp", "ttl"}},
	"get":    {[]int{2}, []string{"xdp"}},
	"delete": {[]int{2}, []string{"xdp"}},
}

func checkUsage(flags, args []string) error {
	command := commands[""]
	if len(args) > 0 {
		if command = commands[args[0]]; !slices.Contains(command.operands, len(args)-1) {
			return fmt.Errorf("%q is no command\n%s", strings.Join(args, " "), usage)
		}
	}
	for _, name := range flags {
		if !slices.Contains(command.flags, name) {
			return fmt.Errorf("-%s does not go with this command\n%s", name, usage)
		}
	}
	return nil
}

type options struct {
	clients, calls, mebibytes int
	server                    cache.Config
	ttl                       time.Duration
	secret                    string
	xdp                       bool
	given                     []string // the flags' names
}

func main() {
	o := options{secret: os.Getenv(secretVariable)}
	flag.IntVar(&o.clients, "clients", 100, "the `number` of clients in the check")
	flag.IntVar(&o.calls, "calls", 20000, "the `number` of calls that they make, besides one each")
	flag.IntVar(&o.mebibytes, "memory", 64, "the `MiB` that the items may take")
	flag.IntVar(&o.server.Connections, "connections", 64, "the `number` of clients that may have a connection")
	flag.IntVar(&o.server.Busy, "busy", 100, "the `requests` in a second that earn a connection")
	flag.DurationVar(&o.ttl, "ttl", 0, "the time after which the value expires")
	flag.BoolVar(&o.xdp, "xdp", false, "use AF_XDP rings in place of a socket")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	flag.Visit(func(f *flag.Flag) { o.given = append(o.given, f.Name) })
	if err := run(context.Background(), o, flag.Args(), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "kv:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, args []string, in io.Reader, out io.Writer) error {
	if err := checkUsage(o.given, args); err != nil {
		return err
	}
	const maxMebibytes = math.MaxInt >> 20
	o.secret = strings.Trim(o.secret, "\ufeff \t\r\n") // as $(cat FILE) may leave it
	switch {
	case min(o.mebibytes, o.server.Connections, o.server.Busy) < 1:
		return errors.New("-memory, -connections and -busy must be positive")
	case o.mebibytes > maxMebibytes:
		return fmt.Errorf("-memory must be at most %d", maxMebibytes)
	case o.secret != "" && len(o.secret) < minSecret:
		return fmt.Errorf("%s must have at least %d bytes", secretVariable, minSecret)
	}
	if o.server.Memory = o.mebibytes << 20; len(args) == 0 {
		return check(ctx, o, out)
	}
	resolved, err := net.ResolveUDPAddr("udp", args[1])
	if err != nil {
		return err
	}
	switch addr := netip.AddrPortFrom(resolved.AddrPort().Addr().Unmap(), resolved.AddrPort().Port()); {
	case !addr.IsValid() || addr.Addr().IsUnspecified():
		return fmt.Errorf("%q must name one address of the server's machine", args[1])
	case o.secret == "" && !addr.Addr().IsLoopback():
		return fmt.Errorf("%v is beyond loopback, so it needs a secret in the environment variable %s", addr, secretVariable)
	case args[0] == "serve":
		return serve(ctx, o, addr, out)
	default:
		return call(ctx, o, addr, args, in, out)
	}
}

// open returns a device at an address of this machine.
func (o options) open(at netip.AddrPort) (_ verbs.Device, err error) {
	var link udp.Link
	if o.xdp {
		link, err = xdp.Listen(at)
	} else {
		link, err = udp.Listen(at)
	}
	if err != nil {
		return nil, err
	}
	return cache.Open(link, []byte(o.secret))
}

// serve serves until it is interrupted.
func serve(ctx context.Context, o options, addr netip.AddrPort, out io.Writer) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	device, err := o.open(addr)
	if err != nil {
		return err
	}
	defer device.Close()
	server, err := cache.Listen(device, o.server)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "listening:", device.Addr())
	<-ctx.Done()
	report(out, server.Counters())
	return server.Close()
}

// call carries out a client's command.
func call(ctx context.Context, o options, server netip.AddrPort, args []string, in io.Reader, out io.Writer) error {
	source, err := udp.Source(server.Addr())
	if err != nil {
		return err
	}
	device, err := o.open(netip.AddrPortFrom(source, 0))
	if err != nil {
		return err
	}
	defer device.Close()
	client, err := cache.Dial(ctx, device, server)
	if err != nil {
		return err
	}
	defer client.Close()
	switch command, key := args[0], args[2]; command {
	case "set":
		if len(args) > 3 {
			in = strings.NewReader(args[3])
		}
		value, err := io.ReadAll(io.LimitReader(in, cache.MaxValue+1))
		if err != nil {
			return err
		}
		return client.Set(ctx, key, value, o.ttl)
	case "delete":
		return client.Delete(ctx, key)
	default:
		value, err := client.Get(ctx, key)
		if err == nil {
			_, err = out.Write(value)
		}
		return err
	}
}

func report(out io.Writer, s cache.Counters) {
	fmt.Fprintf(out, "clients: %d\nrequests by datagram: %d\nrequests by connection: %d\nrepeats: %d\n",
		s.Clients, s.ByDatagram, s.ByConnection, s.Repeats)
	fmt.Fprintf(out, "connections made: %d\nitems: %d\nevictions: %d\n", s.Promotions, s.Items, s.Evictions)
}
