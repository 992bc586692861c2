package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/internal/testenv"
)

// newTool returns a verbena command, with its arguments split at spaces.
func newTool(t *testing.T, format string, args ...any) *job {
	return newCommand(t, strings.Fields(fmt.Sprintf(format, args...))...)
}

// A server is a command that runs beside another.
type server struct {
	*job
	unread *bufio.Reader
	// ready is the line by which it said so.
	ready string
}

// startServer returns when the command has printed a line that starts with "listening" or "ready". Nobody reads the rest
// of its output before it is waited for.
func startServer(t *testing.T, format string, args ...any) *server {
	s := &server{job: newTool(t, format, args...)}
	s.unread = bufio.NewReader(s.startPiped())
	s.ready = s.await("listening", "ready")
	return s
}

// await returns the next line that has one of the prefixes.
func (s *server) await(prefixes ...string) string {
	for {
		line, err := s.unread.ReadString('\n')
		s.stdout.WriteString(line)
		if err != nil {
			s.t.Fatalf("%v ended before it printed %q: %+v", s.Args, prefixes, s.wait())
		}
		for _, prefix := range prefixes {
			if strings.HasPrefix(line, prefix) {
				return strings.TrimSpace(line)
			}
		}
	}
}

func (s *server) wait() outcome {
	_, _ = io.Copy(&s.stdout, s.unread) // what is missing fails the test
	return s.job.wait()
}

// expect checks the exit status, and that each text is somewhere in the output.
func (o outcome) expect(t *testing.T, status int, texts ...string) {
	t.Helper()
	assert.Equal(t, status, o.status, "%s%s", o.stdout, o.stderr)
	for _, text := range texts {
		assert.Contains(t, o.stdout+o.stderr, text)
	}
}

// refuses checks that each command line gets its error, and opens nothing.
func refuses(t *testing.T, command string, errors map[string]string) {
	for args, want := range errors {
		t.Run(args, func(t *testing.T) {
			o := newTool(t, "%s %s", command, args).run()
			o.expect(t, 1, want)
			assert.Empty(t, o.stdout)
		})
	}
}

// ownLoopback returns a loopback address at which the test can have port 4791 to itself. It skips the test on a host that
// has only 127.0.0.1, or that keeps the port for a RoCE device.
func ownLoopback(t *testing.T) netip.Addr {
	ip := netip.AddrFrom4([4]byte{127, byte(1 + rand.N(254)), byte(rand.N(256)), byte(1 + rand.N(254))})
	if err := testenv.Probe(ip.String(), 4791); err != nil {
		t.Skip(err)
	}
	return ip
}
