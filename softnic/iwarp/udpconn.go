package iwarp

import (
	"errors"
	"net/netip"

	"github.com/verbena-mpi/verbena/iwarp/dgram"
	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/internal/datagram"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/verbs"
)

// A udpConn is what the queue pairs of every type have in common.
type udpConn struct {
	port     *udpPort
	qp       *queue.Pair
	throttle datagram.Throttle
	cm.Handshake
}

func (c *udpConn) Pair() *queue.Pair           { return c.qp }
func (c *udpConn) Attach(netip.AddrPort) error { return errors.ErrUnsupported }
func (c *udpConn) Detach(netip.AddrPort) error { return errors.ErrUnsupported }

// arrived counts a packet that is the queue pair's, and answers a mark of congestion on one with data.
func (c *udpConn) arrived(in *arrival) {
	c.qp.Counters.PacketsReceived++
	if c.qp.Counters.BytesReceived += uint64(len(in.packet)); in.run.Congested {
		c.marked(in)
	}
}

func (c *udpConn) marked(in *arrival) {
	c.qp.Counters.Marked++
	if (in.Kind == dgram.Reliable || in.Kind == dgram.Unreliable) && c.throttle.Notify(in.now) {
		c.qp.Counters.CNPsSent++
		c.answer(in, dgram.Congested)
	}
}

// answer sends an empty packet back.
func (c *udpConn) answer(in *arrival, kind dgram.Kind) {
	h := dgram.Header{Kind: kind, DestQP: in.SrcQP, SrcQP: uint32(c.qp.Num), QKey: in.QKey, ID: in.ID}
	if c.qp.Type == verbs.RD {
		h.Flags = ^in.Flags & dgram.Reply
	}
	by := outlet{&c.port.rails[in.run.Rail], c.port.marks.Of(c.qp.Priority)}
	by.sendControl(&in.run.Addr, &h, nil, &c.qp.Counters)
}
