//go:build linux && !verbena_portable

package udp_test

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/udp"
)

func offloadPair(t *testing.T) (a, b endpoint) {
	a, b = openSocket(t), openSocket(t)
	if a.Limits().Segments == 1 {
		t.Skip("the kernel has no UDP segmentation offload")
	}
	return a, b
}

// await returns the next batch.
func await(e endpoint) []udp.Run {
	for {
		if runs := e.Receive(); len(runs) > 0 {
			return runs
		}
	}
}

func TestRunCrossesLoopbackWhole(t *testing.T) {
	a, b := offloadPair(t)
	run := runTo(b, 10_500, 1000)
	a.send(t, run)
	run.Addr = a.Addr()
	assert.Equal(t, []udp.Run{run}, await(b))
}

func TestRunArrivesAsDatagramsWithoutReceiveOffload(t *testing.T) {
	a, b := offloadPair(t)
	require.NoError(t, unix.SetsockoptInt(b.FD(), unix.SOL_UDP, unix.UDP_GRO, 0))
	b.expect(t, a.send(t, runTo(b, 40_500, 1000)))
}

func TestN4RefusedSegmentationTurnsOffloadOff(t *testing.T) {
	a, b := offloadPair(t)
	// The kernel refuses to segment datagrams that have no checksum.
	require.NoError(t, unix.SetsockoptInt(a.FD(), unix.SOL_SOCKET, unix.SO_NO_CHECK, 1))
	lone, run := runTo(b, 8, 8), runTo(b, 2500, 1000)
	n, err := a.Send([]udp.Run{lone, run, lone})
	require.ErrorIs(t, err, udp.ErrNoSegmentation)
	assert.Equal(t, 1, n)
	assert.Equal(t, 1, a.Limits().Segments)
	b.expect(t, split(a.Addr(), lone))

	var singly []udp.Run
	for _, data := range run.Datagrams() {
		singly = append(singly, udp.Run{Addr: run.Addr, Data: data, Segment: len(data)})
	}
	a.send(t, singly...)
	b.expect(t, split(a.Addr(), run))
}

func TestOnlyAStreamOfSmallDatagramsIsReadInBatches(t *testing.T) {
	a, b := offloadPair(t)
	batches := func(run udp.Run, count int) (sizes []int) {
		assert.Empty(t, b.Receive())
		a.send(t, slices.Repeat([]udp.Run{run}, count)...)
		for count > 0 {
			got := len(await(b))
			sizes, count = append(sizes, got), count-got
		}
		return sizes
	}
	assert.Greater(t, slices.Max(batches(runTo(b, 40, 40), 40)), 1)
	assert.Equal(t, []int{1, 1, 1, 1, 1}, batches(runTo(b, 30_000, 1000), 5))
}

func TestSocketDoesNotAllocate(t *testing.T) {
	a, b := offloadPair(t)
	lone, run := runTo(b, 40, 40), runTo(b, 4000, 1000)
	batches := [][]udp.Run{{lone}, {run}, slices.Repeat([]udp.Run{lone, run}, 10)}
	assert.Zero(t, testing.AllocsPerRun(50, func() {
		for _, batch := range batches {
			n, err := a.Send(batch)
			if err != nil {
				t.Fatal(err)
			}
			for n > 0 {
				n -= len(await(b))
			}
			b.Receive()
		}
	}))
}

// BenchmarkEmptyRecvfrom is the floor under BenchmarkEmptyReceive.
func BenchmarkEmptyRecvfrom(b *testing.B) {
	fd := uintptr(openSocket(b).FD())
	var buffer [40]byte
	for b.Loop() {
		_, _, _ = unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&buffer)), uintptr(len(buffer)), 0, 0, 0)
	}
}
