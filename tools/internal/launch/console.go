package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/verbena-mpi/verbena/internal/outfile"
	"github.com/verbena-mpi/verbena/tools/internal/control"
)

// A console merges the output of ranks and remote shells. A write blocks while the reader is behind, which holds up
// the agent and in turn the rank, so nothing piles up in memory.
type console struct {
	tag   bool
	files [][2]io.WriteCloser // by rank and stream, if the ranks' output goes there

	mu      sync.Mutex // one for both streams, as they are often the same file
	streams [2]struct {
		io.Writer
		midLine bool
		last    author
	}
	buffer []byte

	notesMu sync.Mutex
	noted   <-chan struct{} // closed when the last note is written
}

// An author is a rank, or one of the constants below.
type author int

const (
	remoteShell author = -1 - iota
	theLauncher
)

func newConsole(job Job, ranks int) (*console, error) {
	noted := make(chan struct{})
	close(noted)
	c := &console{tag: job.Tag, noted: noted}
	c.streams[control.Stdout].Writer, c.streams[control.Stderr].Writer = job.Stdout, job.Stderr
	if job.OutputDir == "" {
		return c, nil
	}
	if err := c.createFiles(job.OutputDir, ranks); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot create the output files: %w", err), c.close(false))
	}
	return c, nil
}

func (c *console) createFiles(dir string, ranks int) error {
	err := os.MkdirAll(dir, 0o777)
	c.files = make([][2]io.WriteCloser, ranks)
	for rank := range c.files {
		for stream, extension := range [...]string{control.Stdout: "out", control.Stderr: "err"} {
			if err == nil {
				c.files[rank][stream], err = outfile.Create(filepath.Join(dir, fmt.Sprintf("%d.%s", rank, extension)), "")
			}
		}
	}
	return err
}

func (c *console) print(output control.Output) error {
	if c.files != nil {
		_, err := c.files[output.Rank][output.Stream].Write(output.Data)
		return err
	}
	return c.write(output.Stream, author(output.Rank), output.Data)
}

// write passes data on, after ending a line that another author left open.
func (c *console) write(stream control.Stream, by author, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.streams[stream]
	if s.midLine && s.last != by {
		s.midLine = false
		if _, err := io.WriteString(s, "\n"); err != nil {
			return err
		}
	}
	if len(data) == 0 {
		return nil
	}
	if c.tag && by >= 0 {
		data = c.tagged(data, fmt.Sprintf("[%d] ", by), s.midLine)
	}
	s.midLine, s.last = data[len(data)-1] != '\n', by
	_, err := s.Write(data)
	return err
}

func (c *console) tagged(data []byte, tag string, midLine bool) []byte {
	c.buffer = c.buffer[:0]
	for line := range bytes.Lines(data) {
		if !midLine {
			c.buffer = append(c.buffer, tag...)
		}
		c.buffer, midLine = append(c.buffer, line...), false
	}
	return c.buffer
}

// note adds a line of the launcher's own to the standard error, without waiting.
func (c *console) note(format string, args ...any) {
	c.notesMu.Lock()
	defer c.notesMu.Unlock()
	line, before, written := fmt.Appendf(nil, "verbena: "+format+"\n", args...), c.noted, make(chan struct{})
	c.noted = written
	go func() {
		defer close(written)
		<-before
		_ = c.write(control.Stderr, theLauncher, line)
	}()
}

// close follows the last note and output. If the job has failed, what is next written to stderr will start a line.
func (c *console) close(failed bool) (err error) {
	<-c.noted
	if failed {
		_ = c.write(control.Stderr, theLauncher, nil)
	}
	for _, files := range c.files {
		for _, file := range files {
			if file != nil {
				err = errors.Join(err, file.Close())
			}
		}
	}
	return err
}
