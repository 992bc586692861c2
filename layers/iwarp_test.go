package layers_test

import (
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/layers"
	"github.com/verbena-mpi/verbena/test/recorded"
)

// roundTrip decodes the layers at the start of data, and checks that they serialise to the same bytes.
func roundTrip(t *testing.T, first gopacket.LayerType, data []byte) gopacket.Packet {
	t.Helper()
	packet, buffer := gopacket.NewPacket(data, first, gopacket.Default), gopacket.NewSerializeBuffer()
	require.Nil(t, packet.ErrorLayer())
	require.NoError(t, gopacket.SerializePacket(buffer, gopacket.SerializeOptions{}, packet))
	require.Equal(t, data[:len(buffer.Bytes())], buffer.Bytes())
	return packet
}

func recordedSegments(t *testing.T, key string, stream []byte) (segments []layers.Segment) {
	start := roundTrip(t, layers.LayerTypeMPAStart, stream).Layers()[0].(*layers.MPAStart)
	assert.Equal(t, &layers.MPAStart{BaseLayer: start.BaseLayer, Key: key, Revision: 2, Enhanced: &layers.MPAEnhanced{IRD: 1, ORD: 1}}, start)
	for stream = start.Payload; len(stream) > 0; {
		stack := roundTrip(t, layers.LayerTypeFPDU, stream).Layers()
		segments, stream = append(segments, stack[1].(*layers.DDP).Segment), stream[len(stack[0].LayerContents()):]
	}
	return segments
}

// The expected values are those that tshark shows.
func TestRecordedSoftiWARP(t *testing.T) {
	clientStream, serverStream := recorded.SoftiWARP(t)
	client, server := recordedSegments(t, layers.MPARequest, clientStream), recordedSegments(t, layers.MPAReply, serverStream)
	require.Len(t, client, 12)
	require.Len(t, server, 15)

	send, read, response := layers.NewSegment(layers.OpSend), layers.NewSegment(layers.OpReadRequest), layers.NewSegment(layers.OpReadResponse)
	send.MSN, send.Data = 1, unhex(t, "000055f71f6c3e40 eda0b500 000009c5")
	read.MSN, read.Read = 1, &layers.RDMAPRead{
		SinkSTag: 0xb9201b00, SinkOffset: 0x5562e03d4960, Size: 2501, SourceSTag: 0xeda0b500, SourceOffset: 0x55f71f6c3e40,
	}
	response.Last, response.STag, response.Offset, response.Data = false, 0xb9201b00, 0x5562e03d4960, client[1].Data[:1428]
	assert.Equal(t, []layers.Segment{send, read, response}, []layers.Segment{client[0], server[0], client[1]})
}

func TestMPAVectors(t *testing.T) {
	vectors := recorded.Vectors(t, "mpa")
	for name, position := range map[string]int{"rfc5044-first": 0, "rfc5044-inner-marker": 492} {
		reader := layers.Framing{CRC: true, Markers: true, Position: position}
		writer := reader
		fpdu, err := reader.Next(vectors[name])
		require.NoError(t, err)
		segment, err := layers.DecodeSegment(fpdu.Payload)
		require.NoError(t, err)
		assert.Equal(t, layers.OpSend, segment.Opcode)
		assert.Equal(t, make([]byte, 24), segment.Data)
		assert.Equal(t, vectors[name], writer.Frame(fpdu.Payload))
	}
}

func TestCRC32cVectors(t *testing.T) {
	for name, vector := range recorded.Vectors(t, "crc32c") {
		assert.NoError(t, layers.VerifyCRC32c(vector), name)
	}
}

func TestDamagedFPDU(t *testing.T) {
	framing := layers.Framing{CRC: true, Markers: true, Position: 500}
	writer := framing
	frame := writer.Frame(make([]byte, 20))
	for n := range frame {
		_, err := framing.Next(frame[:n])
		assert.ErrorIs(t, err, layers.ErrTruncated)
	}
	for at, want := range map[int]error{15: layers.ErrMarker, 16: layers.ErrCRC32c} {
		frame[at] ^= 1
		_, err := framing.Next(frame)
		assert.ErrorIs(t, err, want)
		frame[at] ^= 1
	}
}

func TestLengthsDoNotWrap(t *testing.T) {
	long := make([]byte, 1<<16)
	_, err := (&layers.MPAStart{Key: layers.MPARequest, PrivateData: long}).Encode()
	assert.ErrorContains(t, err, "private data of 65536 bytes")
	err = gopacket.SerializeLayers(gopacket.NewSerializeBuffer(), gopacket.SerializeOptions{}, new(layers.FPDU), gopacket.Payload(long))
	assert.ErrorContains(t, err, "MPA segment of 65536 bytes")
	assert.Panics(t, func() { new(layers.Framing).Frame(long) })
	assert.Equal(t, []byte{0xff, 0xff}, new(layers.Framing).Frame(long[1:])[:2])
}

// This is the example in docs/iwarp.md.
func TestDgramExample(t *testing.T) {
	segment := layers.NewSegment(layers.OpSend)
	segment.MSN, segment.Data = 1, []byte("hi")
	header := layers.DgramHeader{Version: 1, DestQP: 2, SrcQP: 3, AckRequest: true, Seq: 4, Ack: layers.AckTrailer{WindowCode: 32, ExpectedPSN: 5}}
	data := unhex(t, "10000002 01000003 00000000 00000000 00000004 20000005 4143 00000000 00000000 00000001 00000000 6869 839b2fe9")

	stack := roundTrip(t, layers.LayerTypeDgram, data).Layers()
	assert.Equal(t, header, stack[0].(*layers.Dgram).DgramHeader)
	assert.Equal(t, segment, stack[1].(*layers.DDP).Segment)
}
