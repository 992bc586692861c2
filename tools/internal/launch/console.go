package launch

import (
	"io"
	"sync"

	"github.com/verbena-mpi/verbena/tools/internal/control"
)

// A console merges the output of ranks and remote shells. A write blocks while the reader is behind, which holds up
// the agent and in turn the rank, so nothing piles up in memory.
type console struct {
	mu      sync.Mutex // one for both streams, as they are often the same file
	streams [2]struct {
		io.Writer
		midLine bool
		last    author
	}
}

// An author is a rank, or one of the constants below.
type author int

const (
	remoteShell author = -1 - iota
	nobody
)

func newConsole(stdout, stderr io.Writer) *console {
	c := new(console)
	c.streams[control.Stdout].Writer, c.streams[control.Stderr].Writer = stdout, stderr
	return c
}

// write passes data on unchanged, after ending a line that another author left open.
func (c *console) write(stream control.Stream, by author, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.streams[stream]
	if s.midLine && s.last != by {
		data = append([]byte{'\n'}, data...)
	}
	if len(data) == 0 {
		return nil
	}
	s.midLine, s.last = data[len(data)-1] != '\n', by
	_, err := s.Write(data)
	return err
}

// endLine makes sure that what is next written to stream starts a line.
func (c *console) endLine(stream control.Stream) { _ = c.write(stream, nobody, nil) }
