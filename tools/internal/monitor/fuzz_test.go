package monitor

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/feed"
	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/internal/watch"
)

// FuzzRecords takes a rank's samples, one a line, and one of its spans. Whatever they say, the monitor can show the job.
func FuzzRecords(f *testing.F) {
	span := watch.Span{Class: watch.Send, Name: "Send", Start: 5, Duration: 7, Peer: watch.None}
	f.Add([]byte(`{"Time":5,"Values":[1,2],"Links":[{"p":1,"b":9,"t":4}],"Awaited":[1,-1],"Pending":"a"}`+"\n"+
		`{"Time":2000000000,"Values":[8,8],"Links":[{"p":1,"b":99}],"Left":true}`), span.Append(nil))
	f.Fuzz(func(t *testing.T, samples, record []byte) {
		testenv.Frugal(t, len(samples)+len(record), func() {
			s := sampler{job: new(job)}
			require.NoError(t, s.Start([]string{"a", "b"}))
			var batch feed.Batch
			for line := range bytes.Lines(samples) {
				batch.Data = append(binary.LittleEndian.AppendUint32(batch.Data, uint32(len(line))), line...)
			}
			_ = s.Consume(batch) // those before a bad one count
			view := s.job.view(true)
			require.NoError(t, json.NewEncoder(io.Discard).Encode(view))
			require.NoError(t, writeMetrics(io.Discard, view))

			var first, second watch.Span
			if first.Parse(record) == nil {
				require.NoError(t, second.Parse(first.Append(nil)))
				require.Equal(t, first, second)
			}
		})
	})
}
