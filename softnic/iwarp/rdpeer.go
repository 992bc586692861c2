package iwarp

import (
	"net/netip"
	"time"

	"github.com/verbena-mpi/verbena/iwarp/rdmap"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/softnic/internal/reliable"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
)

// A peerKey names an association. It holds no pointer, so the collector need not look at the records.
type peerKey struct {
	ip     [16]byte
	port   uint16
	opened bool // by this side
	qp     uint32
	tag    uint32 // the Q_Key if this side opened it, and otherwise its ID
}

func keyOf(addr netip.AddrPort, qp uint32, opened bool, tag uint32) peerKey {
	return peerKey{ip: addr.Addr().As16(), port: addr.Port(), opened: opened, qp: qp, tag: tag}
}

// A restingPeer is all that is kept of an idle association.
type restingPeer struct {
	tally                [4]uint32 // see [rdPeer.tally]
	id, sendSeq, recvSeq uint32
	heardSecond          uint32
	fault                rdmap.Fault
}

func (r *restingPeer) heard() time.Duration { return time.Duration(r.heardSecond) * time.Second }

// An rdPeer is an association that is awake.
type rdPeer struct {
	association
	conn    *rdConn
	key     peerKey
	ah      verbs.AH
	ownLane queue.Lane
	heard   time.Duration
}

func (p *rdPeer) Transmit() {
	// A process that was stopped has not spent its patience, but the peer may have forgotten it.
	if p.open && p.key.opened && p.port.core.Now()-p.heard > horizon {
		p.giveUp(horizon)
	}
	p.association.Transmit()
}

func (p *rdPeer) canRest() bool {
	return !p.open || p.idle() && p.fault == rdmap.None && !p.Receiver.HasGap() && p.Receiver.Due() == host.Never
}

// tally points to all that the stream remembers while nothing is under way. Requests go only from the opener, and answers
// only back.
func (p *rdPeer) tally() [4]*uint32 {
	requests, answers := &p.receivedMSN, &p.sentMSN
	if p.key.opened {
		requests, answers = answers, requests
	}
	return [...]*uint32{&requests[rdmap.SendQueue], &requests[rdmap.RequestQueue], &answers[rdmap.AtomicResponseQueue], &p.lastWrite}
}

func (p *rdPeer) rest() {
	c := p.conn
	p.halt()
	p.lane.ReturnRecv()
	delete(c.awake, p.key)
	record := restingPeer{
		id: p.header.ID, fault: p.fault, heardSecond: uint32(p.heard / time.Second),
		sendSeq: uint32(p.Sender.Next()) & reliable.Mask, recvSeq: p.Ack().Next(),
	}
	for i, count := range p.tally() {
		record.tally[i] = *count
	}
	c.resting[p.key] = record
	c.purger.Advance(p.port.core.Now() + reuse)
}

// broken leaves the queue pair usable. The opener's next request starts another association; the other side must remember
// this one, and refuse what still comes on it.
func (p *rdPeer) broken(error) {
	p.lane.FlushSends()
	p.lane.ReturnRecv()
	if p.key.opened {
		delete(p.conn.awake, p.key)
	} else if p.fault == rdmap.None {
		p.fault, p.terminate = rdmap.ConnectionLost, terminateSegment(rdmap.ConnectionLost, nil)
	}
	p.qp.CheckDrained()
	p.retired()
}

func (p *rdPeer) retired() {
	if p.qp.Unsent() {
		p.conn.Ring()
	}
}

func (*rdPeer) Elastic() bool { return true }
func (*rdPeer) Suspect()      {} // it has only the first rail
