// Package lab is the launcher's side of a job's capture and faults.
package lab

import (
	"errors"
	"fmt"
	"io"

	"github.com/verbena-mpi/verbena/internal/feed"
	"github.com/verbena-mpi/verbena/tools/internal/launch"
	"github.com/verbena-mpi/verbena/udp/capture"
)

// packetRoom is twice what a rank's packets can be ahead of the launcher before it is slowed.
const packetRoom = 32 << 20

// Capture returns the feed that writes the packets of all ranks to a file, which is to have the comments.
func Capture(path string, comments ...string) launch.Feed {
	return launch.Feed{Kind: capture.Feed, Size: packetRoom, Throttle: true, Consumer: &captureFile{path: path, comments: comments}}
}

type captureFile struct {
	path     string
	comments []string
	file     io.WriteCloser
	merger   *capture.Merger
	dropped  []uint64 // by rank
	cut      bool     // a host was lost
}

func (c *captureFile) Start(hosts []string) (err error) {
	if c.file, err = capture.CreateFile(c.path); err != nil {
		return cannotWrite(err)
	}
	c.merger, c.dropped = capture.NewMerger(c.file, len(hosts), c.comments...), make([]uint64, len(hosts))
	return nil
}

func (c *captureFile) Consume(batch feed.Batch) error {
	if batch.Dropped > 0 {
		c.dropped[batch.Rank] = batch.Dropped
	}
	if batch.Cut {
		c.cut = true
	}
	if batch.Dropped > 0 || batch.Cut {
		c.merger.NoteGap()
	}
	for record := range batch.Records() {
		if err := c.merger.Add(batch.Rank, record); err != nil {
			return cannotWrite(err)
		}
	}
	if batch.Last {
		return cannotWrite(c.merger.End(batch.Rank))
	}
	return cannotWrite(c.merger.Advance(batch.Rank, batch.Until))
}

func (c *captureFile) Close() (notes []string, err error) {
	counters, err := c.merger.Close()
	if err = errors.Join(err, c.file.Close()); err != nil {
		return nil, cannotWrite(err)
	}
	notes = append(notes, fmt.Sprintf("captured %d packets in %s", counters.Packets, c.path))
	var dropped uint64
	for _, n := range c.dropped {
		dropped += n
	}
	if dropped > 0 {
		notes = append(notes, fmt.Sprintf("the capture has gaps: %d records of packets sent or received were dropped, as the file or "+
			"the way to it took nothing for too long", dropped))
	}
	if c.cut {
		notes = append(notes, "the capture may lack the last packets of a host that was lost")
	}
	if counters.Disordered > 0 || counters.Unmarked > 0 {
		notes = append(notes, fmt.Sprintf("the capture has %d packets out of order, and lacks the remarks on %d faults, as the records or "+
			"the clocks of ranks were far apart", counters.Disordered, counters.Unmarked))
	}
	return notes, nil
}

func cannotWrite(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write the capture: %w", err)
}
