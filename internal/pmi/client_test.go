package pmi_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/internal/pmi"
)

// A launcher serves one rank of a job whose other ranks never speak.
type launcher struct {
	fd      int // the rank's end
	conn    *os.File
	waiting chan struct{} // the rank has entered a barrier
	faults  chan *pmi.Fault
}

// launch sets up the environment of a rank. A request that ends in a key of canned gets that reply.
func launch(t *testing.T, rank, size int, canned map[string]string) *launcher {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	require.NoError(t, unix.SetNonblock(fds[0], true))
	l := &launcher{fds[1], os.NewFile(uintptr(fds[0]), "launcher"), make(chan struct{}, 1), make(chan *pmi.Fault, 1)}
	t.Cleanup(func() {
		l.conn.Close()
		unix.Close(l.fd)
	})
	t.Setenv("PMI_FD", strconv.Itoa(l.fd))
	t.Setenv("PMI_RANK", strconv.Itoa(rank))
	t.Setenv("PMI_SIZE", strconv.Itoa(size))
	go func() {
		server := pmi.NewServer("job", size)
		for requests := pmi.NewScanner(l.conn); requests.Scan(); {
			assert.Less(t, len(requests.Text()), 1023, "Slurm and Hydra would cut this request")
			words := strings.Fields(requests.Text())
			if reply, ok := canned[words[len(words)-1]]; ok {
				fmt.Fprintln(l.conn, reply)
				continue
			}
			switch replies, fault := server.Handle(rank, requests.Text()); {
			case fault != nil:
				l.faults <- fault
			case len(replies) == 0:
				l.waiting <- struct{}{}
			default:
				fmt.Fprint(l.conn, replies[0].Line)
			}
		}
	}()
	return l
}

func open(t *testing.T) *pmi.Client {
	c, err := pmi.Open(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func TestValuesComeBackFromAnyGoroutine(t *testing.T) {
	launch(t, 0, 1, nil)
	c := open(t)
	var all sync.WaitGroup
	for i, value := range [][]byte{nil, {0}, []byte("a b=c\n"), bytes.Repeat([]byte{0xff}, 464)} {
		all.Go(func() {
			key := fmt.Sprintf("%063d", i)
			assert.NoError(t, c.Put(key, value))
			assert.NoError(t, c.Barrier(t.Context()))
			got, err := c.Get(key)
			assert.NoError(t, err)
			assert.Equal(t, value, got)
		})
	}
	all.Wait()
	assert.NoError(t, c.Finalize())
}

func TestRefusalsLeaveTheClientUsable(t *testing.T) {
	launch(t, 0, 1, nil)
	c := open(t)
	assert.ErrorContains(t, c.Put("", nil), "the key is empty")
	assert.ErrorContains(t, c.Put("a\nb", nil), `cannot contain '\n'`)
	assert.ErrorContains(t, c.Put(strings.Repeat("k", 64), nil), "64 bytes, and the launcher allows 63")
	assert.ErrorContains(t, c.Put("k", make([]byte, 465)), "930 bytes, and the launcher allows 928")
	_, err := c.Get("absent")
	assert.ErrorContains(t, err, `get "absent": the launcher refused: rc=-1 key_not_found`)
	assert.NoError(t, c.Finalize())
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	file, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer file.Close()
	for _, test := range []struct{ name, value, want string }{
		{"PMI_FD", "", `PMI_FD="" is not a number`},
		{"PMI_FD", "999999", "PMI_FD=999999 is not open"},
		{"PMI_FD", fmt.Sprint(file.Fd()), "is not a stream socket"},
		{"PMI_SIZE", "0", `PMI_SIZE="0"`},
		{"PMI_RANK", "2", `PMI_RANK="2" is not a number from 0 to 1`},
	} {
		launch(t, 0, 2, nil)
		t.Setenv(test.name, test.value)
		_, err := pmi.Open(t.Context())
		assert.ErrorContains(t, err, test.want)
		assert.NotErrorIs(t, err, pmi.ErrNoLauncher)
	}

	launch(t, 0, 1, map[string]string{"cmd=get_maxes": "cmd=appnum"})
	_, err = pmi.Open(t.Context())
	assert.ErrorContains(t, err, "answered get_maxes with appnum")
}

func TestDescriptorIsKeptFromChildrenButCanBeOpenedAgain(t *testing.T) {
	l := launch(t, 1, 3, nil)
	for range 2 {
		c := open(t)
		assert.Equal(t, []int{1, 3}, []int{c.Rank(), c.Size()})
		require.NoError(t, c.Finalize())
		require.NoError(t, c.Close())
	}
	flags, err := unix.FcntlInt(uintptr(l.fd), unix.F_GETFD, 0)
	require.NoError(t, err)
	assert.NotZero(t, flags&unix.FD_CLOEXEC)
}

func TestBlockedBarrier(t *testing.T) {
	block := func(ctx context.Context, t *testing.T) (*launcher, *pmi.Client, <-chan error) {
		l := launch(t, 0, 2, nil)
		c, result := open(t), make(chan error, 1)
		go func() { result <- c.Barrier(ctx) }()
		<-l.waiting
		return l, c, result
	}
	t.Run("lets an abort through", func(t *testing.T) {
		l, c, _ := block(t.Context(), t)
		require.NoError(t, c.Abort(42))
		assert.Equal(t, 42, (<-l.faults).Code)
	})
	t.Run("ends with its context", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		l, c, result := block(ctx, t)
		cancel()
		assert.ErrorIs(t, <-result, context.Canceled)
		assert.ErrorContains(t, c.Finalize(), "an earlier call failed")
		require.NoError(t, c.Abort(3))
		assert.Equal(t, 3, (<-l.faults).Code)
	})
	t.Run("ends on Close", func(t *testing.T) {
		_, c, result := block(t.Context(), t)
		require.NoError(t, c.Close())
		assert.Error(t, <-result)
	})
	t.Run("ends when the launcher dies", func(t *testing.T) {
		l, _, result := block(t.Context(), t)
		l.conn.Close()
		assert.ErrorContains(t, <-result, "the launcher closed the connection")
	})
}
