// Package monitor is the launcher's side of --monitor, --report and --trace. It keeps what the ranks say of themselves, and
// shows that as a page, as metrics and as a timeline.
package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/verbena-mpi/verbena/internal/feed"
	"github.com/verbena-mpi/verbena/internal/outfile"
	"github.com/verbena-mpi/verbena/internal/watch"
	"github.com/verbena-mpi/verbena/tools/internal/launch"
)

// Config says what to show of a job. The zero value shows nothing.
type Config struct {
	// Title names the job on the page.
	Title string
	// Live serves the page on loopback while the job runs, at Port or else at a free one. Its address goes to Notices.
	Live    bool
	Port    uint16
	Notices io.Writer
	// Report and Trace, unless empty, are the files to write.
	Report, Trace string
}

// The bytes that a rank can hold while the launcher is behind. A span takes about 25.
const (
	totalsRoom  = 256 << 10
	roomPerPeer = 512
	spansRoom   = 16 << 20
)

// Feeds returns what a job of so many ranks must ask of them.
func (c Config) Feeds(ranks int) (feeds []launch.Feed) {
	j := &job{title: c.Title}
	if c.Live || c.Report != "" {
		feeds = append(feeds, launch.Feed{Kind: watch.SampleFeed, Size: totalsRoom + ranks*roomPerPeer, Consumer: &sampler{Config: c, job: j}})
	}
	if c.Report != "" {
		feeds = append(feeds, launch.Feed{Kind: watch.CallFeed, Size: totalsRoom, Consumer: &reporter{path: c.Report, job: j}})
	}
	if c.Trace != "" {
		feeds = append(feeds, launch.Feed{Kind: watch.SpanFeed, Size: spansRoom, Consumer: &tracer{path: c.Trace}})
	}
	return feeds
}

// A sampler takes the samples, and serves the live page.
type sampler struct {
	Config
	job    *job
	server *server // or nil
}

func (s *sampler) Start(hosts []string) (err error) {
	if s.job.start(hosts); !s.Live {
		return nil
	}
	if s.server, err = serve(s.job, s.Port); err != nil {
		return fmt.Errorf("cannot serve the monitor: %w", err)
	}
	fmt.Fprintln(s.Notices, "verbena: the monitor is at", s.server.url)
	return nil
}

func (s *sampler) Consume(batch feed.Batch) error {
	err := eachJSON(batch, func(sample *watch.Sample) { s.job.add(batch.Rank, sample) })
	if batch.Last {
		s.job.end(batch.Rank)
	}
	return err
}

func (s *sampler) Close() ([]string, error) {
	if s.server == nil {
		return nil, nil
	}
	return nil, s.server.Close()
}

// A reporter takes the totals of the calls, and saves the page at the end.
type reporter struct {
	path string
	job  *job
	file io.WriteCloser
}

func (r *reporter) Start([]string) (err error) {
	r.file, err = outfile.Create(r.path, pageStart)
	return cannotWrite("report", err)
}

func (r *reporter) Consume(batch feed.Batch) error {
	return eachJSON(batch, func(totals *[]watch.Total) { r.job.setCalls(batch.Rank, *totals) })
}

func (r *reporter) Close() ([]string, error) {
	v := r.job.view(false)
	if err := errors.Join(writePage(r.file, v), r.file.Close()); err != nil {
		return nil, cannotWrite("report", err)
	}
	return []string{"the report is in " + r.path}, nil
}

func cannotWrite(what string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot write the %s: %w", what, err)
	}
	return nil
}

func eachJSON[T any](batch feed.Batch, f func(*T)) error {
	for record := range batch.Records() {
		value := new(T)
		if err := json.Unmarshal(record, value); err != nil {
			return unreadable(batch.Rank, err)
		}
		f(value)
	}
	return nil
}

func unreadable(rank int, err error) error {
	return fmt.Errorf("cannot read what rank %d says of itself; is it built with another version of Verbena? %w", rank, err)
}
