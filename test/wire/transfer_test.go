package wire

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/test/layers"
	"github.com/verbena-mpi/verbena/verbs"
)

const remoteAddr = 0x123

// A family is the opcodes that one kind of message is cut into.
type family struct{ first, middle, last, only layers.Opcode }

var (
	sends  = family{layers.SendFirst, layers.SendMiddle, layers.SendLast, layers.SendOnly}
	writes = family{layers.WriteFirst, layers.WriteMiddle, layers.WriteLast, layers.WriteOnly}
	reads  = family{layers.ReadResponseFirst, layers.ReadResponseMiddle, layers.ReadResponseLast, layers.ReadResponseOnly}
)

func (f family) opcodes(packets int) []layers.Opcode {
	if packets == 1 {
		return []layers.Opcode{f.only}
	}
	return slices.Concat([]layers.Opcode{f.first}, slices.Repeat([]layers.Opcode{f.middle}, packets-2), []layers.Opcode{f.last})
}

// A framing is how much a full packet carries on a connection.
type framing struct {
	setup
	payload    int
	writeFirst int // with full packets, the RETH displaces payload
}

var framings = map[string]framing{
	"standard":               {standard, 1024, 1024},
	"standard by the client": {setup{clientOff: roce.AllExtensions}, 1024, 1024},
	"standard by the server": {setup{serverOff: roce.AllExtensions}, 1024, 1024},
	"standard jumbo":         {setup{mtu: 9000, clientOff: roce.AllExtensions}, 4096, 4096},
	"standard at MTU 1119":   {setup{mtu: 1119, clientOff: roce.AllExtensions}, 512, 512},
	"standard at MTU 1120":   {setup{mtu: 1120, clientOff: roce.AllExtensions}, 1024, 1024},
	"no full packets":        {setup{serverOff: roce.FullPackets}, 1024, 1024},
	"extended":               {setup{}, 1448, 1432},
	"extended jumbo":         {setup{mtu: 9000}, 8948, 8932},
}

// cuts returns messages as the lengths of their packets: every pad, and both sides of each boundary.
func cuts(first, rest int) [][]int {
	return [][]int{{0}, {1}, {2}, {3}, {4}, {first}, {first, 1}, {first, rest}, {first, rest, 7}}
}

// A transfer is one message, and how it must appear.
type transfer struct {
	*testbed
	data    []byte
	lengths []int
	before  int    // the packets of earlier messages
	msn     uint32 // this message's
}

// eachTransfer calls test for messages of many sizes, one after another on a connection of each framing.
func eachTransfer(t *testing.T, op verbs.Opcode, test func(*testing.T, transfer) trace) {
	for name, f := range framings {
		t.Run(name, func(t *testing.T) {
			first := f.payload
			if op == verbs.Write {
				first = f.writeFirst
			}
			f.connected(t, func(b *testbed) {
				x := transfer{testbed: b}
				for _, x.lengths = range cuts(first, f.payload) {
					size := 0
					for _, n := range x.lengths {
						size += n
					}
					x.data = noise(size)
					x.msn++
					packets := test(t, x)
					x.before += len(x.lengths)

					require.Len(t, b.client.completions, int(x.msn))
					require.Equal(t, verbs.Success, b.client.completions[x.msn-1].Status)
					if f.clientOff|f.serverOff == roce.AllExtensions {
						requireStandard(t, packets, f.payload)
					}
				}
			})
		})
	}
}

// requireCarriedBy checks that the packets hold the message, for the node's queue pair.
func (x transfer) requireCarriedBy(packets trace, f family, to *node) {
	t, about := x.t, fmt.Sprint("a message cut as ", x.lengths)
	t.Helper()
	require.Equal(t, f.opcodes(len(x.lengths)), column(packets, opcode), about)
	rest := x.data
	for i, p := range packets {
		require.Equal(t, to.qpn(), p.DestQP, about)
		require.Equal(t, toServer(x.before+i), p.PSN, about)
		require.Equal(t, rest[:x.lengths[i]], p.Payload, about)
		rest = rest[x.lengths[i]:]
	}
}

// requireAcknowledged checks that the last request asks for an ACK, and gets one for the whole message.
func (x transfer) requireAcknowledged(requests, responses trace) {
	t := x.t
	t.Helper()
	require.NotEmpty(t, responses)
	last, ack := requests[len(requests)-1], responses[len(responses)-1]
	require.True(t, last.AckReq)
	require.Equal(t, layers.Ack, ack.Opcode)
	require.Equal(t, x.client.qpn(), ack.DestQP)
	require.Equal(t, last.PSN, ack.PSN)
	require.Equal(t, &layers.AETH{Syndrome: layers.AckNoCredits, MSN: x.msn}, ack.AETH)
}

func (x transfer) reth() *layers.RETH {
	return &layers.RETH{Address: remoteAddr, RKey: uint32(x.server.rkey), Length: uint32(len(x.data))}
}

func TestSendPackets(t *testing.T) {
	eachTransfer(t, verbs.Send, func(_ *testing.T, x transfer) trace {
		x.offer(x.server)
		requests, responses := x.post(verbs.SendWR{Opcode: verbs.Send, Buf: x.data})
		x.requireCarriedBy(requests, sends, x.server)
		x.requireAcknowledged(requests, responses)
		return append(requests, responses...)
	})
}

func TestWritePackets(t *testing.T) {
	eachTransfer(t, verbs.Write, func(t *testing.T, x transfer) trace {
		requests, responses := x.post(verbs.SendWR{Opcode: verbs.Write, Buf: x.data, RemoteAddr: remoteAddr})
		x.requireCarriedBy(requests, writes, x.server)
		require.Equal(t, x.reth(), requests[0].RETH)
		x.requireAcknowledged(requests, responses)
		return append(requests, responses...)
	})
}

func TestReadPackets(t *testing.T) {
	eachTransfer(t, verbs.Read, func(t *testing.T, x transfer) trace {
		copy(x.server.memory[remoteAddr:], x.data)
		requests, responses := x.post(verbs.SendWR{Opcode: verbs.Read, Buf: make([]byte, len(x.data)), RemoteAddr: remoteAddr})
		require.Equal(t, []layers.Opcode{layers.ReadRequest}, column(requests, opcode))
		require.Equal(t, x.server.qpn(), requests[0].DestQP)
		require.Equal(t, toServer(x.before), requests[0].PSN)
		require.Equal(t, x.reth(), requests[0].RETH)

		data := responses.where(func(p packet) bool { return p.Opcode != layers.Ack })
		x.requireCarriedBy(data, reads, x.client)
		for _, p := range []packet{data[0], data[len(data)-1]} {
			require.Equal(t, &layers.AETH{Syndrome: layers.AckNoCredits, MSN: x.msn}, p.AETH)
		}
		return append(requests, responses...)
	})
}

func TestFullPacketsOfAWriteLeaveInOneRun(t *testing.T) {
	setup{}.connected(t, func(b *testbed) {
		requests, _ := b.post(verbs.SendWR{Opcode: verbs.Write, Buf: noise(5000)})
		assert.Equal(t, []uint16{0, 1, 2, 3}, column(requests, func(p packet) uint16 { return p.envelope.ID }))
		assert.Equal(t, []int{1464, 1464, 1464, 692}, column(requests, func(p packet) int { return p.size }))
	})
}
