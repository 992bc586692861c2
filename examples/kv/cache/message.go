package cache

import (
	"encoding/binary"
	"time"

	"github.com/verbena-mpi/verbena/verbs"
)

// A kind says what a message is.
type kind uint8

const (
	none kind = iota

	// Requests.
	get
	set
	remove

	// Replies.
	done
	notFound
	tooLarge
	needsConnection // the value fits no datagram

	// drain tells a client to give up its connection, once no call is using it.
	drain

	// These are the connection manager's private data.
	hello  // in a lookup, opens a session
	accept // dials because the client was invited, and may be refused
	demand // dials for a large value, and waits its turn

	kinds
)

// A message is a header, a key, and a value unless that is lent.
type message struct {
	kind    kind
	invited bool   // in a reply: the client is busy enough for a connection
	session uint64 // the client's random name, which a stranger would have to guess
	seq     uint64 // numbers a session's calls, whichever way they travel
	ttl     time.Duration
	key     []byte
	value   []byte

	// A value that is lent has a remote key, and stays in its sender's memory.
	rkey verbs.RKey
	size int
}

const (
	headerLen = 35
	// maxDatagram fits the least MTU of IPv6. Past maxInline, a READ's round trip costs less than a connection's buffers.
	maxDatagram = 1024
	maxInline   = 32 << 10
)

var order = binary.BigEndian

func (m *message) len() int { return headerLen + len(m.key) + len(m.value) }

func (m *message) append(b []byte) []byte {
	var invited byte
	if m.invited {
		invited = 1
	}
	b = append(b, byte(m.kind), invited, byte(len(m.key)))
	b = order.AppendUint64(b, m.session)
	b = order.AppendUint64(b, m.seq)
	b = order.AppendUint64(b, uint64(m.ttl))
	b = order.AppendUint32(b, uint32(m.rkey))
	b = order.AppendUint32(b, uint32(m.size))
	return append(append(b, m.key...), m.value...)
}

// parse reports whether b is a message. The key and the value are parts of b.
func parse(b []byte) (m message, ok bool) {
	if len(b) < headerLen || len(b) < headerLen+int(b[2]) || b[1] > 1 {
		return message{}, false
	}
	body := b[headerLen:]
	m = message{
		kind: kind(b[0]), invited: b[1] == 1, key: body[:b[2]], value: body[b[2]:],
		session: order.Uint64(b[3:]), seq: order.Uint64(b[11:]), ttl: time.Duration(order.Uint64(b[19:])),
		rkey: verbs.RKey(order.Uint32(b[27:])), size: int(order.Uint32(b[31:])),
	}
	isRequest, lent := m.kind.isRequest(), m.rkey != 0
	return m, none < m.kind && m.kind < kinds && m.ttl >= 0 &&
		isRequest == (len(m.key) > 0) && len(m.key) <= MaxKey &&
		lent == (m.size > 0) && uint(m.size) <= MaxValue && (!lent || len(m.value) == 0) &&
		(m.kind == set || m.kind == done || !lent && len(m.value) == 0)
}

func (k kind) isRequest() bool { return get <= k && k <= remove }
func (k kind) isReply() bool   { return done <= k && k <= needsConnection }
