package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	beat = time.Second
	// defaultSilence is above the ranks' own patience, since their errors say more.
	defaultSilence = 45 * time.Second
)

var errLinkClosed = errors.New("the connection closed")

// A link is either end of a connection to the hub. It sends empty lines as a sign of life: unlike TCP's keep-alives, they
// stop when a process freezes.
type link struct {
	conn  net.Conn
	lines *bufio.Scanner
	// quiet counts beats rather than time, so that a process which was itself suspended blames nobody.
	quiet   atomic.Int64
	silence atomic.Int64 // the duration after which the other end is lost

	close  func()
	closed chan struct{}
	due    chan struct{} // unsent is not empty
	mu     sync.Mutex    // guards unsent
	unsent []byte
}

func newLink(conn net.Conn) *link {
	l := &link{conn: conn, lines: NewScanner(conn), closed: make(chan struct{}), due: make(chan struct{}, 1)}
	l.close = sync.OnceFunc(func() {
		close(l.closed)
		conn.Close()
	})
	l.silence.Store(int64(defaultSilence))
	go l.pulse()
	go l.write()
	return l
}

func (l *link) pulse() {
	for beats := time.Tick(beat); ; {
		select {
		case <-l.closed:
			return
		case <-beats:
		}
		l.send("\n")
		if l.quiet.Add(1); l.silent() {
			l.close()
		}
	}
}

func (l *link) silent() bool {
	return time.Duration(l.quiet.Load())*beat > time.Duration(l.silence.Load())
}

// send never blocks, so that a frozen rank cannot hold up the hub.
func (l *link) send(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsent = append(l.unsent, line...)
	select {
	case l.due <- struct{}{}:
	default:
	}
}

func (l *link) write() {
	for {
		select {
		case <-l.closed:
			return
		case <-l.due:
		}
		l.mu.Lock()
		text := l.unsent
		l.unsent = nil
		l.mu.Unlock()
		_, _ = l.conn.Write(text) // receive reports a broken connection
	}
}

func (l *link) receive() (string, error) {
	for l.lines.Scan() {
		if l.quiet.Store(0); l.lines.Text() != "" {
			return l.lines.Text(), nil
		}
	}
	if l.silent() {
		return "", fmt.Errorf("silent for %v", time.Duration(l.silence.Load()))
	}
	return "", errLinkClosed
}
