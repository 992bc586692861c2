package testenv

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
)

// Ports below the ephemeral ones are not taken by chance between the check and their use.
var (
	firstPort = 10000 + rand.Int32N(15000)
	portsUsed atomic.Int32
)

// FreePort returns a port that is free for UDP and TCP at a loopback address, and never the same twice. It skips the test if
// the host lacks the address.
func FreePort(t testing.TB, ip string) int {
	for {
		port := int(firstPort + portsUsed.Add(1))
		if err := Probe(ip, port); err == nil {
			return port
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			t.Skip(err)
		}
	}
}

// Probe says why UDP or TCP cannot listen at an address, and leaves it free.
func Probe(ip string, port int) error {
	// A process that a parallel test forks meanwhile would hold the sockets for a moment after they are closed here.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	address := net.JoinHostPort(ip, strconv.Itoa(port))
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
