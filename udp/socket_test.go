package udp_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/udp"
)

func TestListenNamesWhatIsWrongWithAnAddress(t *testing.T) {
	for addr, want := range map[netip.AddrPort]string{
		{}:                                     "must be specific",
		netip.MustParseAddrPort("[::]:0"):      "must be specific",
		netip.MustParseAddrPort("0.0.0.0:0"):   "must be specific",
		netip.MustParseAddrPort("224.0.0.1:0"): "no interface has the address",
		openSocket(t).Addr():                   "address already in use",
	} {
		_, err := udp.Listen(addr)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, addr.String())
	}
}

func TestSourceOfLoopbackIsLoopback(t *testing.T) {
	for _, addr := range []string{"127.0.0.1", "::ffff:127.0.0.1"} {
		source, err := udp.Source(netip.MustParseAddr(addr))
		require.NoError(t, err)
		assert.Equal(t, "127.0.0.1", source.String())
	}
}

func TestSocketReportsWhatItWasGranted(t *testing.T) {
	s := openSocket(t)
	assert.NotZero(t, s.Addr().Port())
	assert.Equal(t, 9216, s.Limits().Datagram)
	granted, err := unix.GetsockoptInt(s.fd(), unix.SOL_SOCKET, unix.SO_RCVBUF)
	require.NoError(t, err)
	assert.Equal(t, granted, s.Limits().ReceiveBuffer)
}

func TestChildProcessesDoNotInheritTheSocket(t *testing.T) {
	flags, err := unix.FcntlInt(uintptr(openSocket(t).fd()), unix.F_GETFD, 0)
	require.NoError(t, err)
	assert.NotZero(t, flags&unix.FD_CLOEXEC)
}

func BenchmarkEmptyReceive(b *testing.B) {
	s := openSocket(b)
	for b.Loop() {
		s.Receive()
	}
}

func BenchmarkSendAndReceive(b *testing.B) {
	s := openSocket(b)
	runs := []udp.Run{runTo(s, 40, 40)}
	for b.Loop() {
		if _, err := s.Send(runs); err != nil {
			b.Fatal(err)
		}
		for got := 0; got == 0; {
			got = len(s.Receive())
		}
		s.Receive()
	}
}
