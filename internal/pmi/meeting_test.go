package pmi_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/internal/testenv"
)

func TestRanksMeetWhenRankZeroComesLast(t *testing.T) {
	v := newVenue(t, 3)
	// This shows that rank 2 has tried, and has failed.
	early, err := net.Listen("tcp", v.address)
	require.NoError(t, err)
	two := v.start(2, "VERBENA_RANK=", "JOB_COMPLETION_INDEX=2")
	conn, err := early.Accept()
	require.NoError(t, err)
	conn.Close()
	vacate(early)

	one := v.start(1, "JOB_COMPLETION_INDEX=0")
	ranks := joined(v.start(0), one, two)
	for rank, p := range ranks {
		assert.Equal(t, fmt.Sprintf("%d of 3", rank), p.ask("place"))
		assert.Equal(t, "ok", p.ask(fmt.Sprintf("put key%d value%d", rank, rank)))
	}
	all(ranks, "barrier")
	for rank, p := range ranks {
		assert.Equal(t, fmt.Sprint("value", (rank+1)%3), p.ask(fmt.Sprint("get key", (rank+1)%3)))
		assert.Contains(t, p.ask("get missing"), "key_not_found")
	}
	all(ranks, "finalize")
}

func TestSecretIsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(secret + "\r\n")
	require.NoError(t, err)
	texts := []string{secret, secret + "\n", secret + "\r\n", "\ufeff" + secret + " \n\n", utf16}
	v := newVenue(t, len(texts))
	var ranks []*puppet
	for rank, text := range texts {
		ranks = append(ranks, v.start(rank, withSecret(t, text)))
	}
	all(joined(ranks...), "barrier")
}

// splice joins two connections, and gives what has passed in each direction once they have ended.
func splice(near, far net.Conn) <-chan string {
	seen := make(chan string, 2)
	for to, from := range map[net.Conn]net.Conn{near: far, far: near} {
		go func() {
			var copied bytes.Buffer
			_, _ = io.Copy(to, io.TeeReader(from, &copied))
			to.Close()
			seen <- copied.String()
		}()
	}
	return seen
}

func TestNothingCrossesTheNetworkInClear(t *testing.T) {
	v := newVenue(t, 2)
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer relay.Close()
	zero, one := v.start(0), v.start(1, "VERBENA_MEET="+relay.Addr().String())
	far := v.dial()
	near, err := relay.Accept()
	require.NoError(t, err)
	seen := splice(near, far)
	const value = "the-key-of-the-job"
	joined(zero, one)
	require.Equal(t, "ok", one.ask("put key "+value))
	require.Equal(t, value, one.ask("get key"))
	require.Equal(t, "ok", one.ask("finalize"))
	traffic := <-seen + <-seen
	assert.NotEmpty(t, traffic)
	for _, text := range []string{secret, value, hex.EncodeToString([]byte(value)), "cmd="} {
		assert.NotContains(t, traffic, text)
	}
}

func TestStrangersNeitherFailNorStallAMeetingN10(t *testing.T) {
	v := newVenue(t, 2)
	zero := v.start(0)
	for _, junk := range []string{"", "\x16\x03\x01", "GET / HTTP/1.1\r\n\r\n", "cmd=hello rank=1 size=2\ncmd=abort exitcode=1\n"} {
		_, err := io.WriteString(v.dial(), junk)
		require.NoError(t, err)
	}
	assert.Contains(t, v.start(1, withSecret(t, "another job's secret")).hear(), v.address+" does not have the secret that is in")
	ranks := joined(zero, v.start(1))
	all(ranks, "barrier")
	all(ranks, "finalize")
}

func TestLongWaitIsExplainedAndSilentStrangerDroppedN10(t *testing.T) {
	testenv.Slow(t)
	v := newVenue(t, 3)
	zero, astray := v.start(0, "VERBENA_MEET_TIMEOUT=20s"), v.start(2, "VERBENA_MEET_TIMEOUT=20s", "VERBENA_MEET="+freeAddress(t))
	one, stranger := v.start(1), v.dial()
	_, err := io.ReadAll(stranger)
	require.NoError(t, err)
	for _, p := range []*puppet{zero, one} {
		assert.Regexp(t, `waited 20s .* for rank 2 \(127.0.0.1:\d+ connected, but did not prove the secret\)`, p.failure())
	}
	assert.Contains(t, astray.failure(), "connection refused")
	assert.Regexp(t, `rank 0 waits up to 20s at port \d+ for rank 2`, zero.dismiss())
	assert.Contains(t, astray.dismiss(), "rank 2 waits up to 20s for rank 0 at 127.0.0.1:")
}

func TestWrongSizeFailsTheMeeting(t *testing.T) {
	v := newVenue(t, 2)
	for _, p := range []*puppet{v.start(0), v.start(2, "VERBENA_SIZE=3")} {
		assert.Contains(t, p.failure(), "rank 2 on 127.0.0.1 has VERBENA_SIZE=3, but rank 0 has 2")
	}
}

func TestDuplicateRankFailsTheMeeting(t *testing.T) {
	v := newVenue(t, 3)
	for _, p := range []*puppet{v.start(0), v.start(1), v.start(1)} {
		assert.Contains(t, p.failure(), "there are two of rank 1, on 127.0.0.1 and on 127.0.0.1")
	}
}

func TestLatecomersLeaveARunningJobAlone(t *testing.T) {
	v, ranks := meet(t, 2)
	assert.Contains(t, v.start(0).failure(), "is another rank 0 running here?")
	assert.Contains(t, v.start(1).failure(), "there are two of rank 1")
	assert.Contains(t, v.start(1, "VERBENA_SIZE=5").failure(), "VERBENA_SIZE=5")
	all(ranks, "barrier")
	all(ranks, "finalize")
}

func TestRankZeroNamesThoseWhoNeverCome(t *testing.T) {
	v := newVenue(t, 13)
	assert.Regexp(t, `waited 200ms \(VERBENA_MEET_TIMEOUT\) at 127.0.0.1:\d+ for rank 1, rank 2, .*, rank 10 and 2 more`,
		v.start(0, "VERBENA_MEET_TIMEOUT=200ms").failure())
}

func TestRanksSayThatRankZeroNeverCame(t *testing.T) {
	v := newVenue(t, 2)
	assert.Contains(t, v.start(1, "VERBENA_MEET_TIMEOUT=200ms").failure(), "rank 0 did not answer at "+v.address+" within 200ms")
}

func TestNextProgramOfAScriptWaitsForItsOwnMeeting(t *testing.T) {
	v, first := meet(t, 2)
	require.Equal(t, "ok", first[1].ask("finalize"))
	next := v.start(1)
	require.Equal(t, "ok", first[0].ask("finalize"))
	all(joined(v.start(0), next), "barrier")
}

func TestNextProgramThatConnectsAsTheJobEndsTriesAgain(t *testing.T) {
	v, first := meet(t, 2)
	relay, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer relay.Close()
	require.NoError(t, relay.SetDeadline(time.Now().Add(hangLimit)))
	far := v.dial()
	all(first, "barrier")
	all(first, "finalize")

	v.start(1, "VERBENA_MEET="+relay.Addr().String())
	near, err := relay.Accept()
	require.NoError(t, err)
	splice(near, far)
	again, err := relay.Accept()
	require.NoError(t, err)
	again.Close()
}

func setMeeting(t *testing.T, rank string) {
	clearEnvironment(t)
	t.Setenv("VERBENA_RANK", rank)
	t.Setenv("VERBENA_SIZE", "2")
	t.Setenv("VERBENA_MEET", freeAddress(t))
	t.Setenv("VERBENA_SECRET_FILE", secretFile(t, secret))
}

func TestContextEndsTheWaitForAMeeting(t *testing.T) {
	for _, rank := range []string{"0", "1"} {
		setMeeting(t, rank)
		// The second time shows that rank 0 has given up its port.
		for _, limit := range []time.Duration{0, 50 * time.Millisecond} {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			_, err := pmi.Open(ctx)
			cancel()
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
	}
}

func TestBadMeetingVariablesAreNamed(t *testing.T) {
	for _, test := range []struct{ name, value, want string }{
		{"VERBENA_RANK", "", "also set VERBENA_RANK"},
		{"VERBENA_MEET", "", "also set VERBENA_MEET"},
		{"VERBENA_SECRET_FILE", "", "also set VERBENA_SECRET_FILE"},
		{"VERBENA_RANK", "2", `VERBENA_RANK="2" is not a number from 0 to 1`},
		{"VERBENA_SIZE", "two", `VERBENA_SIZE="two" is not a number`},
		{"VERBENA_MEET", "localhost", "is not rank 0's HOST:PORT"},
		{"VERBENA_MEET", "localhost:0", "is not rank 0's HOST:PORT"},
		{"VERBENA_MEET", "::1:7400", "is not rank 0's HOST:PORT"},
		{"VERBENA_MEET_TIMEOUT", "60", `VERBENA_MEET_TIMEOUT="60" is not a time such as 90s`},
		{"VERBENA_SECRET_FILE", "/no/such/secret", "VERBENA_SECRET_FILE: open /no/such/secret"},
		{"VERBENA_SECRET_FILE", secretFile(t, "hunter2\n"), "has 7 bytes, and needs 16"},
		{"VERBENA_SECRET_FILE", secretFile(t, strings.Repeat("x", 1<<21)), "is larger than 1 MiB"},
	} {
		setMeeting(t, "1")
		t.Setenv(test.name, test.value)
		_, err := pmi.Open(t.Context())
		assert.ErrorContains(t, err, test.want)
	}
}
