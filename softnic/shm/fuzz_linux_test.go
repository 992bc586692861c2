//go:build linux && !verbena_portable

package shm

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/softnic/internal/cm"
	"github.com/verbena-mpi/verbena/softnic/shm/internal/ring"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

// FuzzHello sends a request and a good segment. Under another key it gets no answer, and under the right one no more than a
// rejection, as nothing listens.
func FuzzHello(f *testing.F) {
	for _, h := range []hello{{Version: version, Ring: minRing}, {Version: version, Ring: 1 << 31, Priority: 100}} {
		request, err := binary.Append(nil, binary.NativeEndian, h)
		require.NoError(f, err)
		f.Add(append(request, "private"...))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		request = slices.Clip(request[:min(len(request), 2*maxHello)])
		var h hello
		_, _ = binary.Decode(request, binary.NativeEndian, &h) // one that is too short is sent too
		from := netip.AddrPortFrom(netip.AddrFrom16(h.IP).Unmap(), h.Port)
		memory, file, err := newSegment(minRing)
		require.NoError(t, err)
		require.NoError(t, unix.Munmap(memory.memory))
		defer unix.Close(file)
		node, p := openPort(t, "secret")
		testenv.Frugal(t, len(request), func() {
			for _, key := range []string{"a guess", "secret"} {
				s := dialPort(t, p)
				require.NoError(t, s.Send(append(request, cm.Gate{Key: []byte(key)}.Prove(from, p.Addr(), request)...), file))
				if answer := awaitAnswer(s); answer != nil {
					require.Equal(t, "secret", key)
					_, err := binary.Decode(answer, binary.NativeEndian, &h)
					require.NoError(t, err)
					require.Equal(t, verbs.RejectNoListener, h.Reason)
				}
			}
		})
		require.Positive(t, node.Counters().Refused)
	})
}

// FuzzCells has a peer write any requests to its ring, with the right key. They must touch nothing beside the region and the
// receive buffer.
func FuzzCells(f *testing.F) {
	const room, mostCells, cellLen, seqLen = 128, 16, int(unsafe.Sizeof(ring.Cell{})), 4
	bytesOf := func(c *ring.Cell) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(c)), cellLen)[seqLen:] }
	var seed []byte
	for _, opcode := range []verbs.Opcode{verbs.Send, verbs.WriteWithImm, verbs.Read, verbs.FetchAdd} {
		shape := ring.Shape{Cells: 1, Data: room}
		w := shape.NewWriter(make([]byte, shape.Len()))
		cell, payload := w.Reserve(8)
		copy(payload, "some data")
		cell.Opcode, cell.Flags, cell.Params = opcode, ring.Last, ring.Params{Len: 8, Addr: room - 8, Operand: 1}
		seed = append(seed, bytesOf(cell)...)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, cells []byte) {
		from, p := openPort(t, "")
		to, _ := openPort(t, "")
		_, target := verbstest.Pair(from, to)
		memory := make([]byte, 5*room)
		part := func(i int) []byte { return memory[i*room:][:room] }
		key := target.Register(part(1), verbs.RemoteAll)
		for range mostCells {
			target.PostRecv(0, part(3))
		}
		from.Inside(func(verbs.Engine) {
			l := p.links[0]
			l.halt() // it knows nothing of these requests
			for text := range slices.Chunk(cells[:min(len(cells), mostCells*(cellLen-seqLen))], cellLen-seqLen) {
				cell, _ := l.requestsOut.Reserve(0)
				copy(bytesOf(cell), text)
				cell.Params.Key, cell.Flags = key, cell.Flags&^ring.Direct // which would name any memory of this process
				l.requestsOut.Publish(cell)
			}
			last, _ := l.requestsOut.Reserve(0)
			last.Opcode = 0xff
			l.requestsOut.Publish(last)
			l.socket.knock()
		})
		require.ErrorContains(t, target.Event(verbs.Failed).Err, "refused a request")
		for i := 0; i < 5; i += 2 {
			require.Equal(t, make([]byte, room), part(i))
		}
	})
}
