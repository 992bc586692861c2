package mpidev_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/offload"
	"github.com/verbena-mpi/verbena/offload/kernel"
	"github.com/verbena-mpi/verbena/offload/layout"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
	"github.com/verbena-mpi/verbena/verbs/verbstest"
)

func words(values ...uint64) (b []byte) {
	for _, v := range values {
		b = binary.BigEndian.AppendUint64(b, v)
	}
	return b
}

func record(kind byte, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(kind)<<24|uint32(4+len(body))), body...)
}

// The windows that FuzzBundle opens have room bytes each. The dynamic one has them at regionOffset.
const (
	room                       = 16
	fixedWindow, dynamicWindow = 5, 6
	regionOffset               = 1 << (bits.UintSize * 5 / 8)
)

// windowSeeds are the records of one-sided communication, with ranges at and past the ends of the memory.
func windowSeeds() (seeds [][]byte) {
	ones := slices.Repeat([]byte{1}, 4*room)
	for i, base := range []uint64{0, regionOffset} {
		id := fixedWindow + uint64(i)
		for kind := mpidev.PutRecord; kind <= mpidev.RecordKinds; kind++ {
			for _, word := range []uint64{0, 1, math.MaxUint64} {
				seeds = append(seeds, slices.Repeat(record(kind, words(id, word, word, word, word)), 2))
			}
		}
		seeds = append(seeds,
			slices.Concat(record(mpidev.ExposedRecord, words(id)),
				record(mpidev.FetchedRecord, append(words(id, 0), ones[:room]...))),
			slices.Concat(record(mpidev.ExposedRecord, words(id)),
				record(mpidev.FetchedRecord, append(words(id, 0), ones[:room+1]...))),
			slices.Concat(record(mpidev.MarkRecord, words(id, 4, 0)),
				record(mpidev.MarkRecord, words(id, 3, 0)),
				record(mpidev.MarkRecord, words(id, 1, 1))))
		for _, offset := range []uint64{base, base + 1, base + room/2, base + room, base - 1, math.MaxInt64, 1 << 63} {
			var touches []byte
			for verb := range uint64(mpidev.Invoke) {
				operand := ones[:[]int{mpidev.Put: 8, mpidev.Replace: 8, mpidev.Reduce: 8, mpidev.CompareSwap: 16}[verb]]
				how := 8<<32 | verb<<24 | 1<<16 | uint64(kernel.Sum)<<8 | uint64(kernel.Int32)
				touches = slices.Concat(touches,
					record(mpidev.TouchRecord, append(words(id, 0, 8, 8, 8<<48|how, offset), operand...)),
					record(mpidev.TouchRecord, append(words(id, 0, room, 12, 4<<48|how, offset), operand...)))
			}
			seeds = append(seeds, touches, record(mpidev.PutRecord, append(words(id, offset), ones[:room]...)),
				slices.Concat(record(mpidev.PushRecord, words(id, offset, room, 1, 0)),
					record(mpidev.PullRecord, words(id, offset, room, 1, 0))))
		}
		for _, row := range [][3]uint64{{0, 0, 0}, {0, 4, 8}, {room, 4, 8}, {1 << 63, 4, 8}, {math.MaxInt64, 4, 8}, {3, 3, 6}, {4, 4, 6}} {
			stride, run, n := row[0], row[1], row[2]
			how := run<<48 | n<<32 | uint64(mpidev.Reduce)<<24 | uint64(kernel.Sum)<<8 | uint64(kernel.Int32)
			seeds = append(seeds, record(mpidev.TouchRecord, append(words(id, 0, room, stride, how, base), ones[:n]...)))
		}
	}
	return seeds
}

// openWindows returns a function that requires the memory round the windows, and round the result of a Get, to be untouched.
func openWindows(t *testing.T, world *mpidev.Context) (requests []mpidev.Request, check func()) {
	memory := make([]byte, 7*room)
	part := func(i int) []byte { return memory[i*room:][:room] }
	fixed, err := world.NewWindow(mpidev.WindowConfig{ID: fixedWindow, Memory: part(1), Sizes: []int{room, room}})
	require.NoError(t, err)
	dynamic, err := world.NewWindow(mpidev.WindowConfig{ID: dynamicWindow})
	require.NoError(t, err)
	offset, err := dynamic.Attach(part(3), 1)
	require.NoError(t, err)
	require.Equal(t, regionOffset, offset)
	requests = append(requests, fixed.StartSynchronize(mpidev.Synchronization{Kind: mpidev.Start, Ranks: []int{1}}),
		fixed.StartAccess(&mpidev.Access{Verb: mpidev.Get, Element: 1, Target: 1, Dst: mpidev.Data{Buf: part(5)}}),
		fixed.StartSynchronize(mpidev.Synchronization{Kind: mpidev.Complete}))
	return requests, func() {
		for i := 0; i < 7; i += 2 {
			require.Equal(t, make([]byte, room), part(i))
		}
	}
}

// besideBareNIC simulates one of two ranks, on nic. The other is only a NIC, for the test to play.
func besideBareNIC(t *testing.T, self int, test func(h *sim.Host, device *mpidev.Device, nic, other verbs.Device)) {
	network := sim.New(sim.Config{})
	h := network.NewHost()
	h.Go(func() {
		var nics [2]verbs.Device
		for i := range nics {
			nic, err := softnic.Open(roce.New(h.Listen(), roce.Config{Key: []byte("secret")}), h)
			require.NoError(t, err)
			defer nic.Close()
			nics[i] = nic
		}
		device, err := mpidev.Open(nics[0], mpidev.Config{
			Self: self, Size: 2, Incarnation: 1, Resolve: func(int) (netip.AddrPort, error) { return nics[1].Addr(), nil },
		})
		require.NoError(t, err)
		test(h, device, nics[0], nics[1])
	})
	require.NoError(t, network.Run())
}

// greetingOf returns the version and a rank, then the bounds.
func greetingOf(rank int) []byte { return words(1<<32|uint64(rank), 100, 1<<20) }

func greet(t *testing.T, from, to verbs.Device, greeting []byte) (*cm.Conn, error) {
	return cm.Dial(t.Context(), from, to.Addr(), mpidev.DefaultService, cm.Config{Params: verbs.ConnParams{PrivateData: greeting}})
}

// FuzzGreeting dials rank 0 with two greetings, and answers its own calls with a third. Whatever they say, it ends its
// operations once the peer has gone.
func FuzzGreeting(f *testing.F) {
	ofRank := func(rail, class byte) []byte { return append([]byte{rail, class}, greetingOf(1)[2:]...) }
	ofGuest := func(alias byte) []byte {
		return slices.Concat(greetingOf(math.MaxInt32), []byte{0, 9}, words(7, 1), []byte{0, 0, 0, alias})
	}
	f.Add(ofRank(0, 0), ofRank(0, 1), ofRank(0, 0))
	f.Add(ofRank(1, 0), []byte{}, ofRank(0, 0))
	f.Add(ofGuest(2), ofGuest(3), ofGuest(2))
	f.Add(words(1<<32|1, 0, 0), []byte{}, []byte{})
	f.Add(words(1<<32|1, 1<<63, 1<<63), []byte{}, []byte{})
	f.Fuzz(func(t *testing.T, first, second, answer []byte) {
		besideBareNIC(t, 0, func(h *sim.Host, device *mpidev.Device, nic, other verbs.Device) {
			for _, greeting := range [][]byte{first, second} {
				_, _ = greet(t, other, nic, greeting)
			}
			end := verbstest.NewNode(t, other).NewEnd(verbs.QPConfig{})
			end.Modify(verbs.QPAttr{}, verbs.Init)
			_, err := other.Listen(mpidev.DefaultService, func(e verbs.Engine, request verbs.ConnRequest) {
				_ = e.Accept(end.QP, request, verbs.ConnParams{PrivateData: answer})
			})
			require.NoError(t, err)

			world := device.World()
			requests := []mpidev.Request{
				world.Isend(nil, mpidev.ByteType, 1, 0), world.Isend(make([]byte, 1<<17), mpidev.ByteType, 1, 0), world.Irecv(nil, mpidev.ByteType, 1, 0),
			}
			h.Sleep(10 * time.Millisecond)
			require.NoError(t, other.Close())
			for _, request := range requests {
				_, _ = request.Wait()
			}
			_ = device.Close()
		})
	})
}

// inGroup is besideBareNIC with both in a multicast group, which member sends to.
func inGroup(t *testing.T, test func(world *mpidev.Context, peer *cm.Conn, member *verbstest.End)) {
	besideBareNIC(t, 0, func(_ *sim.Host, device *mpidev.Device, nic, other verbs.Device) {
		group := netip.MustParseAddrPort("239.192.0.1:20000")
		require.NoError(t, device.JoinGroup(group, verbstest.QKey))
		peer, err := greet(t, other, nic, greetingOf(1))
		require.NoError(t, err)
		member := verbstest.NewNode(t, other).NewEnd(verbs.QPConfig{Type: verbs.UD})
		member.Ready()
		member.To = &verbs.AH{Addr: group, QKey: verbstest.QKey}
		require.NoError(t, member.QP.AttachMulticast(group))
		test(device.World(), peer, member)
	})
}

// FuzzFragments multicasts lines to a receive, as fragments that each lack only the label. They stay inside its buffer, and if
// they end it, they have filled it.
func FuzzFragments(f *testing.F) {
	fragment := func(offset uint64, n int) []byte { return append(words(offset), strings.Repeat("x", n)+"\n"...) }
	f.Add(slices.Concat(fragment(room/2, room/2), fragment(0, room/2)))
	f.Add(slices.Concat(fragment(0, room/2), fragment(room/2+1, room/2-1)))
	f.Add(slices.Concat(fragment(1, room), fragment(0, room+1), fragment(math.MaxUint64, 2), []byte("\n")))
	data, untouched := offload.Ref{Slot: offload.Dst, Len: room}, []byte("?")
	f.Fuzz(func(t *testing.T, script []byte) {
		var label []byte // which the sender's side of the same call gives away
		inGroup(t, func(world *mpidev.Context, _ *cm.Conn, member *verbstest.End) {
			heard := make([]byte, 1<<10)
			member.PostRecv(0, heard)
			require.NoError(t, world.Lane().Collective(callOf(t, make([]byte, room), func(b *offload.Builder) { b.Multicast(offload.Shared, data) })))
			member.Expect(member.RecvCQ, verbs.Success)
			label = heard[member.Header():][:8]
		})
		inGroup(t, func(world *mpidev.Context, peer *cm.Conn, member *verbstest.End) {
			memory := bytes.Repeat(untouched, 3*room)
			buf := memory[room : 2*room]
			request := world.Lane().StartCollective(callOf(t, buf, func(b *offload.Builder) { b.Recv(1, offload.Shared, data) }))
			for line := range bytes.Lines(script) {
				line = bytes.TrimSuffix(line, []byte("\n"))
				member.Succeed(verbs.SendWR{Buf: slices.Concat(label, line[:min(len(line), 4*room)])})
			}
			require.NoError(t, peer.Close())
			if _, err := request.Wait(); err == nil && !bytes.Contains(script, untouched) {
				require.NotContains(t, buf, untouched[0])
			}
			require.Equal(t, bytes.Repeat(untouched, 2*room), slices.Concat(memory[:room], memory[2*room:]))
		})
	})
}

// FuzzBundle plays rank 1 with a bare queue pair. Whatever it sends, rank 0 stays inside its buffers, and ends its
// operations once the peer has left.
func FuzzBundle(f *testing.F) {
	envelope := append(make([]byte, 4), words(0, 1<<32)...) // from rank 1, with tag 0, in the world
	for kind := range mpidev.PutRecord {
		for _, first := range []uint64{0, 1 << 31, 1 << 32, 2<<32 | 1, 3<<32 | 2} { // the world, and ids of transfers
			f.Add(record(kind, words(first, 0, 0, 1, 1)))
		}
	}
	for _, kind := range []byte{0x80, 0x81, 0x82, 0x83, 0x85, 0xa2, 0xc0, 0xc1, 0xc2} {
		f.Add(record(kind, append(envelope, words(8, 1, 0, 8, 1)...)))
	}
	// A rendezvous for the strided receive, and then pieces that fit and that do not. Any id may be that receive's.
	announcement := record(0x81, append(make([]byte, 4), words(0, 1<<32|1, room/2, 1)...))
	for id := range uint64(6) {
		id |= (id + 1) << 32
		for _, offset := range []uint64{0, 1, 1 << 63} {
			f.Add(slices.Concat(announcement, record(14, words(id, offset, math.MaxUint64))))
			f.Add(record(2, words(id, 1, 0, 8, offset))) // asks for pieces of a send
		}
	}
	f.Add(slices.Concat(record(0xc0, append(make([]byte, 4), words(0, 1<<32|7, 8, 1, 0)...)), record(12, words(0, 7, 1)))) // retracted
	for _, partitions := range []uint64{0, 2, 3, 1 << 62} {                                                                // the header of a partitioned send
		f.Add(record(0x80, append([]byte{0, 0, 0, byte(mpidev.Bytes)}, words(1<<61, 1<<32, 0, partitions, room, 0)...)))
	}
	large := make([]byte, 1<<17)
	for _, step := range []uint64{0, 1 << 30} { // an announcement and an invitation
		f.Add(record(0x83, append(envelope, words(step<<32, 0, 0, 0, 0, uint64(len(large)), 1)...)))
	}

	for _, bundle := range windowSeeds() {
		f.Add(bundle)
	}

	f.Fuzz(func(t *testing.T, bundle []byte) {
		besideBareNIC(t, 0, func(h *sim.Host, device *mpidev.Device, nic, other verbs.Device) {
			peer, err := greet(t, other, nic, greetingOf(1))
			require.NoError(t, err)

			buf, bytes := make([]byte, 2*room), mpidev.Type{Size: 1}
			swap := callOf(t, make([]byte, len(large)), func(b *offload.Builder) {
				b.Recv(1, 0, offload.Ref{Slot: offload.Dst, Len: len(large)})
				b.Send(1, 0, offload.Ref{Slot: offload.Src, Len: len(large)})
			})
			swap.Args.Src = large
			world := device.World()
			requests := []mpidev.Request{world.Irecv(buf[:room], bytes, 1, 0), world.Isend(large, bytes, 1, 0), world.Lane().StartCollective(swap)}
			evens, err := layout.Regular(0, 1, layout.Dim{Count: room / 2, Stride: 2})
			require.NoError(t, err)
			halves, err := layout.Regular(0, 8, layout.Dim{Count: len(large) / 8, Stride: 16})
			require.NoError(t, err)
			parts, err := world.PrecvInit(make([]byte, room), bytes, 2, 1, 0)
			require.NoError(t, err)
			strided := make([]byte, room)
			requests = append(requests, parts.Start(),
				world.StartRecv(mpidev.Data{Buf: strided, Layout: evens, Type: bytes}, 1, 1),
				world.StartSend(mpidev.Data{Buf: make([]byte, halves.Extent()), Layout: halves, Type: bytes}, 1, 1, mpidev.Synchronous))
			accesses, checkWindows := openWindows(t, world)
			requests = append(requests, accesses...)
			require.NoError(t, peer.PostSend(verbs.SendWR{Buf: bundle}))
			h.Sleep(10 * time.Millisecond)
			require.NoError(t, peer.Close())

			for _, request := range requests {
				_, _ = request.Wait()
			}
			_ = device.Close()
			checkWindows()
			require.Equal(t, make([]byte, room), buf[room:])
			for i := 1; i < room; i += 2 {
				require.Zero(t, strided[i])
			}
		})
	})
}
