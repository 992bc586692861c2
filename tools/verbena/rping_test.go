package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpi"
)

// onEachWire runs a test with the flags by which both sides meet at a free port of a loopback address.
func onEachWire(t *testing.T, ip string, test func(t *testing.T, flags string)) {
	for _, wire := range mpi.Wires() {
		t.Run(fmt.Sprint(wire, " ", ip), func(t *testing.T) {
			t.Parallel()
			flag, port := "-p", testenv.FreePort(t, ip)
			if wire == mpi.RoCE {
				flag = "--udp-port"
			}
			test(t, fmt.Sprintf("--wire %v -a %s %s %d", wire, ip, flag, port))
		})
	}
}

func TestRpingOnEachWire(t *testing.T) {
	for _, size := range []int{1, 65535, 1 << 20} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			onEachWire(t, "127.0.0.1", func(t *testing.T, flags string) {
				server := startServer(t, "rping -s %s -S %d -V", flags, size)
				summary := fmt.Sprintf("50 rounds of %d bytes with 127.0.0.1", size)
				newTool(t, "rping -c %s -S %d -C 50 -V", flags, size).run().expect(t, 0, summary)
				server.wait().expect(t, 0, summary)
			})
		})
	}
}

func TestRpingBetweenTwoAddresses(t *testing.T) {
	for _, size := range []int{1, 26, 4096, 4097, 1 << 20} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			here, there := ownLoopback(t), ownLoopback(t)
			server := startServer(t, "rping -s -a %v -p 9 -S %d -V", there, size)
			summary := fmt.Sprintf("5 rounds of %d bytes with ", size)
			newTool(t, "rping -c -a %v -I %v -p 9 -S %d -C 5 -V", there, here, size).run().expect(t, 0, summary+there.String())
			server.wait().expect(t, 0, summary+here.String())
		})
	}
}

func TestRpingSharesAnAddress(t *testing.T) {
	for _, ip := range []string{"127.0.0.1", "::1"} {
		onEachWire(t, ip, func(t *testing.T, flags string) {
			flags += " -S 0x1a -v"
			server := startServer(t, "rping -s %s", flags)
			const second = "ping data: rdma-ping-1: BCDEFGHIJKLM\n"
			newTool(t, "rping -c -C 2 %s", flags).run().expect(t, 0, second)
			server.wait().expect(t, 0, "server "+second)
		})
	}
}

func TestAnEndlessRpingDisconnectsAtASignal(t *testing.T) {
	t.Parallel()
	onEachWire(t, "127.0.0.1", func(t *testing.T, flags string) {
		server := startServer(t, "rping -s -v %s", flags)
		client := newTool(t, "rping -c %s", flags)
		require.NoError(t, client.Start())
		server.await("server ping data")
		require.NoError(t, client.Process.Signal(os.Interrupt))
		server.wait().expect(t, 0, "rounds of 64 bytes")
		client.wait().expect(t, 0, "rounds of 64 bytes")
	})
}

func TestRpingSaysWhatWentWrong(t *testing.T) {
	t.Parallel()
	here, there := ownLoopback(t), ownLoopback(t)
	server := startServer(t, "rping -s -a %v", there)
	newTool(t, "rping -s -a %v", there).run().expect(t, 1, "a RoCE card or Soft-RoCE (rxe) keeps port 4791")
	newTool(t, "rping -c -a %v -I %v -p 9", there, here).run().expect(t, 1, "nothing listens")
	newTool(t, "rping -c -a %v -I %v -S 65536", there, here).run().expect(t, 1, "disconnected")
	server.wait().expect(t, 1, "the client's ping has 65536 bytes")
}

func TestRpingOverTCPSaysWhatWentWrong(t *testing.T) {
	t.Parallel()
	flags := fmt.Sprintf("--wire iwarp-tcp -a 127.0.0.1 -p %d", testenv.FreePort(t, "127.0.0.1"))
	newTool(t, "rping -c %s", flags).run().expect(t, 1, "nothing listens")
	server := startServer(t, "rping -s %s", flags)
	newTool(t, "rping -s %s", flags).run().expect(t, 1, "address already in use")
	newTool(t, "rping -c %s -S 65536", flags).run().expect(t, 1, "disconnected")
	server.wait().expect(t, 1, "the client's ping has 65536 bytes")
}

func TestRpingRefusesBadInput(t *testing.T) {
	refuses(t, "rping", map[string]string{
		"":                             "either -c",
		"-c -s":                        "either -c",
		"-c":                           "the server's address",
		"-c -a 127.0.0.1 -S 0":         "from 1 to",
		"-c -a 127.0.0.1 -C -1":        "from 0 to",
		"-c -a 127.0.0.1 -p 65536":     "from 1 to 65535",
		"-c -a 127.0.0.1 -I ::1":       "another IP version",
		"-s -a 127.0.0.1 -I 127.0.0.1": "-I is for a client",

		"-s -a 127.0.0.1 --wire iwarp":                  "unknown wire",
		"-s -a 127.0.0.1 --wire iwarp-udp --udp-port 9": "on iwarp-udp the port is -p",
	})
}
