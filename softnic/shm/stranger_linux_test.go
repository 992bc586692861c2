//go:build linux && !verbena_portable

package shm

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/shm/internal/unixsock"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func openPort(t *testing.T, key string) (*verbstest.Node, *port) {
	p := Wrap(roce.New(nictest.Socket(t, nictest.IPv4), roce.Config{}), Config{Key: []byte(key), Patience: time.Hour}).(*port)
	return nictest.Open(t, p), p
}

func dialPort(t *testing.T, p *port) unixsock.Socket {
	s, err := unixsock.Dial(socketName(p.Addr(), p.hub.Limits.Features))
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// awaitAnswer returns nil if the listener hangs up.
func awaitAnswer(s unixsock.Socket) []byte {
	for {
		if answer, err := s.Read(make([]byte, maxHello)); !errors.Is(err, unixsock.ErrNothing) {
			return answer
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s), Events: unix.POLLIN}}, -1) // a signal only brings the next try forward
	}
}

func TestSilentCrowdIsBoundedAndSendsPeersToTheNetwork(t *testing.T) {
	var files unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &files))
	if files.Cur < 3*cm.MaxRequests {
		t.Skip("the process may have too few descriptors")
	}
	node, p := openPort(t, "")
	for i := range cm.MaxRequests {
		if i%64 == 0 { // before the backlog fills
			s := dialPort(t, p)
			require.NoError(t, s.Send([]byte("junk"), unixsock.NoFile))
			require.Nil(t, awaitAnswer(s))
		}
		dialPort(t, p)
	}
	require.Nil(t, awaitAnswer(dialPort(t, p)))

	peer, _ := openPort(t, "")
	a, b := verbstest.Pair(peer, node)
	a.Transfer(b, 1000)
	require.Zero(t, a.QP.Counters().SharedBytesSent)
}
