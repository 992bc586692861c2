// Package lobby bounds the connections of a listener that have yet to show whose they are. When there are too many, the oldest
// is closed: to refuse the newest would let a stranger keep everyone out with connections that say nothing.
package lobby

import (
	"container/list"
	"net"
	"sync"
)

// spare is the room for strangers.
const spare = 256

type listener struct {
	net.Listener
	room int

	mu      sync.Mutex
	waiting list.List // of net.Conn, the oldest first
}

// Limit returns a listener with room for the connections that are expected at once, and some more.
func Limit(l net.Listener, expected int) net.Listener {
	return &listener{Listener: l, room: expected + spare}
}

func (l *listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() == l.room {
		_ = l.waiting.Remove(l.waiting.Front()).(net.Conn).Close() // its reader finds out
	}
	return &conn{c, l, l.waiting.PushBack(c)}, nil
}

type conn struct {
	net.Conn
	lobby *listener
	place *list.Element
}

func (c *conn) Close() error {
	Admit(c)
	return c.Conn.Close()
}

// Admit takes a connection out of its lobby, so that no newcomer displaces it.
func Admit(accepted net.Conn) {
	c := accepted.(*conn)
	c.lobby.mu.Lock()
	defer c.lobby.mu.Unlock()
	c.lobby.waiting.Remove(c.place) // which does nothing a second time
}
