package iwarp

import (
	"bytes"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/iwarp/mpa"
	"github.com/verbena-mpi/verbena/layers"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/udp/sim"
	"github.com/verbena-mpi/verbena/verbs"
)

// FuzzTCPStart feeds a live device arbitrary bytes in place of a start frame. None get past a key.
func FuzzTCPStart(f *testing.F) {
	for _, frameKey := range []string{layers.MPARequest, layers.MPAReply} {
		for _, frame := range []start{revision1(), revision2(peerToPeer(writeRTR))} {
			frame = as(frameKey, frame, hello)
			f.Add(false, frameKey == layers.MPAReply, must(frame.Encode()))
			frame.Verbena = &layers.MPABlock{Version: 1, Service: port, Port: peerPort}
			f.Add(true, frameKey == layers.MPAReply, must(frame.Encode()))
		}
	}
	f.Fuzz(func(t *testing.T, withKey, dials bool, data []byte) {
		var config iwarp.TCPConfig
		if withKey {
			config = keyed
		}
		onTCP(t, config, func(b *testbed) {
			requests, open := b.listen(peerParams), b.knock
			if dials {
				open = func() *stream { return b.beDialled(peerParams) }
			}
			open().write(data[:min(len(data), longestStep)])
			b.home.Sleep(patience)
			require.Subset(t, []cell{region, writeOnly}, b.changed())
			if withKey {
				require.Empty(t, *requests)
				require.NotContains(t, b.Events(), verbs.Established)
			}
		})
	})
}

// FuzzTCP feeds a live device arbitrary segments in good FPDUs, the first in place of a ready-to-receive message.
func FuzzTCP(f *testing.F) {
	for _, segments := range seedSegments() {
		var script []byte
		for _, s := range segments {
			script = appendStep(script, thenSettle, must(s.Encode()))
		}
		f.Add(uint8(writeRTR), script)
	}
	for _, form := range readyForms {
		f.Add(uint8(form.kind), appendStep(nil, 0, must(form.message.Encode())))
	}
	f.Fuzz(func(t *testing.T, ready uint8, script []byte) {
		onTCP(t, iwarp.TCPConfig{}, func(b *testbed) {
			b.listen(peerParams)
			s := b.knock().request(revision2(peerToPeer(mpa.RTR(ready))))
			b.withstand(script, func(_ byte, data []byte) { s.put(data) })
			s.take()
		})
	})
}

// FuzzUDP feeds a live device arbitrary datagrams with good CRCs, from the address of its peer.
func FuzzUDP(f *testing.F) {
	for service, kind := range everyService {
		for _, packets := range seedPackets(kind) {
			var script []byte
			for _, p := range packets {
				script = appendStep(script, thenSettle|withKnownAssociation, p.encode())
			}
			f.Add(uint8(service), script)
		}
	}
	f.Fuzz(func(t *testing.T, service uint8, script []byte) {
		const flagsAt, replyFlag, associationAt, shortest = 4, 8, 12, 28
		onUDP(t, everyService[int(service)%len(everyService)], func(a *association) {
			a.withstand(script, func(flags byte, data []byte) {
				if len(data) < shortest {
					return
				}
				if flags&withKnownAssociation != 0 && data[flagsAt]&replyFlag != 0 && len(a.heard) > 0 {
					binary.BigEndian.PutUint32(data[associationAt:], a.heard[0].Association)
				}
				layers.SealCRC32c(data)
				a.network.SetFaults(sim.Faults{Mark: float64(flags / withMark & 1)})
				a.network.Inject(a.addr, a.Addr(), data)
			})
		})
	})
}

// withstand plays a script to a queue pair with work under way, and checks that only what was granted has changed.
func (b *testbed) withstand(script []byte, put func(flags byte, data []byte)) {
	b.offer()
	b.offer()
	if b.Type() != verbs.UD {
		b.Post(access(verbs.Read, b.cell(sink)), access(verbs.FetchAdd, nil), access(verbs.WriteWithImm, b.cell(readOnly)))
	}
	b.settle()
	for flags, data := range steps(script) {
		put(flags, data)
		b.home.Sleep(pauses[flags&(thenSettle|thenPause)])
	}
	b.home.Sleep(verbs.DefaultMessageTimeout)
	require.Subset(b.t, []cell{region, writeOnly, inbox, sink}, b.changed())
}

// A script is steps, each a byte of these flags, a 16-bit length and so many bytes.
const (
	thenSettle = 1 << iota
	thenPause  // for long enough that timers run
	withMark
	withKnownAssociation // a Reply gets the ID that the NIC chose, which a fuzzer cannot guess

	stepHeader, longestStep, mostSteps = 3, 1472, 100
)

var pauses = [...]time.Duration{thenSettle: 50 * time.Microsecond, thenPause: 20 * time.Millisecond, thenSettle | thenPause: 2 * time.Second}

func appendStep(script []byte, flags byte, data []byte) []byte {
	return append(binary.BigEndian.AppendUint16(append(script, flags), uint16(len(data))), data...)
}

func steps(script []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		for i := 0; i < mostSteps && len(script) >= stepHeader; i++ {
			rest := script[stepHeader:]
			n := min(int(binary.BigEndian.Uint16(script[1:]))%(longestStep+1), len(rest))
			if !yield(script[0], bytes.Clone(rest[:n])) {
				return
			}
			script = rest[n:]
		}
	}
}

// seedSegments has each fault, good requests up to the ends of their cells, and answers to the work under way.
func seedSegments() [][]segment {
	const longest = 1024
	seeds := [][]segment{
		cut(longest, goodWrite, send(1, noise(cellSize))),
		{write(region.stag(), base+cellSize-8, noise(8)), immediate(layers.OpImmediate, 1), goodRead, fetchAdd(2, region.stag(), base)},
		cut(longest, write(0, 0, nil), readResponse(1, noise(cellSize)), atomicResponse(1, 2, 0)),
		{goodWrite, refusalOf(read(1, peerSTag, base, cellSize), outOfBounds)},
		{farewell},
	}
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		seeds = append(seeds, []segment{faults[name].segment})
	}
	return seeds
}

func seedPackets(kind verbs.QPType) (seeds [][]packet) {
	own := ownHeader(kind)
	if kind == verbs.UD {
		for _, message := range []segment{goodSend, goodWrite, send(1, noise(600)), write(region.stag(), base+cellSize-600, noise(600))} {
			seeds = append(seeds, unreliablePackets(own, 300, 1, message))
		}
		return seeds
	}

	sides := []header{own}
	if kind == verbs.RD {
		sides = append(sides, with(own, func(h *header) { h.Opening, h.Reply = false, true }))
	}
	for _, side := range sides {
		a := association{own: side, expected: 1}
		for _, segments := range seedSegments() {
			var packets []packet
			for seq, s := range slices.Backward(segments) {
				packets = append(packets, a.data(uint32(seq), s))
			}
			seeds = append(seeds, packets)
		}
		for control := layers.KindAck; control <= layers.KindManagement; control++ {
			seeds = append(seeds, []packet{a.numbered(control, 1, must(terminate(badSTag).Encode()))})
		}
	}
	return seeds
}
