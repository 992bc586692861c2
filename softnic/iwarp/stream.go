package iwarp

import (
	"fmt"

	"github.com/verbena-mpi/verbena/internal/fifo"
	"github.com/verbena-mpi/verbena/iwarp/rdmap"
	"github.com/verbena-mpi/verbena/softnic/internal/queue"
	"github.com/verbena-mpi/verbena/udp/recovery"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	maxMessage   = 1 << 31
	maxReadDepth = 128
)

// A stream is RDMAP between a queue pair and one peer. It turns requests into messages, and carries out the peer's
// segments, which the layer below delivers once each and in order.
type stream struct {
	qp   *queue.Pair
	lane *queue.Lane
	from *verbs.AH // the peer, on RD

	// sent holds the messages from the oldest that the layer below has not finished with, to the one it is cutting up.
	sent      fifo.Queue[message]
	responses fifo.Queue[message] // that are still to be sent
	fetches   fifo.Queue[fetch]
	cutting   bool // the last message that is sent has more segments
	responded bool // the last message was a response, so it is a request's turn
	leaving   bool // no request begins any more

	sentMSN, receivedMSN [rdmap.Queues]uint32
	lastWrite            uint32 // its length, for the immediate data that may follow

	// Bytes of the messages that are arriving.
	received, written, fetched int

	refusal
}

// A message is one that is sent. Its header is that of its first segment.
type message struct {
	rdmap.Header
	len int
	// request is the number in its lane of the request that it is part of, or noRequest.
	request int
	// A Read Response's source, or an Atomic Response's value and ID.
	word uint64
	key  uint32
	// awaited says that it is the last of a request whose completion someone waits for.
	awaited bool
	// first and end number its packets, over UDP.
	first, end recovery.Seq
}

const noRequest = -1

func (m *message) isResponse() bool {
	return m.Opcode == rdmap.ReadResponse || m.Opcode == rdmap.AtomicResponse
}

// A fetch is a READ or an atomic that has not had all of its answer. Its MSN also serves as the STag of a READ's sink and
// as an atomic's ID, so the peer gets no key to memory.
type fetch struct {
	request int
	msn     uint32
}

func (s *stream) request(number int) *queue.Send { return s.lane.Sends.At(number - s.lane.Ended) }

// hasNews reports whether there may be another message.
func (s *stream) hasNews() bool {
	return s.responses.Len() > 0 || s.hasRequest()
}

func (s *stream) hasRequest() bool { return s.lane.Unsent() && s.fault == rdmap.None && !s.leaving }

// leave keeps the stream to its responses from now on, and reports whether it can send them. It cannot pass a request
// that it has begun to cut up.
func (s *stream) leave() bool {
	s.leaving = true
	return s.fault == rdmap.None && (!s.cutting || s.sent.At(s.sent.Len()-1).isResponse())
}

// idle reports whether nothing is under way.
func (s *stream) idle() bool {
	return s.lane.Sends.Len() == 0 && s.sent.Len() == 0 && s.responses.Len() == 0 && s.received == 0 && s.written == 0
}

// delivered ends the oldest message that was sent.
func (s *stream) delivered() {
	if number := s.sent.At(0).request; number != noRequest {
		s.request(number).Pending--
	}
	s.sent.Drop()
}

// retire completes the requests that have nothing pending.
func (s *stream) retire() {
	for l := s.lane; l.Cursor > 0 && l.Sends.At(0).Pending == 0; {
		l.Finish(verbs.Success)
	}
	s.qp.CheckDrained()
}

// failRequest completes a request with an error, after flushing those before it, and describes that.
func (s *stream) failRequest(number int, status verbs.Status) error {
	if number == noRequest {
		return status
	}
	for s.lane.Ended < number {
		s.lane.Finish(verbs.Flushed)
	}
	w := s.request(number)
	err := fmt.Errorf("%v of %d bytes: %w", w.Opcode, w.Len, status)
	s.lane.Finish(status)
	return err
}

// oldestRequest and oldestFetch return a request's number, or noRequest.
func (s *stream) oldestRequest() int {
	if s.lane.Sends.Len() == 0 {
		return noRequest
	}
	return s.lane.Ended
}

func (s *stream) oldestFetch() int {
	if s.fetches.Len() == 0 {
		return noRequest
	}
	return s.fetches.At(0).request
}

// letGo forgets all that refers to requests or to memory.
func (s *stream) letGo() {
	s.sent, s.responses, s.fetches = fifo.Queue[message]{}, fifo.Queue[message]{}, fifo.Queue[fetch]{}
	s.received, s.written, s.fetched = 0, 0, 0
}
