package wire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/test/layers"
	"github.com/verbena-mpi/verbena/verbs"
)

// requestPSNs returns the PSNs of the client's request packets with the given indices.
func requestPSNs(indices ...int) (psns []uint32) {
	for _, i := range indices {
		psns = append(psns, toServer(i))
	}
	return psns
}

func isNAK(p packet) bool { return p.Opcode == layers.Ack && !p.AETH.Syndrome.IsAck() }

// writeWithLoss writes ten standard packets, of which those with the given indices are lost once.
func (b *testbed) writeWithLoss(lost ...int) (requests, responses trace) {
	data := noise(10 * 1024)
	b.lose(requestPSNs(lost...)...)
	requests, responses = b.post(verbs.SendWR{Opcode: verbs.Write, Buf: data})
	require.Equal(b.t, data, b.server.memory[:len(data)])
	return requests, responses
}

func TestSelectiveAckNamesWhatArrivedAfterAGap(t *testing.T) {
	setup{clientOff: roce.FullPackets}.connected(t, func(b *testbed) {
		requests, responses := b.writeWithLoss(1, 4)
		assert.Equal(t, requestPSNs(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 4), column(requests, psn))

		naks := responses.where(isNAK)
		for _, nak := range naks {
			assert.Equal(t, layers.NakSequence, nak.AETH.Syndrome)
			require.NotNil(t, nak.AckTrailer)
			assert.Equal(t, nak.PSN, nak.AckTrailer.ExpectedPSN)
		}
		atFirstGap := naks.where(func(p packet) bool { return p.PSN == toServer(1) })
		require.NotEmpty(t, atFirstGap)
		fullest := atFirstGap[len(atFirstGap)-1]
		assert.Equal(t, requestPSNs(2, 3, 5, 6, 7, 8, 9), fullest.SelectiveAcks())
		assert.Equal(t, []byte{0b1111_0110, 0b1}, fullest.Payload)

		ack := responses[len(responses)-1]
		assert.Equal(t, layers.AckNoCredits, ack.AETH.Syndrome)
		assert.Equal(t, toServer(10), ack.AckTrailer.ExpectedPSN)
		assert.Empty(t, ack.Payload)
	})
}

func TestStandardGapGetsOneNAKAndGoesBack(t *testing.T) {
	standard.connected(t, func(b *testbed) {
		requests, responses := b.writeWithLoss(6)
		assert.Equal(t, requestPSNs(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 6, 7, 8, 9), column(requests, psn))
		naks := responses.where(isNAK)
		require.Len(t, naks, 1)
		assert.Equal(t, toServer(6), naks[0].PSN)
		assert.Equal(t, &layers.AETH{Syndrome: layers.NakSequence}, naks[0].AETH)
		requireStandard(t, append(requests, responses...), 1024)
	})
}

// echo has the server answer a message at once, and returns the first packet that it sends.
func (b *testbed) echo() packet {
	b.offer(b.client)
	b.offer(b.server)
	ping := verbs.SendWR{Opcode: verbs.Send, Buf: []byte("ping!"), Flags: verbs.Unhurried}
	require.NoError(b.t, b.client.qp.PostSend(ping))
	for len(b.server.completions) == 0 {
		b.client.host.Sleep(time.Microsecond)
	}
	require.NoError(b.t, b.server.qp.PostSend(ping))
	return b.settle().from(b.server.Addr())[0]
}

func TestAckRidesOnTheAnswer(t *testing.T) {
	setup{}.run(t, func(b *testbed) {
		offered := int(b.connect()[1].MAD.Verbena.Window)
		answer := b.echo()
		assert.Equal(t, layers.SendOnly, answer.Opcode)
		assert.Equal(t, uint32(clientPSN), answer.PSN)
		assert.Equal(t, "ping!", string(answer.Payload))
		require.NotNil(t, answer.AckTrailer)
		assert.Equal(t, toServer(1), answer.AckTrailer.ExpectedPSN)
		assert.Equal(t, offered&^7, answer.AckTrailer.Window(), "a large window is rounded down to eights")
		assert.Zero(t, b.server.Counters().AcksSent)
	})
}

func TestAckTravelsAloneWithoutPiggybacking(t *testing.T) {
	setup{clientOff: roce.PiggybackedAcks}.connected(t, func(b *testbed) {
		answer := b.echo()
		assert.Equal(t, layers.SendOnly, answer.Opcode)
		assert.Nil(t, answer.AckTrailer)
		assert.Equal(t, uint64(1), b.server.Counters().AcksSent)
	})
}

func TestSendWithoutAReceiveGetsRNR(t *testing.T) {
	standard.connected(t, func(b *testbed) {
		_, responses := b.post(verbs.SendWR{Opcode: verbs.Send, Buf: noise(8)})
		require.NotEmpty(t, responses)
		for _, nak := range responses {
			assert.True(t, nak.AETH.Syndrome.IsRNR())
			assert.NotEqual(t, layers.NakRNR, nak.AETH.Syndrome, "timer code 0 means 655 ms")
			assert.Equal(t, toServer(0), nak.PSN)
		}
	})
}

func TestBadRequestGetsAFatalNAK(t *testing.T) {
	for name, test := range map[string]struct {
		wr   verbs.SendWR
		want layers.Syndrome
	}{
		"WRITE past the region": {verbs.SendWR{Opcode: verbs.Write, Buf: noise(8), RemoteAddr: memorySize - 7}, layers.NakAccess},
		"READ past the region":  {verbs.SendWR{Opcode: verbs.Read, Buf: noise(8), RemoteAddr: memorySize - 7}, layers.NakAccess},
		"SEND past the receive": {verbs.SendWR{Opcode: verbs.Send, Buf: noise(8)}, layers.NakInvalidRequest},
	} {
		t.Run(name, func(t *testing.T) {
			standard.connected(t, func(b *testbed) {
				require.NoError(t, b.server.qp.PostRecv(verbs.RecvWR{Buf: make([]byte, 7)}))
				_, responses := b.post(test.wr)
				naks := responses.where(isNAK)
				require.Len(t, naks, 1)
				assert.Equal(t, test.want, naks[0].AETH.Syndrome)
				assert.Equal(t, toServer(0), naks[0].PSN)
			})
		})
	}
}
