package transport

import (
	"fmt"
	"math/rand/v2"

	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/slots"
	"github.com/verbena-mpi/verbena/verbs"
)

const qpnBits = 24

// MaxQP is how many queue pairs a device can number.
var MaxQP = slots.Capacity(qpnBits)

// Numbers finds a transport's half of each open queue pair by its number.
type Numbers[C interface{ Pair() *queue.Pair }] struct {
	slots.Table[C]
	closed verbs.Counters
}

// NewNumbers returns an empty table.
func NewNumbers[C interface{ Pair() *queue.Pair }](random *rand.Rand) Numbers[C] {
	return Numbers[C]{Table: slots.New[C](random, qpnBits)}
}

// Open gives the queue pair the number that is asked for, or a random one for zero.
func (n *Numbers[C]) Open(conn C, number verbs.QPN) error {
	if number == 0 {
		drawn, ok := n.Add(conn)
		if !ok {
			return fmt.Errorf("softnic: the device has %d queue pairs, which is the most", MaxQP)
		}
		number = verbs.QPN(drawn)
	} else if err := queue.CheckQPN(number); err != nil {
		return err
	} else if !n.AddAt(uint32(number), conn) {
		return fmt.Errorf("%w: the queue-pair number %#x", verbs.ErrBusy, number)
	}
	conn.Pair().Num = number
	return nil
}

// Close frees the queue pair's number, and keeps its counts.
func (n *Numbers[C]) Close(conn C) {
	n.closed.Add(&conn.Pair().Counters)
	n.Remove(uint32(conn.Pair().Num))
}

// Total returns a device's counters. Its own have all the traffic, but of the rest only what belongs to no queue pair.
func (n *Numbers[C]) Total(own *verbs.Counters) verbs.Counters {
	total := n.closed
	for conn := range n.All {
		total.Add(&(*conn).Pair().Counters)
	}
	total.PacketsSent, total.PacketsReceived, total.BytesSent, total.BytesReceived = 0, 0, 0, 0
	total.Add(own)
	return total
}
