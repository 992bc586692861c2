package pmi

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/verbena-mpi/verbena/internal/lobby"
)

// handshakeTimeout is how long a stranger can hold a connection.
const handshakeTimeout = 10 * time.Second

// accept lets in those who have the secret, until the listener is closed. Nobody waits for another's handshake.
func (h *hub) accept() {
	for {
		conn, err := h.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as too many open files, which passes as strangers are dropped
			h.noteStranger(err.Error())
			time.Sleep(100 * time.Millisecond)
		default:
			go h.authenticate(conn)
		}
	}
}

func (h *hub) authenticate(conn net.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	secure := tls.Server(conn, h.tls)
	if err := secure.HandshakeContext(ctx); err != nil {
		h.noteStranger(conn.RemoteAddr().String() + " connected, but did not prove the secret")
		conn.Close()
		return
	}
	lobby.Admit(conn)
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	h.serve(secure, host)
}

// noteStranger keeps a clue for when a rank does not come.
func (h *hub) noteStranger(what string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stranger = what
}
