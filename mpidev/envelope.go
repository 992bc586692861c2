package mpidev

import (
	"encoding/binary"

	"github.com/verbena-mpi/verbena/mpidev/internal/match"
	"github.com/verbena-mpi/verbena/offload/layout"
)

// Envelope records have this bit, and any of the others.
const (
	isEnvelope    kind = 0x80
	isRendezvous  kind = 0x01 // a size and an id take the place of the data
	isCollective  kind = 0x02 // a stamp follows the envelope
	isOffer       kind = 0x04 // a rendezvous out of turn, in answer to a want
	forAnyTag     kind = 0x08 // that want had no tag
	isOldest      kind = 0x10 // nothing older is held in the offer's context
	isInquiry     kind = 0x20 // no message, only the stamp of a collective that is waiting for one
	isSynchronous kind = 0x40 // a size and an id come before the data, and the receive answers with a CTS

	hasID = isRendezvous | isSynchronous
)

const (
	prefixLen     = 4
	envelopeLen   = 24
	stampLen      = 40
	rendezvousLen = 16
	maxHeader     = envelopeLen + stampLen + rendezvousLen

	// maxEager is where a second copy starts to cost more than a rendezvous's records, which a burst shares.
	maxEager = 64 << 10
	// maxLocalEager replaces it for a send that does not block, in shared memory, where those records are cheap.
	maxLocalEager = 16 << 10
	// maxLoneEager is where it costs more than those and the wait for them, as for a blocking send on a network.
	maxLoneEager = 1 << maxClass
	maxBundle    = maxLoneEager + maxHeader
)

// An envelope announces a message.
type envelope struct {
	kind      kind
	signature Signature // or the key, in an invitation
	key       match.Key
	stamp     Stamp
	size      int
	data      []byte         // unless it is a rendezvous
	layout    *layout.Layout // of the data, in one that is being sent
	id        uint64         // the send's, if it is, or in an invitation the receive's
}

func (v *envelope) is(k kind) bool { return v.kind&k != 0 }

func (v *envelope) headerLen() int {
	n := envelopeLen
	if v.is(isCollective) {
		n += stampLen
	}
	if v.is(hasID) {
		n += rendezvousLen
	}
	return n
}

// encode fills a record of headerLen plus the data's length.
func (v *envelope) encode(record []byte) {
	be := binary.BigEndian
	h, rest := record[:envelopeLen], record[envelopeLen:]
	putPrefix(record, v.kind|isEnvelope)
	be.PutUint32(h[4:], uint32(v.signature))
	be.PutUint64(h[8:], v.key.Context)
	be.PutUint32(h[16:], uint32(v.key.Source))
	be.PutUint32(h[20:], uint32(v.key.Tag))
	if v.is(isCollective) {
		h, rest = rest[:stampLen], rest[stampLen:]
		be.PutUint32(h, v.key.Step)
		be.PutUint32(h[4:], uint32(v.stamp.Kind)<<24|uint32(v.stamp.Op)<<16)
		be.PutUint32(h[8:], uint32(v.stamp.Root))
		be.PutUint32(h[12:], uint32(v.stamp.Signature))
		be.PutUint64(h[16:], uint64(v.stamp.Bytes))
		be.PutUint64(h[24:], uint64(v.stamp.Algorithm)<<32|uint64(v.stamp.Digest))
		be.PutUint64(h[32:], v.key.Lane)
	}
	if v.is(hasID) {
		be.PutUint64(rest, uint64(v.size))
		be.PutUint64(rest[8:], v.id)
		rest = rest[rendezvousLen:]
	}
	if v.layout == nil {
		copy(rest, v.data)
	} else {
		v.layout.Pack(rest, v.data, 0)
	}
}

// decode fills a zero envelope, and reports whether the record is well formed. The data is not copied.
func (v *envelope) decode(record []byte) bool {
	be := binary.BigEndian
	if v.kind = kind(record[0]); len(record) < v.headerLen() {
		return false
	}
	h, rest := record[:envelopeLen], record[envelopeLen:]
	v.signature, v.key.Context = Signature(be.Uint32(h[4:])), be.Uint64(h[8:])
	v.key.Source, v.key.Tag = int32(be.Uint32(h[16:])), int32(be.Uint32(h[20:]))
	if v.is(isCollective) {
		h, rest = rest[:stampLen], rest[stampLen:]
		v.key.Step = be.Uint32(h)
		s := &v.stamp
		s.Kind, s.Op, s.Root = h[4], h[5], int32(be.Uint32(h[8:]))
		s.Signature, s.Bytes = Signature(be.Uint32(h[12:])), int(be.Uint64(h[16:]))
		s.Algorithm, s.Digest, v.key.Lane = be.Uint32(h[24:]), be.Uint32(h[28:]), be.Uint64(h[32:])
	}
	if v.is(hasID) {
		v.size, v.id, rest = int(be.Uint64(rest)), be.Uint64(rest[8:]), rest[rendezvousLen:]
	}
	if !v.is(isRendezvous) {
		v.size, v.data = len(rest), rest
	}
	return v.size >= 0 && v.key.Source >= 0 && v.key.Tag >= 0 && (v.is(isRendezvous) || !v.isInvitation())
}
