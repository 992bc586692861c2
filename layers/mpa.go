package layers

import (
	"bytes"
	"fmt"
	"net/netip"

	"github.com/gopacket/gopacket"
)

// The keys with which the two directions of an iWARP connection begin.
const (
	MPARequest = "MPA ID Req Frame"
	MPAReply   = "MPA ID Rep Frame"
)

// MPAStart is the request or the reply that begins an iWARP stream. Its Payload is the stream's rest.
type MPAStart struct {
	BaseLayer
	Key                  string
	Markers, CRC, Reject bool
	Revision             uint8

	// These three follow one another in the private data.
	Enhanced    *MPAEnhanced
	PrivateData []byte
	Verbena     *MPABlock
}

// MPAEnhanced is what revision 2 adds.
type MPAEnhanced struct {
	PeerToPeer                 bool
	SendRTR, WriteRTR, ReadRTR bool
	IRD, ORD                   uint16
}

func (e *MPAEnhanced) layout(c *codec) {
	c.flag(&e.PeerToPeer)
	c.flag(&e.SendRTR)
	field(c, &e.IRD, 14)
	c.flag(&e.WriteRTR)
	c.flag(&e.ReadRTR)
	field(c, &e.ORD, 14)
}

// An MPABlock ends the private data of an [MPAStart] from a Verbena NIC.
type MPABlock struct {
	Version       uint8
	Reason        Reason
	Service, Port uint16
	Proof         [proofSize]byte
}

func (b *MPABlock) layout(c *codec) {
	c.bytes([]byte(verbenaMagic))
	field(c, &b.Version, 8)
	c.reserved(8)
	field(c, &b.Reason, 16)
	field(c, &b.Service, 16)
	field(c, &b.Port, 16)
	c.bytes(b.Proof[:])
}

// mpaHeader is all that comes before the private data.
type mpaHeader struct {
	*MPAStart
	key      [len(MPARequest)]byte
	enhanced bool
	length   uint16
}

func (h *mpaHeader) layout(c *codec) {
	c.bytes(h.key[:])
	c.flag(&h.Markers)
	c.flag(&h.CRC)
	c.flag(&h.Reject)
	c.flag(&h.enhanced)
	c.reserved(4)
	field(c, &h.Revision, 8)
	field(c, &h.length, 16)
}

// LayerType returns [LayerTypeMPAStart].
func (s *MPAStart) LayerType() gopacket.LayerType { return LayerTypeMPAStart }

// CanDecode returns [LayerTypeMPAStart].
func (s *MPAStart) CanDecode() gopacket.LayerClass { return LayerTypeMPAStart }

// NextLayerType returns a plain payload, since the other side's frame says how to read what follows.
func (s *MPAStart) NextLayerType() gopacket.LayerType { return gopacket.LayerTypePayload }

// DecodeFromBytes decodes the start of a stream, to which s then refers.
func (s *MPAStart) DecodeFromBytes(data []byte, feedback gopacket.DecodeFeedback) error {
	*s = MPAStart{}
	h := mpaHeader{MPAStart: s}
	rest, err := decode(&h, data)
	if err != nil || len(rest) < int(h.length) {
		return truncated(feedback, "MPA start frame")
	}
	private := rest[:h.length]
	s.Key, s.Contents, s.Payload = string(h.key[:]), data[:len(data)-len(rest)+len(private)], rest[h.length:]
	if h.enhanced {
		s.Enhanced = new(MPAEnhanced)
		if private, err = decode(s.Enhanced, private); err != nil {
			return truncated(feedback, "MPA private data")
		}
	}
	if at := len(private) - verbenaBlockSize; at >= 0 && bytes.HasPrefix(private[at:], []byte(verbenaMagic)) {
		s.Verbena = new(MPABlock)
		_, err = decode(s.Verbena, private[at:])
		private = private[:at]
	}
	s.PrivateData = nilIfEmpty(private)
	return err
}

// SerializeTo puts the frame before the contents of b.
func (s *MPAStart) SerializeTo(b gopacket.SerializeBuffer, _ gopacket.SerializeOptions) error {
	private := codec{encoding: true}
	optional(&private, &s.Enhanced, false)
	private.bytes(s.PrivateData)
	optional(&private, &s.Verbena, false)

	h := mpaHeader{MPAStart: s, enhanced: s.Enhanced != nil, length: uint16(len(private.data))}
	copy(h.key[:], s.Key)
	if err := put(layoutFunc(func(c *codec) {
		h.layout(c)
		c.bytes(private.data)
		c.fail(private.err)
		c.fail(checkLength("private data", private.data))
	}), b.PrependBytes); err != nil {
		return fmt.Errorf("MPA start frame: %w", err)
	}
	return nil
}

// Encode returns the frame.
func (s *MPAStart) Encode() ([]byte, error) { return serialize(s) }

// Prove sets the block's proof of a key, for the two ends of the frame's TCP connection.
func (s *MPAStart) Prove(key []byte, src, dst netip.AddrPort) error {
	frame, err := s.Encode()
	if err == nil {
		s.Verbena.Proof = proofOf(key, src, dst, frame[:len(frame)-proofSize])
	}
	return err
}
