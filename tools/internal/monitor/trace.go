package monitor

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/verbena-mpi/verbena/internal/feed"
	"github.com/verbena-mpi/verbena/internal/outfile"
	"github.com/verbena-mpi/verbena/internal/watch"
)

// A tracer writes spans as they come, in the JSON format of Chrome's traces. A rank is a process there.
type tracer struct {
	path string
	file io.WriteCloser
	out  *bufio.Writer
	line []byte

	began     int64 // in Unix nanoseconds
	timelines []timeline
	origins   map[string]int64 // by host: what its clock read when the job began
	spans     uint64
	// lastID is the highest given to a process or a track. Perfetto takes them for a kernel's, so no two may be the same.
	lastID int
}

// A timeline is one rank's.
type timeline struct {
	host string
	// Spans of one track must not overlap, so each kind has as many tracks as it needs.
	tracks  [len(trackNames)][]track
	end     int64
	dropped uint64
}

type track struct {
	id   int
	free int64 // from when
}

var trackNames = [...]string{"calls", "lists", "tasks"}

const traceStart = "[\n"

// maxSkew is how far a host's clock may seem to lag before it is taken to be wrong, and not the host slow to report.
const maxSkew = 5 * time.Second

func (t *tracer) Start(hosts []string) (err error) {
	if t.file, err = outfile.Create(t.path, traceStart); err != nil {
		return cannotWrite("trace", err)
	}
	t.out, t.began, t.origins = bufio.NewWriterSize(t.file, 256<<10), time.Now().UnixNano(), map[string]int64{}
	// The format lets the closing bracket be missing, so a killed launcher leaves a file that opens.
	separator := traceStart
	for rank, host := range hosts {
		t.timelines = append(t.timelines, timeline{host: host})
		t.describe(separator, "process_name", rank, 0, "name", fmt.Sprintf("rank %d on %s", rank, host))
		separator = ",\n"
		t.describe(separator, "process_sort_index", rank, 0, "sort_index", rank)
	}
	t.lastID = pid(len(hosts) - 1)
	return nil
}

// pid is a rank's in the trace, where 0 stands for the kernel.
func pid(rank int) int { return rank + 1 }

func (t *tracer) describe(separator, what string, rank, track int, key string, value any) {
	text, _ := json.Marshal(value) // a string or a number
	fmt.Fprintf(t.out, `%s{"ph":"M","name":%q,"pid":%d,"tid":%d,"args":{%q:%s}}`, separator, what, pid(rank), track, key, text)
}

func (t *tracer) Consume(batch feed.Batch) error {
	l := &t.timelines[batch.Rank]
	for record := range batch.Records() {
		var s watch.Span
		if err := s.Parse(record); err != nil {
			return unreadable(batch.Rank, err)
		}
		s.Start, s.Duration = max(s.Start-t.origin(l.host, batch.Until, &s), 0), max(s.Duration, 0)
		l.end = max(l.end, s.Start+s.Duration)
		t.line = appendSpan(t.line[:0], pid(batch.Rank), t.track(batch.Rank, &s), &s)
		if _, err := t.out.Write(t.line); err != nil {
			return cannotWrite("trace", err)
		}
		t.spans++
	}
	if batch.Dropped > l.dropped {
		fmt.Fprintf(t.out, ",\n"+`{"ph":"i","s":"p","name":"spans lost","pid":%d,"ts":%s,"args":{"count":%d}}`,
			pid(batch.Rank), appendMicroseconds(nil, l.end), batch.Dropped-l.dropped)
		l.dropped = batch.Dropped
	}
	return nil
}

// origin trusts a host's clock unless its first report shows that to be ahead or far behind.
func (t *tracer) origin(host string, reported int64, first *watch.Span) int64 {
	origin, ok := t.origins[host]
	if !ok {
		origin = t.began
		if ahead := max(reported, first.Start+first.Duration) - time.Now().UnixNano(); ahead > 0 || ahead < -int64(maxSkew) {
			origin += ahead
		}
		t.origins[host] = origin
	}
	return origin
}

// track finds a span the first of its kind that is free.
func (t *tracer) track(rank int, s *watch.Span) int {
	kind := max(int(s.Class)-int(watch.List)+1, 0)
	tracks := &t.timelines[rank].tracks[kind]
	i := slices.IndexFunc(*tracks, func(k track) bool { return k.free <= s.Start })
	if i < 0 {
		t.lastID++
		i, *tracks = len(*tracks), append(*tracks, track{id: t.lastID})
		t.describe(",\n", "thread_name", rank, t.lastID, "name", trackNames[kind])
		t.describe(",\n", "thread_sort_index", rank, t.lastID, "sort_index", kind)
	}
	(*tracks)[i].free = s.Start + s.Duration
	return (*tracks)[i].id
}

func appendSpan(b []byte, process, track int, s *watch.Span) []byte {
	name, _ := json.Marshal(s.Name) // a string
	b = append(append(b, ",\n"+`{"ph":"X","name":`...), name...)
	b = strconv.AppendInt(append(b, `,"pid":`...), int64(process), 10)
	b = strconv.AppendInt(append(b, `,"tid":`...), int64(track), 10)
	b = appendMicroseconds(append(b, `,"ts":`...), s.Start)
	b = appendMicroseconds(append(b, `,"dur":`...), s.Duration)
	b = append(b, `,"args":{`...)
	separator := ""
	for _, arg := range [...]struct {
		key   string
		value int64
		has   bool
	}{
		{`"bytes":`, s.Bytes, s.Class.HasSize()},
		{`"peer":`, s.Peer, s.Peer != watch.None},
		{`"tag":`, s.Tag, s.Tag != watch.None},
		{`"run":`, s.Run, s.Class >= watch.List},
		{`"calls":`, s.Number, s.Class == watch.Poll},
		{`"tasks":`, s.Number, s.Class == watch.List},
		{`"task":`, s.Number, s.Class == watch.Task},
	} {
		if arg.has {
			b, separator = strconv.AppendInt(append(append(b, separator...), arg.key...), arg.value, 10), ","
		}
	}
	return append(b, "}}"...)
}

func appendMicroseconds(b []byte, ns int64) []byte {
	return append(strconv.AppendInt(b, ns/1000, 10), '.', byte('0'+ns/100%10), byte('0'+ns/10%10), byte('0'+ns%10))
}

func (t *tracer) Close() ([]string, error) {
	t.out.WriteString("\n]\n") //nolint:errcheck // Flush has the error
	if err := errors.Join(t.out.Flush(), t.file.Close()); err != nil {
		return nil, cannotWrite("trace", err)
	}
	notes := []string{fmt.Sprintf("the trace is in %s, with %d spans", t.path, t.spans)}
	var dropped uint64
	for _, l := range t.timelines {
		dropped += l.dropped
	}
	if dropped > 0 {
		notes = append(notes, fmt.Sprintf("it lacks %d more, which came faster than they could be written", dropped))
	}
	return notes, nil
}
