package pmi_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/internal/testenv"
)

const (
	puppetSwitch = "VERBENA_TEST_PUPPET"
	secret       = "correct horse battery staple"
	hangLimit    = time.Minute
)

// TestMain also serves as a rank, since the end of a job without a launcher ends the process.
func TestMain(m *testing.M) {
	if os.Getenv(puppetSwitch) == "" {
		m.Run()
		return
	}
	var c *pmi.Client
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		answer, err := obey(&c, strings.Fields(orders.Text()))
		if err != nil {
			answer = err.Error()
		}
		fmt.Println(answer)
	}
}

func obey(client **pmi.Client, order []string) (answer string, err error) {
	switch c := *client; order[0] {
	case "open":
		*client, err = pmi.Open(context.Background())
	case "place":
		return fmt.Sprintf("%d of %d", c.Rank(), c.Size()), nil
	case "put":
		err = c.Put(order[1], []byte(order[2]))
	case "get":
		value, err := c.Get(order[1])
		return string(value), err
	case "barrier":
		err = c.Barrier(context.Background())
	case "finalize":
		err = c.Finalize()
	case "close":
		err = c.Close()
	case "abort":
		code, _ := strconv.Atoi(order[1])
		_ = c.Abort(code)
		os.Exit(code)
	case "hurry":
		c.SetPatience(time.Nanosecond)
	case "spare":
		c.Spare()
	}
	return "ok", err
}

// A puppet is a rank that makes the calls which the test names.
type puppet struct {
	t       *testing.T
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Scanner
	stderr  strings.Builder
}

func (p *puppet) tell(order string) { fmt.Fprintln(p.orders, order) }

// hear returns the next answer, or "" if the process has ended.
func (p *puppet) hear() string {
	p.answers.Scan()
	return p.answers.Text()
}

func (p *puppet) ask(order string) string {
	p.tell(order)
	return p.hear()
}

// awaitDead returns when the rank has the wanted list of the dead.
func (p *puppet) awaitDead(want string) {
	const order = "get verbena-dead"
	p.t.Helper()
	for got := p.ask(order); got != want; got = p.ask(order) {
		require.NotEmpty(p.t, got, "the rank ended")
		time.Sleep(10 * time.Millisecond)
	}
}

// failure waits for a rank to fail, and returns all that it says: whether a call fails or the process ends depends on timing.
func (p *puppet) failure() string {
	answer := p.hear()
	if answer == "" {
		answer = p.ending()
	}
	return answer
}

func (p *puppet) ending() string {
	_ = p.cmd.Wait()
	return fmt.Sprintf("%d: %s", p.cmd.ProcessState.ExitCode(), p.stderr.String())
}

func (p *puppet) dismiss() string {
	p.orders.Close()
	return p.ending()
}

// all has the ranks make a call together, which must succeed.
func all(ranks []*puppet, order string) {
	for _, p := range ranks {
		p.tell(order)
	}
	for _, p := range ranks {
		require.Equal(p.t, "ok", p.hear(), order)
	}
}

// A venue is where the ranks of one job meet.
type venue struct {
	t       *testing.T
	address string
	env     []string
}

func freeAddress(t *testing.T) string {
	return fmt.Sprint("127.0.0.1:", testenv.FreePort(t, "127.0.0.1"))
}

// vacate frees a port at once, even if a process that another test is starting has a copy of the listener.
func vacate(l net.Listener) {
	if raw, err := l.(*net.TCPListener).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
	}
	l.Close()
}

func newVenue(t *testing.T, size int) *venue {
	t.Parallel()
	address := freeAddress(t)
	return &venue{t, address, []string{fmt.Sprint("VERBENA_SIZE=", size), "VERBENA_MEET=" + address, withSecret(t, secret)}}
}

func secretFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func withSecret(t *testing.T, text string) string {
	return "VERBENA_SECRET_FILE=" + secretFile(t, text)
}

// start starts a rank, which begins to open its client.
func (v *venue) start(rank int, env ...string) *puppet {
	ctx, cancel := context.WithTimeout(v.t.Context(), hangLimit)
	self, err := os.Executable()
	require.NoError(v.t, err)
	p := &puppet{t: v.t, cmd: exec.CommandContext(ctx, self)}
	p.cmd.Env = append([]string{puppetSwitch + "=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1", fmt.Sprint("VERBENA_RANK=", rank)}, v.env...)
	p.cmd.Env, p.cmd.Stderr = append(p.cmd.Env, env...), &p.stderr
	p.orders, err = p.cmd.StdinPipe()
	require.NoError(v.t, err)
	answers, err := p.cmd.StdoutPipe()
	require.NoError(v.t, err)
	p.answers = bufio.NewScanner(answers)
	require.NoError(v.t, p.cmd.Start())
	v.t.Cleanup(func() {
		cancel()
		if ending := p.ending(); v.t.Failed() {
			v.t.Logf("rank %d ended with %s", rank, ending)
		}
	})
	p.tell("open")
	return p
}

func joined(ranks ...*puppet) []*puppet {
	for _, p := range ranks {
		require.Equal(p.t, "ok", p.hear())
	}
	return ranks
}

// meet returns the ranks of a job that has begun.
func meet(t *testing.T, size int) (*venue, []*puppet) {
	v, ranks := newVenue(t, size), make([]*puppet, size)
	for rank := range ranks {
		ranks[rank] = v.start(rank)
	}
	return v, joined(ranks...)
}

// dial connects to rank 0, once it listens.
func (v *venue) dial() (conn net.Conn) {
	require.Eventually(v.t, func() bool {
		conn, _ = net.Dial("tcp", v.address)
		return conn != nil
	}, hangLimit, 5*time.Millisecond)
	v.t.Cleanup(func() { conn.Close() })
	return conn
}
