package pmi

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

var errHungUp = errors.New("the launcher closed the connection")

// A conn is a rank's end of the socket to its launcher. The socket stays in blocking mode: the kernel then wakes the
// reader itself, whereas Go's poller is seldom consulted while other goroutines spin.
type conn struct {
	file *os.File
	// turn holds a token during a call, as replies do not say which request they answer. It guards the fields below.
	turn    chan struct{}
	replies *bufio.Scanner
	broken  error
}

// inherit returns a connection on a copy of fd. The original stays open, so that its number, which the environment
// still names, never comes to mean another socket.
func inherit(fd int) (*conn, error) {
	const hint = "a program between the launcher and this one may have closed it"
	kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	switch {
	case errors.Is(err, unix.EBADF):
		return nil, fmt.Errorf("%s=%d is not open; %s", EnvFD, fd, hint)
	case err != nil || kind != unix.SOCK_STREAM:
		return nil, fmt.Errorf("%s=%d is not a stream socket; %s", EnvFD, fd, hint)
	}
	unix.CloseOnExec(fd)
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("duplicate %s=%d: %w", EnvFD, fd, err)
	}
	file := os.NewFile(uintptr(own), EnvFD)
	return &conn{file: file, turn: make(chan struct{}, 1), replies: NewScanner(file)}, nil
}

// send does not wait for its turn. The file keeps concurrent lines whole.
func (c *conn) send(m message) error {
	_, err := c.file.WriteString(m.line())
	return err
}

// call sends a request and returns its reply, whose command must be want. If ctx ends while the reply is due, the two
// sides are out of step, and every later call fails.
func (c *conn) call(ctx context.Context, request message, want string) (message, error) {
	if ctx.Err() != nil {
		return message{}, ctx.Err()
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return message{}, ctx.Err()
	}
	if c.broken != nil {
		return message{}, fmt.Errorf("an earlier call failed: %w", c.broken)
	}
	stop := context.AfterFunc(ctx, c.interrupt)
	reply, err := c.exchange(request, want)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.broken = err
		return message{}, err
	}
	return reply, reply.err()
}

func (c *conn) exchange(request message, want string) (message, error) {
	if err := c.send(request); err != nil {
		return message{}, err
	}
	if !c.replies.Scan() {
		return message{}, cmp.Or(c.replies.Err(), errHungUp)
	}
	reply, err := parse(c.replies.Text())
	if err == nil && reply.cmd != want {
		err = fmt.Errorf("the launcher answered %s with %s", request.cmd, reply.cmd)
	}
	return reply, err
}

// interrupt ends a blocked read, and leaves the other direction open for an abort.
func (c *conn) interrupt() {
	if raw, err := c.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RD) })
	}
}

// close interrupts only if it must, as a wrapper script may go on to run another program on the same socket.
func (c *conn) close() error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	default:
		c.interrupt()
	}
	return c.file.Close()
}
