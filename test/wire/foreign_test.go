package wire

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/test/layers"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/verbs"
)

const foreignQPN = 0xabcdef

// A foreignPeer is a client with no NIC: package layers makes every packet that it sends to the server.
type foreignPeer struct {
	*testbed
	link     udp.Link
	envelope layers.Envelope
}

// withForeignPeer calls test with a peer that has connected, allowing the given extensions.
func withForeignPeer(t *testing.T, extensions layers.Extensions, test func(*foreignPeer)) {
	setup{}.run(t, func(b *testbed) {
		link := b.client.host.Listen()
		b.ignored = link.Addr()
		f := &foreignPeer{b, link, layers.Envelope{Src: link.Addr(), Dst: b.server.Addr()}}

		req := &layers.REQ{LocalCommID: 1, ServiceID: tcpPortSpace<<16 | service, QPN: foreignQPN, StartingPSN: clientPSN, MTU: 3}
		req.SetAddresses(link.Addr(), b.server.Addr().Addr())
		answers := f.sendCM(req, layers.VerbenaBlock{Extensions: extensions, MaxUDPPayload: 1472, Window: 64})
		require.NotEmpty(t, answers)
		rep := message[*layers.REP](t, answers[0], b.server)
		rtu := &layers.RTU{CommIDs: layers.CommIDs{LocalCommID: req.LocalCommID, RemoteCommID: rep.LocalCommID}}
		f.sendCM(rtu, layers.VerbenaBlock{})
		b.client.host.Sleep(roce.DefaultPatience)
		require.Empty(t, b.take(), "the server repeats its REP until it accepts an RTU")
		test(f)
	})
}

func (f *foreignPeer) encode(d *layers.Datagram) []byte {
	data, err := d.Encode(f.envelope)
	require.NoError(f.t, err)
	return data
}

// send returns the server's answers.
func (f *foreignPeer) send(datagrams ...*layers.Datagram) trace {
	for _, d := range datagrams {
		data := f.encode(d)
		_, err := f.link.Send([]udp.Run{{Addr: f.server.Addr(), Data: data, Segment: len(data)}})
		require.NoError(f.t, err)
	}
	return f.settle()
}

func (f *foreignPeer) sendCM(m layers.Message, block layers.VerbenaBlock) trace {
	const transaction = 42
	d := layers.NewCM(transaction, m)
	block.Version, d.MAD.Verbena = roce.Version, &block
	unproved, err := layers.Decode(f.encode(d))
	require.NoError(f.t, err)
	block.Proof = proof(f.envelope, unproved.Payload)
	return f.send(d)
}

// request returns the peer's i'th request packet.
func (f *foreignPeer) request(i int, op layers.Opcode, payload []byte) *layers.Datagram {
	d := new(layers.Datagram)
	d.BTH = layers.BTH{Opcode: op, PKey: 0xffff, DestQP: f.server.qpn(), PSN: toServer(i), AckReq: true}
	d.Payload = payload
	return d
}

// access returns a first request packet that names the start of the server's region.
func (f *foreignPeer) access(op layers.Opcode, length int, payload []byte) *layers.Datagram {
	d := f.request(0, op, payload)
	d.RETH = &layers.RETH{RKey: uint32(f.server.rkey), Length: uint32(length)}
	return d
}

func TestForeignWriteIsPlaced(t *testing.T) {
	withForeignPeer(t, 0, func(f *foreignPeer) {
		data := noise(2051)
		answers := f.send(
			f.access(layers.WriteFirst, len(data), data[:1024]),
			f.request(1, layers.WriteMiddle, data[1024:2048]),
			f.request(2, layers.WriteLast, data[2048:]),
		)
		assert.Equal(t, slices.Concat(data, make([]byte, memorySize-len(data))), f.server.memory)
		require.NotEmpty(t, answers)
		ack := answers[len(answers)-1]
		assert.Equal(t, layers.BTH{Opcode: layers.Ack, PKey: 0xffff, DestQP: foreignQPN, PSN: toServer(2)}, ack.BTH)
		assert.Equal(t, &layers.AETH{Syndrome: layers.AckNoCredits, MSN: 1}, ack.AETH)
	})
}

func TestForeignReadIsAnswered(t *testing.T) {
	withForeignPeer(t, 0, func(f *foreignPeer) {
		data := noise(1025)
		copy(f.server.memory, data)
		answers := f.send(f.access(layers.ReadRequest, len(data), nil))
		require.GreaterOrEqual(t, len(answers), 2)
		assert.Equal(t, reads.opcodes(2), column(answers[:2], opcode))
		assert.Equal(t, data, slices.Concat(answers[0].Payload, answers[1].Payload))
	})
}

func TestForeignSendAndItsTrailerBothComplete(t *testing.T) {
	withForeignPeer(t, allExtensions, func(f *foreignPeer) {
		f.offer(f.server)
		require.NoError(t, f.server.qp.PostSend(verbs.SendWR{Opcode: verbs.Send, Buf: []byte("question")}))
		f.settle()
		require.Empty(t, f.server.completions)

		answer := f.request(0, layers.SendOnly, []byte("answer"))
		answer.AckTrailer = &layers.AckTrailer{WindowCode: 32, ExpectedPSN: clientPSN + 1}
		f.send(answer)
		assert.ElementsMatch(t, []verbs.Completion{
			{QP: f.server.qp.Num(), Opcode: verbs.Send, Len: len("question")},
			{QP: f.server.qp.Num(), Opcode: verbs.Recv, Len: len("answer")},
		}, f.server.completions)
		assert.Equal(t, "answer\x00", string(f.server.memory[:7]))
	})
}

func TestCongestionMarksAreOutsideTheICRC(t *testing.T) {
	withForeignPeer(t, 0, func(f *foreignPeer) {
		write := f.access(layers.WriteOnly, 1, []byte{1})
		write.FECN, write.BECN = true, true
		f.send(write)
		assert.Equal(t, byte(1), f.server.memory[0])
	})
}

// Segmentation offload numbers the packets of a run from 0, and a run has at most 128.
func TestOnlyTheIPIDsOfARunAreAccepted(t *testing.T) {
	for id, accepted := range map[uint16]bool{0: true, 1: true, 127: true, 128: false, 256: false, 0x7f00: false, 0xffff: false} {
		withForeignPeer(t, 0, func(f *foreignPeer) {
			f.envelope.ID = id
			answers := f.send(f.access(layers.WriteOnly, 1, []byte{1}))
			assert.Equal(t, accepted, f.server.memory[0] == 1, "IP ID %d: placed", id)
			assert.Equal(t, accepted, len(answers) > 0, "IP ID %d: acknowledged", id)
			assert.Equal(t, accepted, f.server.Counters().BadCRC == 0, "IP ID %d: not counted as bad", id)
		})
	}
}
