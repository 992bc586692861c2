package control

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// An outputHeader stands for an [Output], whose bytes follow it as they are. Gob would leave two copies as garbage.
type outputHeader struct {
	Rank   int
	Stream Stream
	Size   int
}

func (outputHeader) report() {}

// maxOutput is far more than an agent reads from a rank at once.
const maxOutput = 16 << 20

// A Sender writes messages of type M, which is [Order] or [Report]. It is safe for concurrent use. It drops messages
// if the other side is gone, which the reader of the opposite direction finds out and deals with.
type Sender[M any] struct {
	waiting atomic.Int32 // callers of Send, the last of whom flushes for all

	writing sync.Mutex
	buffer  *bufio.Writer
	encoder *gob.Encoder

	posting sync.Mutex
	posted  []M
	busy    bool // a goroutine is sending what was posted
}

// NewSender returns a Sender that writes to w.
func NewSender[M any](w io.Writer) *Sender[M] {
	buffer := bufio.NewWriter(w)
	return &Sender[M]{buffer: buffer, encoder: gob.NewEncoder(buffer)}
}

// Send blocks while the other side is behind.
func (s *Sender[M]) Send(messages ...M) {
	s.waiting.Add(1)
	s.writing.Lock()
	defer s.writing.Unlock()
	for _, message := range messages {
		var data []byte
		if output, ok := any(message).(Output); ok {
			data, message = output.Data, any(outputHeader{output.Rank, output.Stream, len(output.Data)}).(M)
		}
		_ = s.encoder.Encode(&message)
		_, _ = s.buffer.Write(data)
	}
	if s.waiting.Add(-1) == 0 {
		_ = s.buffer.Flush()
	}
}

// Post never blocks, so it is for small messages whose number is bounded. They keep their order.
func (s *Sender[M]) Post(message M) {
	s.posting.Lock()
	defer s.posting.Unlock()
	s.posted = append(s.posted, message)
	if !s.busy {
		s.busy = true
		go func() {
			for batch := s.takePosted(); len(batch) > 0; batch = s.takePosted() {
				s.Send(batch...)
			}
		}()
	}
}

// Behind reports whether a message that was posted has yet to be sent.
func (s *Sender[M]) Behind() bool {
	s.posting.Lock()
	defer s.posting.Unlock()
	return s.busy
}

func (s *Sender[M]) takePosted() (batch []M) {
	s.posting.Lock()
	defer s.posting.Unlock()
	batch, s.posted, s.busy = s.posted, nil, len(s.posted) > 0
	return batch
}

// A Receiver reads what a [Sender] writes.
type Receiver[M any] struct {
	input   *bufio.Reader // from which gob takes no more than a message
	decoder *gob.Decoder
	data    []byte
}

// NewReceiver returns a Receiver that reads from r.
func NewReceiver[M any](r *bufio.Reader) *Receiver[M] {
	return &Receiver[M]{input: r, decoder: gob.NewDecoder(r)}
}

// Receive returns the next message, or [io.EOF] at a clean end. The data of an [Output] lasts until the next call.
func (r *Receiver[M]) Receive() (message M, err error) {
	err = r.decoder.Decode(&message)
	header, ok := any(message).(outputHeader)
	switch {
	case err == nil && (any(message) == nil || header.Size < 0 || header.Size > maxOutput):
		return message, errors.New("a message is malformed")
	case err != nil || !ok:
		return message, err
	}
	r.data = slices.Grow(r.data[:0], header.Size)[:header.Size]
	_, err = io.ReadFull(r.input, r.data)
	return any(Output{header.Rank, header.Stream, r.data}).(M), err
}
