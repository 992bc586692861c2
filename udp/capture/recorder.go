package capture

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/verbena-mpi/verbena/internal/feed"
)

// Feed is the kind of the records that a recorder sends to a launcher, for [Merger.Add].
const Feed = "packets"

// A Recorder takes down what one rank's links send and receive. It is safe for concurrent use.
type Recorder struct{ sink }

// A sink is held from begin, which returns the time, until end. A packet's time is thus taken before it is sent, and so
// precedes any answer, and times never go back.
type sink interface {
	begin() time.Time
	addLink(addrs []netip.AddrPort)
	put(p *Packet)
	end()
	close() error
}

// Create returns a recorder that writes a file of its own. A link's call returns when its packets are written, so none is
// dropped, and a crash loses none. The file is made by [CreateFile]. A nil clock means the real one.
func Create(path string, rank int, clock func() time.Time) (*Recorder, error) {
	file, err := CreateFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot write the capture: %w", err)
	}
	if clock == nil {
		clock = time.Now
	}
	return &Recorder{&fileSink{file: file, writer: NewWriter(file), rank: rank, clock: clock}}, nil
}

// ToLauncher returns a recorder for the file of `verbena run --capture`, or nil if the process has no such launcher. A link's
// call waits for a launcher that is far behind. Packets are dropped, and counted, only if the launcher is stuck.
func ToLauncher() (*Recorder, error) {
	w, err := feed.Open(Feed)
	if w == nil {
		return nil, err
	}
	return &Recorder{&feedSink{feed: w}}, nil
}

// Close follows that of the links. It returns the first error in writing.
func (r *Recorder) Close() error { return r.close() }

func (r *Recorder) announce(addrs ...netip.AddrPort) {
	r.begin()
	defer r.end()
	r.addLink(addrs)
}

type fileSink struct {
	mu     sync.Mutex
	file   io.Closer
	writer *Writer // which keeps its error for close
	rank   int
	clock  func() time.Time
}

func (s *fileSink) begin() time.Time {
	s.mu.Lock()
	return s.clock()
}

func (s *fileSink) addLink(addrs []netip.AddrPort) { s.writer.AddRank(s.rank, addrs...) }

func (s *fileSink) put(p *Packet) {
	p.Rank = s.rank
	_ = s.writer.Write(p)
}

func (s *fileSink) end() {
	_ = s.writer.Flush()
	s.mu.Unlock()
}

func (s *fileSink) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(s.writer.finish(s.rank), s.file.Close()); err != nil {
		return fmt.Errorf("cannot write the capture: %w", err)
	}
	return nil
}

type feedSink struct {
	feed *feed.Writer
	head []byte
}

func (s *feedSink) begin() time.Time               { return s.feed.Begin() }
func (s *feedSink) addLink(addrs []netip.AddrPort) { s.feed.Put(encodeLink(addrs)) }
func (s *feedSink) end()                           { s.feed.End() }
func (s *feedSink) close() error                   { return nil }

func (s *feedSink) put(p *Packet) {
	s.head = appendHead(s.head[:0], p)
	s.feed.Put(s.head, p.Data)
}
