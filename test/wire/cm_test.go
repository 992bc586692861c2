package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/softnic/roce"
	"github.com/verbena-mpi/verbena/test/layers"
	"github.com/verbena-mpi/verbena/verbs"
)

const (
	tcpPortSpace  = 0x0106
	ipHeaderSize  = 36 // at the start of a REQ's private data
	allExtensions = layers.SelectiveRepeat | layers.FullPackets | layers.PiggybackedAcks
)

// message checks the headers that all messages of the connection manager share, and returns the one in p.
func message[M layers.Message](t *testing.T, p packet, sender *node) M {
	t.Helper()
	require.NotNil(t, p.MAD, p.Opcode)
	m, ok := p.MAD.Message.(M)
	require.True(t, ok, "the message is a %T", p.MAD.Message)
	assert.Equal(t, sender.Addr(), p.envelope.Src)

	want := layers.NewCM(p.MAD.TransactionID, m)
	want.PSN, want.MAD.BaseLayer, want.MAD.Verbena = p.PSN, p.MAD.BaseLayer, p.MAD.Verbena
	assert.Equal(t, want.BTH, p.BTH)
	assert.Equal(t, want.DETH, p.DETH)
	assert.Equal(t, want.MAD, p.MAD)
	assert.Len(t, p.Payload, 256)
	require.NotNil(t, p.MAD.Verbena)
	assert.Equal(t, uint8(roce.Version), p.MAD.Verbena.Version)
	return m
}

// proof is what must end a MAD: an HMAC of both addresses and all that comes before it.
func proof(e layers.Envelope, mad []byte) [16]byte {
	mac := hmac.New(sha256.New, key)
	for _, addr := range []netip.AddrPort{e.Src, e.Dst} {
		gid := addr.Addr().As16()
		mac.Write(binary.BigEndian.AppendUint16(gid[:], addr.Port()))
	}
	mac.Write(mad[:len(mad)-16])
	return [16]byte(mac.Sum(nil))
}

// userData returns the part of p's private data that its Verbena block says is the user's.
func userData(p packet, private []byte) string {
	return string(private[:p.MAD.Verbena.PrivateDataLength])
}

func TestHandshakeIsREQThenREPThenRTU(t *testing.T) {
	setup{}.run(t, func(b *testbed) {
		packets := b.connect()
		require.Len(t, packets, 3)
		req := message[*layers.REQ](t, packets[0], b.client)
		rep := message[*layers.REP](t, packets[1], b.server)
		rtu := message[*layers.RTU](t, packets[2], b.client)
		for _, p := range packets {
			assert.Equal(t, packets[0].MAD.TransactionID, p.MAD.TransactionID)
		}

		// The timeouts and retry counts are Linux's defaults.
		assert.Equal(t, &layers.REQ{
			LocalCommID: req.LocalCommID, ServiceID: tcpPortSpace<<16 | service, CAGUID: req.CAGUID,
			QPN: b.client.qpn(), StartingPSN: clientPSN, ResponderResources: 16, InitiatorDepth: 16, PKey: 0xffff, MTU: 3,
			RemoteCMTimeout: 20, LocalCMTimeout: 20, RetryCount: 7, RNRRetryCount: 7, MaxCMRetries: 15,
			Primary: layers.Path{
				LocalLID: 0xffff, RemoteLID: 0xffff, LocalGID: b.client.Addr().Addr(), RemoteGID: b.server.Addr().Addr(),
				HopLimit: 64, AckTimeout: 17,
			},
			Alternate:   layers.Path{LocalGID: netip.IPv6Unspecified(), RemoteGID: netip.IPv6Unspecified()},
			PrivateData: req.PrivateData,
		}, req)
		src, dst := req.Addresses()
		assert.Equal(t, b.client.Addr(), src)
		assert.Equal(t, b.server.Addr().Addr(), dst)
		assert.Equal(t, "hello", userData(packets[0], req.PrivateData[ipHeaderSize:]))

		assert.Equal(t, &layers.REP{
			CommIDs: layers.CommIDs{LocalCommID: rep.LocalCommID, RemoteCommID: req.LocalCommID},
			QPN:     b.server.qpn(), StartingPSN: serverPSN, ResponderResources: 16, InitiatorDepth: 16, RNRRetryCount: 7,
			CAGUID: rep.CAGUID, PrivateData: rep.PrivateData,
		}, rep)
		assert.NotEqual(t, req.CAGUID, rep.CAGUID)
		assert.Equal(t, "welcome", userData(packets[1], rep.PrivateData[:]))

		assert.Equal(t, layers.CommIDs{LocalCommID: req.LocalCommID, RemoteCommID: rep.LocalCommID}, rtu.CommIDs)
	})
}

func TestVerbenaBlockStatesWhatEachSideAllows(t *testing.T) {
	setup{mtu: 9000, clientOff: roce.FullPackets, serverOff: roce.SelectiveRepeat}.run(t, func(b *testbed) {
		packets := b.connect()
		assert.Equal(t, uint8(5), message[*layers.REQ](t, packets[0], b.client).MTU, "the code for 4096")
		for i, off := range []layers.Extensions{layers.FullPackets, layers.SelectiveRepeat} {
			block := packets[i].MAD.Verbena
			assert.Equal(t, allExtensions&^off, block.Extensions)
			assert.Equal(t, uint16(9000-ipOverhead), block.MaxUDPPayload)
			assert.Positive(t, block.Window)
		}
	})
}

func TestMessagesProveTheKeyWithoutShowingIt(t *testing.T) {
	setup{}.run(t, func(b *testbed) {
		require.NoError(t, b.dial(service))
		require.NoError(t, b.client.qp.Disconnect(t.Context()))
		packets := b.settle()
		require.Len(t, packets, 5)
		for _, p := range packets {
			assert.Equal(t, proof(p.envelope, p.Payload), p.MAD.Verbena.Proof)
			assert.NotContains(t, string(p.Payload), string(key))
		}
	})
}

func TestDisconnectIsDREQThenDREP(t *testing.T) {
	setup{}.run(t, func(b *testbed) {
		handshake := b.connect()
		require.NoError(t, b.client.qp.Disconnect(t.Context()))
		packets := b.settle()
		require.Len(t, packets, 2)
		dreq := message[*layers.DREQ](t, packets[0], b.client)
		drep := message[*layers.DREP](t, packets[1], b.server)

		assert.Equal(t, message[*layers.RTU](t, handshake[2], b.client).CommIDs, dreq.CommIDs)
		assert.Equal(t, b.server.qpn(), dreq.RemoteQPN)
		assert.Equal(t, uint32(clientPSN), binary.BigEndian.Uint32(dreq.PrivateData[:]), "the last acknowledgement")
		assert.Equal(t, message[*layers.REP](t, handshake[1], b.server).CommIDs, drep.CommIDs)
		assert.Equal(t, packets[0].MAD.TransactionID, packets[1].MAD.TransactionID)
	})
}

func TestRefusalIsREJWithTheListenersWords(t *testing.T) {
	setup{}.run(t, func(b *testbed) {
		_, err := b.server.Listen(service+1, func(verbs.Engine, verbs.ConnRequest) (verbs.QP, []byte, error) {
			return nil, nil, errors.New("no room")
		})
		require.NoError(t, err)
		require.ErrorIs(t, b.dial(service+1), verbs.ErrRejected)
		packets := b.settle()
		require.Len(t, packets, 2)
		req, rej := message[*layers.REQ](t, packets[0], b.client), message[*layers.REJ](t, packets[1], b.server)

		assert.Equal(t, &layers.REJ{
			CommIDs: layers.CommIDs{RemoteCommID: req.LocalCommID},
			Subject: layers.SubjectREQ, Reason: layers.ReasonUser, PrivateData: rej.PrivateData,
		}, rej)
		assert.Equal(t, "no room", userData(packets[1], rej.PrivateData[:]))
		assert.Equal(t, packets[0].MAD.TransactionID, packets[1].MAD.TransactionID)
		assert.Zero(t, packets[1].MAD.Verbena.Proof, "a stranger gets nothing to test guesses against")
	})
}
