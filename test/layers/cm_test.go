package layers_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/layers"
)

const messageOffset = 12 + 8 + 24 // after the BTH, the DETH and the MAD header

func TestUnrecordedMessages(t *testing.T) {
	ids := layers.CommIDs{LocalCommID: 1, RemoteCommID: 2}
	for start, message := range map[string]layers.Message{
		"00000001 00000002 40 c0 aa": &layers.MRA{
			CommIDs: ids, Subject: layers.SubjectREP, ServiceTimeout: 24, PrivateData: [222]byte{0xaa},
		},
		"00000001 00000002 80 02 001c bb": &layers.REJ{
			CommIDs: ids, Subject: layers.SubjectOther, InfoLength: 1, Reason: layers.ReasonUser, Info: [72]byte{0xbb},
		},
	} {
		want := make([]byte, 232)
		copy(want, unhex(t, start))
		wire := mustEncode(t, layers.NewCM(1, message), overIPv4)
		assert.Equal(t, want, withoutICRC(wire)[messageOffset:])
		assert.Equal(t, message, mustDecode(t, wire).MAD.Message)
	}
}

func TestVerbenaBlockEndsAnyMessage(t *testing.T) {
	block := &layers.VerbenaBlock{
		Version: 1, Extensions: layers.SelectiveRepeat | layers.PiggybackedAcks, MaxUDPPayload: 1472, Window: 300,
		PrivateDataLength: 28, Proof: [16]byte{0: 0xaa, 15: 0xbb},
	}
	want := unhex(t, "5652424e 01 05 05c0 012c 1c 00 aa0000000000000000000000000000bb")
	for _, message := range []layers.Message{
		new(layers.REQ), new(layers.MRA), new(layers.REJ), new(layers.REP), new(layers.RTU), new(layers.DREQ), new(layers.DREP),
	} {
		d := layers.NewCM(1, message)
		assert.Nil(t, mustDecode(t, mustEncode(t, d, overIPv4)).MAD.Verbena)

		d.MAD.Verbena = block
		wire := mustEncode(t, d, overIPv4)
		assert.Equal(t, want, withoutICRC(wire)[messageOffset+232-28:], "%T", message)
		got := mustDecode(t, wire).MAD
		assert.IsType(t, message, got.Message)
		assert.Equal(t, block, got.Verbena)
	}
}

func TestAddresses(t *testing.T) {
	var req layers.REQ
	src, dst := req.Addresses()
	assert.Equal(t, netip.AddrPort{}, src)
	assert.Equal(t, netip.Addr{}, dst)

	for _, e := range []layers.Envelope{overIPv6, overIPv4} {
		req.SetAddresses(e.Src, e.Dst.Addr())
		src, dst = req.Addresses()
		assert.Equal(t, e.Src, src)
		assert.Equal(t, e.Dst.Addr(), dst)
	}
}

func TestOtherClassKeepsItsData(t *testing.T) {
	d := layers.NewCM(1, &layers.RTU{PrivateData: [224]byte{1, 2, 3}})
	d.MAD.Class = 4
	wire := mustEncode(t, d, overIPv4)

	got := mustDecode(t, wire)
	assert.Nil(t, got.MAD.Message)
	assert.Equal(t, withoutICRC(wire)[messageOffset:], got.MAD.Payload)
	assert.Equal(t, wire, mustEncode(t, got, overIPv4))
}

func TestTruncatedMAD(t *testing.T) {
	wire := mustEncode(t, layers.NewCM(1, new(layers.REQ)), overIPv4)
	for n := range wire {
		_, err := layers.Decode(wire[:n])
		require.ErrorIs(t, err, layers.ErrTruncated, "%d bytes", n)
	}
}
