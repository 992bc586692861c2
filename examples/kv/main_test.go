package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/examples/kv/cache"
)

var usual = options{clients: 40, calls: 1003, mebibytes: 1, server: cache.Config{Connections: 2, Busy: 10}}

func output(ctx context.Context, o options, input string, args ...string) (string, error) {
	var out strings.Builder
	err := run(ctx, o, args, strings.NewReader(input), &out)
	return out.String(), err
}

func TestCheckPassesByBothWays(t *testing.T) {
	out, err := output(t.Context(), usual, "")
	require.NoError(t, err)
	assert.Regexp(t, `(?s)^clients: 40\n.*by datagram: [1-9].*by connection: [1-9].*calls checked: 1043\n`, out)
}

// A faultyStore is a map that spoils some sets.
type faultyStore struct {
	values map[string][]byte
	spoil  func(key string, old, value []byte) []byte // nil loses the value
}

func (s faultyStore) Get(_ context.Context, key string) ([]byte, error) {
	if s.values[key] == nil {
		return nil, cache.ErrNotFound
	}
	return s.values[key], nil
}

func (s faultyStore) Set(_ context.Context, key string, value []byte, _ time.Duration) error {
	s.values[key] = s.spoil(key, s.values[key], value)
	return nil
}

func (s faultyStore) Delete(ctx context.Context, key string) error {
	_, err := s.Get(ctx, key)
	delete(s.values, key)
	return err
}

func TestCheckFindsAFaultyStore(t *testing.T) {
	for want, spoil := range map[string]func(key string, old, value []byte) []byte{
		"last set": func(_ string, old, value []byte) []byte {
			if old != nil {
				return old
			}
			return value
		},
		"nobody set": func(key string, _, value []byte) []byte {
			if key == commonKey {
				value[len(value)-1]++
			}
			return value
		},
		"were lost": func(string, []byte, []byte) []byte { return nil },
	} {
		var counts tally
		err := counts.exercise(t.Context(), faultyStore{map[string][]byte{}, spoil}, 0, 1000)
		if err == nil {
			err = counts.verify(cache.Counters{})
		}
		assert.ErrorContains(t, err, want)
	}
}

func TestCommandsReachAServer(t *testing.T) {
	o := usual
	o.mebibytes, o.secret = 2, "sixteen or more bytes"
	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	go func(o options) { out.CloseWithError(run(ctx, o, []string{"serve", "127.0.0.1:0"}, nil, out)) }(o)
	lines := bufio.NewReader(printed)
	line, err := lines.ReadString('\n')
	require.NoError(t, err)
	addr := strings.Fields(line)[1]

	o.secret += "\r\n"
	do := func(input, command string, operands ...string) (string, error) {
		return output(ctx, o, input, append([]string{command, addr, "key"}, operands...)...)
	}
	expect := func(want, input, command string, operands ...string) {
		got, err := do(input, command, operands...)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	longest := strings.Repeat("x", cache.MaxValue)
	expect("", longest, "set")
	expect(longest, "", "get")
	expect("", "unread", "set", "hello")
	_, err = do(longest+"x", "set")
	assert.ErrorIs(t, err, cache.ErrInvalid)
	expect("hello", "", "get")
	expect("", "", "delete")
	_, err = do("", "get")
	assert.ErrorIs(t, err, cache.ErrNotFound)

	stop()
	report, err := io.ReadAll(lines)
	require.NoError(t, err)
	assert.Contains(t, string(report), "clients: 7\n")
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct {
		args, want string
		change     func(*options)
	}{
		{want: "-clients must be from 1", change: func(o *options) { o.clients = 0 }},
		{want: "must be positive", change: func(o *options) { o.mebibytes = 0 }},
		{want: "at least 16 bytes", change: func(o *options) { o.secret = "short" }},
		{want: "-ttl does not go with", change: func(o *options) { o.given = []string{"busy", "ttl"} }},
		{args: "get 127.0.0.1:1 key", want: "-memory does not go with", change: func(o *options) { o.given = []string{"memory"} }},
		{args: "put 127.0.0.1:1 key", want: "is no command"},
		{args: "serve 127.0.0.1:0 -busy=1", want: "Flags come before"},
		{args: "serve 127.0.0.1", want: "missing port"},
		{args: "serve :0", want: "must name one address"},
		{args: "serve 0.0.0.0:0", want: "must name one address"},
		{args: "serve 192.0.2.1:0", want: "needs a secret in the environment variable KV_SECRET"},
	} {
		o := usual
		if c.change != nil {
			c.change(&o)
		}
		_, err := output(t.Context(), o, "", strings.Fields(c.args)...)
		assert.ErrorContains(t, err, c.want)
	}
}
