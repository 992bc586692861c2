package lobby_test

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/lobby"
)

// pipes is a listener whose connections come from the test.
type pipes struct {
	net.Listener
	dialled []net.Conn
}

func (p *pipes) Accept() (net.Conn, error) {
	near, far := net.Pipe()
	p.dialled = append(p.dialled, far)
	return near, nil
}

// closed lists the connections that have been, by their order of arrival.
func (p *pipes) closed() (numbers []int) {
	for i, conn := range p.dialled {
		if errors.Is(conn.SetDeadline(time.Time{}), io.ErrClosedPipe) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

func TestOldestStrangerMakesRoom(t *testing.T) {
	const expected, room = 4, 4 + 256
	p := new(pipes)
	listener := lobby.Limit(p, expected)
	accept := func(n int) (last net.Conn) {
		for range n {
			var err error
			last, err = listener.Accept()
			require.NoError(t, err)
		}
		return last
	}
	lobby.Admit(accept(1))
	displaced := accept(1)
	require.NoError(t, accept(1).Close())
	accept(room - 1)
	assert.Equal(t, []int{2}, p.closed(), "one that was admitted or closed takes no room")

	accept(1)
	require.NoError(t, displaced.Close())
	accept(1)
	assert.Equal(t, []int{1, 2, 3}, p.closed())
}
