package agent

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// maxBacklog is the most that an unprivileged process can make a pipe hold.
const maxBacklog = 1 << 20

// An outlet reads a pipe or socket that a rank writes. The rank's descendants may hold the other end open for ever, so
// the agent can cut the stream short without losing what is already in it.
type outlet struct {
	file    *os.File
	drained int // bytes read since the cut
}

// cut makes Read return io.EOF where it would wait. Any goroutine may call it.
func (o *outlet) cut() { _ = o.file.SetReadDeadline(time.Now()) }

func (o *outlet) close() { o.file.Close() }

func (o *outlet) Read(p []byte) (int, error) {
	n, err := o.file.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	// Past its deadline the file does not even try to read.
	if raw, err := o.file.SyscallConn(); err == nil && o.drained < maxBacklog {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if n <= 0 {
		return 0, io.EOF
	}
	o.drained += n
	return n, nil
}
