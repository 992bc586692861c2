package main

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// startPingpong returns a server and its TCP port.
func startPingpong(t *testing.T, format string, args ...any) (*server, string) {
	s := startServer(t, "pingpong -p 0 "+format, args...)
	return s, s.ready[strings.LastIndexByte(s.ready, ':')+1:]
}

func TestPingpongBetweenTwoAddresses(t *testing.T) {
	for flags, size := range map[string]int{
		"":                         4096,
		"-s 0":                     0,
		"-s 100000 -m 4096 -r 1":   100000,
		"--type uc -s 1025 -m 256": 1025,
		"--type ud":                1024,
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			here, there := ownLoopback(t), ownLoopback(t)
			server, port := startPingpong(t, "-a %v -n 20 -c %s", there, flags)
			summary := []string{fmt.Sprintf("\n%d bytes in", 2*20*size), "20 iters in", "GID ::ffff:" + here.String()}
			newTool(t, "pingpong -p %s -a %v -n 20 -c %s %v", port, here, flags, there).run().expect(t, 0, summary...)
			server.wait().expect(t, 0, summary...)
		})
	}
}

func TestPingpongSharesAnAddress(t *testing.T) {
	for _, ip := range []string{"127.0.0.1", "::1"} {
		t.Run(ip, func(t *testing.T) {
			t.Parallel()
			flags := fmt.Sprintf("-n 20 --udp-port %d", testenv.FreePort(t, ip))
			server, port := startPingpong(t, "-a %s %s", ip, flags)
			newTool(t, "pingpong -p %s %s %s", port, flags, ip).run().expect(t, 0, "20 iters in")
			server.wait().expect(t, 0, "20 iters in")
		})
	}
}

func TestPingpongNoticesOtherSizes(t *testing.T) {
	t.Parallel()
	here, there := ownLoopback(t), ownLoopback(t)
	server, port := startPingpong(t, "-a %v -s 8", there)
	newTool(t, "pingpong -p %s -a %v -s 9 %v", port, here, there).run().expect(t, 1, "the same size")
	server.wait().expect(t, 1, "the same size")
}

func TestPingpongRefusesABadAddress(t *testing.T) {
	for message, want := range map[string]string{
		"hello":                 "read the peer's address",
		strings.Repeat("x", 52): "no pingpong program",
		"0000:000011:000001:" + strings.Repeat("0", 32) + "\x00": "start it with -g",
	} {
		server, port := startPingpong(t, "-a 127.0.0.1")
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		require.NoError(t, err)
		_, err = io.WriteString(conn, message)
		require.NoError(t, err)
		require.NoError(t, conn.Close())
		server.wait().expect(t, 1, want)
	}
}

func TestPingpongRefusesBadInput(t *testing.T) {
	refuses(t, "pingpong -a 127.0.0.1 -p 0", map[string]string{
		"-m 1500":    "256, 512, 1024, 2048 or 4096",
		"-n 0":       "from 1 to",
		"-r 0":       "from 1 to",
		"--type xrc": "one of rc, uc, ud",
		"one two":    "at most 1 arg",
	})
}
