package monitor_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/feed"
	"github.com/verbena-mpi/verbena/internal/watch"
	"github.com/verbena-mpi/verbena/tools/internal/launch"
	"github.com/verbena-mpi/verbena/tools/internal/monitor"
)

const oddHost = "</script>\"\\\n<b>\xff"

// A ring takes records to a consumer as a rank's do.
type ring struct {
	*feed.Writer
	reader   *feed.Reader
	consumer launch.Consumer
}

func start(t *testing.T, config monitor.Config, room int) ring {
	f := config.Feeds(2)[0]
	require.NoError(t, f.Consumer.Start([]string{oddHost, "plain"}))
	reader, err := feed.NewReader(room)
	require.NoError(t, err)
	t.Cleanup(func() { reader.File.Close() })
	writer, err := feed.Attach(int(reader.File.Fd()))
	require.NoError(t, err)
	return ring{writer, reader, f.Consumer}
}

func (r ring) drain() error {
	batch, _ := r.reader.Next(nil)
	return r.consumer.Consume(batch)
}

func (r ring) sample(t *testing.T, s watch.Sample) {
	record, err := json.Marshal(s)
	require.NoError(t, err)
	require.True(t, r.Send(record))
	require.NoError(t, r.drain())
}

func serve(t *testing.T) (r ring, url string) {
	var notices strings.Builder
	r = start(t, monitor.Config{Live: true, Notices: &notices}, 1<<16)
	t.Cleanup(func() {
		_, err := r.consumer.Close()
		assert.NoError(t, err)
	})
	words := strings.Fields(notices.String())
	return r, words[len(words)-1]
}

func get(t *testing.T, url, host string) (status int, body string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

type state struct {
	Ranks []struct {
		Host, State string
		Rates       map[string]float64
		Awaited     []int
		Stuck       float64
	}
	Links [][7]int64
}

func stateAt(t *testing.T, url string) (s state) {
	_, body := get(t, url+"state.json", "")
	require.NoError(t, json.Unmarshal([]byte(body), &s))
	return s
}

func TestVisitorsCanNeitherChangeAnythingNorCrowdOthersOut(t *testing.T) {
	_, url := serve(t)
	require.Regexp(t, `^http://127\.0\.0\.1:\d+/$`, url)
	visit := func(request string) *bufio.Reader {
		conn, err := net.Dial("tcp", strings.Trim(strings.TrimPrefix(url, "http:"), "/"))
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, request)
		require.NoError(t, err)
		return bufio.NewReader(conn)
	}
	first := visit("POST /state.json HTTP/1.1\r\nHost: localhost\r\n\r\n")
	response, err := http.ReadResponse(first, nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusMethodNotAllowed, response.StatusCode)

	for range 256 {
		visit("")
	}
	_, err = io.ReadAll(first) // no timeout ends a connection that is idle
	assert.NoError(t, err)
	status, _ := get(t, url, "localhost")
	assert.Equal(t, http.StatusOK, status)
}

func TestOnlyLoopbackNamesAreAnswered(t *testing.T) {
	_, url := serve(t)
	for host, want := range map[string]int{
		"localhost": http.StatusOK, "LocalHost:8000": http.StatusOK, "127.0.0.1:1": http.StatusOK, "[::1]:9": http.StatusOK,
		"site.example": http.StatusForbidden, "localhost.example:80": http.StatusForbidden, "127.0.0.1.example": http.StatusForbidden,
	} {
		for _, path := range []string{"", "state.json", "metrics"} {
			status, _ := get(t, url+path, host) // only the header differs
			assert.Equal(t, want, status, "%s/%s", host, path)
		}
	}
}

func TestHostNamesStayText(t *testing.T) {
	_, url := serve(t)
	_, page := get(t, url, "")
	assert.Equal(t, 2, strings.Count(page, "</script>"))
	assert.NotContains(t, page, "<b>")
	assert.Equal(t, strings.ToValidUTF8(oddHost, "\uFFFD"), stateAt(t, url).Ranks[0].Host)
	_, metrics := get(t, url+"metrics", "")
	assert.Contains(t, metrics, "\n"+`verbena_sent_bytes_total{rank="0",host="</script>\"\\\n<b>`+"\uFFFD"+`"} 0`+"\n")
}

func TestSamplesBecomeRatesAndWaits(t *testing.T) {
	r, url := serve(t)
	at := func(seconds int, bytes int64, progress uint64) watch.Sample {
		return watch.Sample{
			Time: int64(seconds) * int64(time.Second), Progress: progress, Values: watch.Values{watch.BytesSent: bytes, watch.Blocked: 1},
			Links:   []watch.Link{{Peer: 1, Bytes: bytes, Retransmissions: 3, RoundTrip: time.Microsecond}, {Peer: 2, Bytes: 1}},
			Awaited: []int{watch.AnyRank, 1, 2},
		}
	}
	r.sample(t, at(1, 1000, 1))
	r.sample(t, at(3, 5000, 2))
	s := stateAt(t, url)
	assert.Equal(t, 2000.0, s.Ranks[0].Rates["sent_bytes"])
	assert.Equal(t, [][7]int64{{0, 1, 5000, 2000, 3, 1000, 2001}}, s.Links, "the job has no rank 2")
	assert.Equal(t, []int{watch.AnyRank, 1}, s.Ranks[0].Awaited)
	assert.Equal(t, []string{"waiting", "starting"}, []string{s.Ranks[0].State, s.Ranks[1].State})
	assert.Zero(t, s.Ranks[0].Stuck)

	r.sample(t, at(6, 5100, 2))
	assert.Equal(t, 3.0, stateAt(t, url).Ranks[0].Stuck, "pings are no progress")
	r.sample(t, at(7, 1e9, 2))
	assert.Zero(t, stateAt(t, url).Ranks[0].Stuck, "a long transfer is")

	r.Send([]byte("no sample"))
	assert.ErrorContains(t, r.drain(), "cannot read what rank 0 says")
}

func TestATraceSaysWhatItLost(t *testing.T) {
	const calls = 100
	path := filepath.Join(t.TempDir(), "trace.json")
	r := start(t, monitor.Config{Trace: path}, 256)
	recorder := watch.NewRecorder(r.Writer)
	for range calls {
		recorder.End(recorder.Begin(watch.Send, "Send", 8, 1, 0))
	}
	require.NoError(t, r.drain())
	notes, err := r.consumer.Close()
	require.NoError(t, err)
	assert.Contains(t, strings.Join(notes, "\n"), "it lacks")

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var events []struct {
		Name string
		Args struct {
			Name  string
			Count int
		}
	}
	require.NoError(t, json.Unmarshal(text, &events))
	assert.Equal(t, "rank 0 on "+strings.ToValidUTF8(oddHost, "\uFFFD"), events[0].Args.Name)
	accounted := 0
	for _, e := range events {
		if accounted += e.Args.Count; e.Name == "Send" {
			accounted++
		}
	}
	assert.Equal(t, calls, accounted)
	assert.EqualValues(t, calls, recorder.Flush()[0].Count)
}
