package pmi

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// FuzzServer takes lines that each start with a byte for the rank.
func FuzzServer(f *testing.F) {
	f.Add("0cmd=init pmi_version=1\n1cmd=init pmi_version=1\n0cmd=put key=k value=a=b c\n0cmd=barrier_in\n1cmd=barrier_in\n" +
		"1cmd=get key=k\n1cmd=get_maxes\n1cmd=finalize\n0cmd=abort exitcode=3 message=no luck")
	f.Add("0cmd=abort message=" + strings.Repeat("a ", maxLine/2))
	f.Fuzz(func(t *testing.T, script string) {
		testenv.Frugal(t, len(script), func() {
			s, owed := NewServer("job", 2), [2]int{}
			for line := range strings.Lines(script) {
				rank := int(line[0] % 2)
				replies, fault := s.Handle(rank, line[1:])
				if fault != nil {
					require.Empty(t, replies)
					return
				}
				owed[rank]++
				for _, reply := range replies {
					owed[reply.Rank]--
					m, err := parse(reply.Line)
					require.NoError(t, err)
					require.Equal(t, reply.Line, m.line())
				}
				require.Contains(t, [][2]int{{0, 0}, {0, 1}, {1, 0}}, owed, "only a barrier may wait, and only for the other rank")
			}
		})
	})
}

func FuzzMapping(f *testing.F) {
	f.Add("(vector,(0,2,2),(2,1,1))", uint8(7))
	f.Add("(vector,(2147483647,2,1))", uint8(1))
	f.Fuzz(func(t *testing.T, text string, last uint8) {
		testenv.Frugal(t, len(text), func() {
			nodes, err := ParseMapping(text, int(last)+1)
			if err != nil {
				return
			}
			require.Len(t, nodes, int(last)+1)
			again, err := ParseMapping(FormatMapping(nodes), len(nodes))
			require.NoError(t, err)
			require.Equal(t, nodes, again)
		})
	})
}

// FuzzMeeting has rank 1, which knows the secret, say anything to the hub and hang up. Rank 0 must then be let go.
func FuzzMeeting(f *testing.F) {
	f.Add("cmd=hello rank=1 size=2\ncmd=patience silence=1h\ncmd=init pmi_version=1\n" +
		"cmd=put key=" + KeepGoingKey + " value=01\ncmd=barrier_in\n\ncmd=finalize\n")
	f.Add("cmd=hello rank=0 size=2\n")
	f.Add("cmd=hello rank=7 size=9\ncmd=abort exitcode=2\n")
	f.Fuzz(func(t *testing.T, script string) {
		testenv.Frugal(t, len(script), func() {
			h := &hub{meeting: &meeting{size: 2}, listener: new(absentListener), done: make(chan struct{}), seats: make([]*seat, 2)}
			own := h.greet(scripted{lines: strings.NewReader("cmd=hello rank=0 size=2\n")}, "here")
			h.serve(scripted{lines: strings.NewReader(script)}, "there")
			h.attend(own)
			select {
			case <-h.done:
			case <-time.After(time.Minute):
				t.Fatal("rank 0 is kept waiting")
			}
		})
	})
}

// A scripted connection says its lines and ends.
type scripted struct {
	net.Conn
	lines *strings.Reader
}

func (s scripted) Read(p []byte) (int, error) { return s.lines.Read(p) }
func (scripted) Write(p []byte) (int, error)  { return len(p), nil }
func (scripted) Close() error                 { return nil }

// An absentListener can only be closed, once.
type absentListener struct {
	net.Listener
	err error
}

func (l *absentListener) Close() (err error) {
	err, l.err = l.err, net.ErrClosed
	return err
}
