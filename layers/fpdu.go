package layers

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gopacket/gopacket"
)

const (
	wordSize       = 4
	markerInterval = 512
)

// A Framing is the state of one direction of an iWARP stream.
type Framing struct {
	CRC, Markers bool
	// Position counts the bytes since the start frame. It is a multiple of 4.
	Position int
}

// FPDU is MPA's frame around a [DDP] segment, which is its Payload. Its Contents are the whole frame.
//
// The Framing is an input. Decoding checks the markers, and the CRC if that is on.
type FPDU struct {
	BaseLayer
	Framing
}

// LayerType returns [LayerTypeFPDU].
func (f *FPDU) LayerType() gopacket.LayerType { return LayerTypeFPDU }

// CanDecode returns [LayerTypeFPDU].
func (f *FPDU) CanDecode() gopacket.LayerClass { return LayerTypeFPDU }

// NextLayerType returns [LayerTypeDDP].
func (f *FPDU) NextLayerType() gopacket.LayerType { return LayerTypeDDP }

// markerAt returns the marker that is due so many bytes into the next FPDU, or nil.
func (f Framing) markerAt(offset int) []byte {
	if !f.Markers || (f.Position+offset)%markerInterval != 0 {
		return nil
	}
	if offset > 0 {
		offset -= len(f.markerAt(0)) // it points back to the length field
	}
	return binary.BigEndian.AppendUint32(nil, uint32(offset))
}

// unmarkedSize is that of a segment's FPDU without markers: length, segment, pad and CRC.
func unmarkedSize(segment int) int { return (2+segment+wordSize-1)/wordSize*wordSize + crcSize }

// DecodeFromBytes decodes the FPDU at the start of data, to which f then refers. A wrong CRC is an error that leaves the
// layer filled in.
func (f *FPDU) DecodeFromBytes(data []byte, feedback gopacket.DecodeFeedback) error {
	var err error
	if f.Markers {
		f.Contents, f.Payload, err = f.unmark(data)
	} else {
		f.Contents, f.Payload, err = cutFPDU(data)
	}
	switch {
	case errors.Is(err, ErrTruncated):
		feedback.SetTruncated()
	case err == nil && f.CRC:
		err = VerifyCRC32c(f.Contents)
	}
	return err
}

// A reader of a stream meets this often, so it is made once.
var errShortFPDU = fmt.Errorf("FPDU: %w", ErrTruncated)

// cutFPDU returns the FPDU at the start of a stream without markers, and its segment.
func cutFPDU(data []byte) (frame, segment []byte, err error) {
	if len(data) < wordSize {
		return nil, nil, errShortFPDU
	}
	length := int(binary.BigEndian.Uint16(data))
	if len(data) < unmarkedSize(length) {
		return nil, nil, errShortFPDU
	}
	return data[:unmarkedSize(length)], data[2:][:length:length], nil
}

// unmark is cutFPDU for a stream with markers.
func (f Framing) unmark(data []byte) (frame, segment []byte, err error) {
	var unmarked []byte
	length, used := 0, 0
	for len(unmarked) < unmarkedSize(length) {
		marker := f.markerAt(used)
		if len(data) < used+len(marker)+wordSize {
			return nil, nil, errShortFPDU
		}
		if found := data[used:][:len(marker)]; !slices.Equal(found, marker) {
			return nil, nil, fmt.Errorf("%w: %x at byte %d of the FPDU, not %x", ErrMarker, found, used, marker)
		}
		unmarked = append(unmarked, data[used+len(marker):][:wordSize]...)
		length, used = int(binary.BigEndian.Uint16(unmarked)), used+len(marker)+wordSize
	}
	return data[:used], unmarked[2:][:length], nil
}

// SerializeTo makes an FPDU of the contents of b.
func (f *FPDU) SerializeTo(b gopacket.SerializeBuffer, _ gopacket.SerializeOptions) error {
	if err := checkLength("MPA segment", b.Bytes()); err != nil {
		return err
	}
	framing := f.Framing
	frame := framing.Frame(b.Bytes())
	_, err := b.AppendBytes(len(frame) - len(b.Bytes()))
	copy(b.Bytes(), frame)
	return err
}

// checkLength refuses data whose length MPA's 16 bits cannot state.
func checkLength(what string, data []byte) error {
	if len(data) > math.MaxUint16 {
		return fmt.Errorf("%s of %d bytes is longer than %d", what, len(data), math.MaxUint16)
	}
	return nil
}

// Frame returns the stream's next FPDU, for any bytes as its segment. It panics if they are more than 65,535.
func (f *Framing) Frame(segment []byte) (frame []byte) {
	if err := checkLength("MPA segment", segment); err != nil {
		panic(err)
	}
	unmarked := make([]byte, unmarkedSize(len(segment)))
	binary.BigEndian.PutUint16(unmarked, uint16(len(segment)))
	copy(unmarked[2:], segment)
	for word := range slices.Chunk(unmarked, wordSize) {
		frame = append(append(frame, f.markerAt(len(frame))...), word...)
	}
	if f.CRC {
		SealCRC32c(frame)
	}
	f.Position += len(frame)
	return frame
}

// Next decodes the stream's next FPDU from the start of data, to which the result then refers.
func (f *Framing) Next(data []byte) (*FPDU, error) {
	fpdu := &FPDU{Framing: *f}
	if err := fpdu.DecodeFromBytes(data, gopacket.NilDecodeFeedback); err != nil {
		return nil, err
	}
	f.Position += len(fpdu.Contents)
	return fpdu, nil
}
