//go:build linux && !verbena_portable

package shm_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/softnic/internal/nictest"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/softnic/shm"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

const long = 3<<20 + 17

func newNode(t *testing.T, config shm.Config) *verbstest.Node {
	return nictest.Open(t, shm.Wrap(roce.New(nictest.Socket(t, nictest.IPv4), roce.Config{}), config))
}

func newPair(t *testing.T, config shm.Config) (a, b *verbstest.End) {
	return verbstest.Pair(newNode(t, config), newNode(t, config))
}

// realTime is a [verbstest.Scheduler].
type realTime struct{ verbstest.Scheduler }

func (realTime) Sleep(d time.Duration) { time.Sleep(d) }

// needDirect skips a test where the kernel's copy is missing or forbidden, as in an emulator or some containers.
func needDirect(t *testing.T) {
	if _, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0); err != nil {
		t.Skip("process_vm_readv: ", err)
	}
}

func TestLongTransfersTakeTheMethodThatIsAskedFor(t *testing.T) {
	needDirect(t)
	for method, direct := range map[shm.Method]uint64{shm.Direct: 2 * long, shm.Rings: 0, shm.Streams: 0} {
		a, b := newPair(t, shm.Config{Method: method})
		sent, memory, back := verbstest.Bytes(1, long), make([]byte, long), make([]byte, long)
		key := b.Register(memory, verbs.RemoteAll)
		a.Post(verbs.SendWR{Opcode: verbs.Write, Buf: sent, RKey: key}, verbs.SendWR{ID: 1, Opcode: verbs.Read, Buf: back, RKey: key})
		a.Expect(a.SendCQ, verbs.Success, verbs.Success)
		assert.True(t, bytes.Equal(sent, back))
		want := verbs.Counters{SharedBytesSent: long, SharedBytesReceived: long, DirectBytes: direct}
		assert.Equal(t, want, a.Counters())
		assert.Equal(t, want, b.Counters())
	}
}

func TestLongWritesTryEachMethod(t *testing.T) {
	needDirect(t)
	const writes = 10
	a, b := newPair(t, shm.Config{})
	memory := make([]byte, long)
	key := b.Register(memory, verbs.RemoteWrite)
	for i := range uint64(writes) {
		sent := verbstest.Bytes(i, long)
		a.Succeed(verbs.SendWR{Opcode: verbs.Write, Buf: sent, RKey: key})
		require.True(t, bytes.Equal(sent, b.Snapshot(memory)))
	}
	assert.NotContains(t, []uint64{0, writes * long}, a.Counters().DirectBytes)
}

func TestNoByteLandsOnceATransferIsStopped(t *testing.T) {
	for name, stop := range map[string]func(verbs.Engine, verbs.MR, verbs.QP){
		"key revoked":       func(e verbs.Engine, mr verbs.MR, _ verbs.QP) { e.DeregisterMR(mr) },
		"queue pair closed": func(e verbs.Engine, _ verbs.MR, qp verbs.QP) { e.DestroyQP(qp) },
	} {
		a, b := newPair(t, shm.Config{Method: shm.Direct})
		memory := make([]byte, 64<<20)
		mr := b.NewMR(memory, verbs.RemoteWrite)
		outcome, sent := make(chan verbs.Status), bytes.Repeat([]byte{1}, len(memory))
		b.Inside(func(e verbs.Engine) {
			go func() { outcome <- a.Do(verbs.SendWR{Opcode: verbs.Write, RKey: mr.RKey(), Buf: sent}) }()
			for memory[1<<20] == 0 {
				e.Poll()
			}
			stop(e, mr, b.QP)
			for i := 0; i < len(memory); i += 4096 {
				memory[i] = 0
			}
		})
		t.Log(name, <-outcome) // a success if all had landed first
		for i := 0; i < len(memory); i += 4096 {
			require.Zero(t, memory[i], name)
		}
	}
}

func TestPeerWithoutSharedMemoryOrItsKeyIsReachedByTheNetwork(t *testing.T) {
	own := newNode(t, shm.Config{Key: []byte("one")})
	for _, peer := range []*verbstest.Node{nictest.Loopback(t), newNode(t, shm.Config{Key: []byte("another")})} {
		for _, nodes := range [][2]*verbstest.Node{{own, peer}, {peer, own}} {
			a, b := verbstest.Pair(nodes[0], nodes[1])
			a.Transfer(b, 1000)
			assert.Zero(t, a.QP.Counters().SharedBytesSent)
			assert.Positive(t, a.QP.Counters().PacketsSent)
		}
	}
	assert.EqualValues(t, 1, own.Counters().Refused)
}

func TestDiallingAtOnceMakesOneConnectionOnEitherRoute(t *testing.T) {
	for round := range 60 {
		key := []byte{byte(round % 2)}
		a, b := newNode(t, shm.Config{Key: []byte{0}}).NewEnd(verbs.QPConfig{}), newNode(t, shm.Config{Key: key}).NewEnd(verbs.QPConfig{})
		verbstest.DialEachOther(realTime{}, a, b, time.Duration(round/10)*20*time.Microsecond)
		a.Transfer(b, 8)
		b.Transfer(a, 8)
		assert.Equal(t, key[0] == 0, a.Counters().SharedBytesSent > 0)
		require.NoError(t, a.Close())
		require.NoError(t, b.Close())
	}
}

func TestEndOfThePeersDeviceFailsAnIdleConnection(t *testing.T) {
	a, b := newPair(t, shm.Config{})
	require.NoError(t, b.Close())
	assert.ErrorIs(t, a.Event(verbs.Failed).Err, verbs.RetryExceeded)
}

func TestSilentPeerIsGivenUp(t *testing.T) {
	a, b := newPair(t, shm.Config{Patience: 500 * time.Millisecond})
	b.Modify(verbs.QPAttr{}, verbs.Error)
	assert.Equal(t, verbs.RetryExceeded, a.Do(verbs.SendWR{Flags: verbs.Unsignalled}))
	assert.ErrorContains(t, a.Event(verbs.Failed).Err, "no answer")
}

func TestSleepersAreWokenByEachMessage(t *testing.T) {
	a, b := newPair(t, shm.Config{})
	for pause := range 40 {
		time.Sleep(time.Duration(pause) * 150 * time.Microsecond)
		a.Transfer(b, 8)
		b.Ping()
	}
}

func TestRoundTripAllocatesNothing(t *testing.T) {
	a, b := newPair(t, shm.Config{})
	expectNoAllocation(t, a, b, 200)
	expectNoAllocation(t, a, b, 128<<10)
}

func expectNoAllocation(t *testing.T, a, b *verbstest.End, size int) {
	wrs := []verbs.SendWR{{Opcode: verbs.Write, Buf: make([]byte, size), RKey: b.Register(make([]byte, size), verbs.RemoteWrite)}}
	done := make([]verbs.Completion, 1)
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		for _ = a.QP.PostSend(wrs...); a.SendCQ.Poll(done) == 0; {
			b.RecvCQ.Poll(done)
		}
	}))
}

func TestClosingLeavesNoMappingOrDescriptor(t *testing.T) {
	count := func() [2]int {
		maps, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		fds, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return [2]int{strings.Count(string(maps), "memfd:verbena"), len(fds)}
	}
	count() // the runtime opens its poller
	before := count()
	near, far := newNode(t, shm.Config{}), newNode(t, shm.Config{})
	for range 50 {
		a, b := verbstest.Pair(near, far)
		require.NoError(t, a.QP.Close())
		require.NoError(t, b.QP.Close())
	}
	verbstest.Pair(near, far)
	assert.Equal(t, 2, count()[0])
	require.NoError(t, near.Close())
	require.NoError(t, far.Close())
	assert.Equal(t, before, count())
}
