package mpidev

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/mpidev/internal/match"
	"github.com/verbena-mpi/verbena/verbs"
)

// Each SEND between two devices is a bundle of records. A record starts with its kind (1 byte) and its whole length (3).
type kind uint8

// Control records hold the 64-bit words that are listed. A failure is a word, and then its text if there is one.
const (
	ping     kind = iota // nothing: the NIC's acknowledgement is the answer
	bye                  // nothing: the sender will start no more operations
	cts                  // the send's id, the receive's id, key, bytes wanted, their offset
	fin                  // the receive's id, whether the data came
	credit               // messages, bytes
	refund               // bytes of collectives
	starved              // credit records seen
	want                 // context, tag
	verdict              // whether the offer was taken, whether its pattern is still wanted
	abort                // context, lane, call, failure
	lack                 // context, tag: after bye, the answer to a want that no message will ever satisfy
	over                 // as abort: the answer to an inquiry about a call that has ended
	retract              // context, tag, the send's id: it is cancelled, unless it has matched
	dropped              // the send's id: it was retracted, or its context has closed
	piece                // the receive's id, offset; then data
	ready                // context, tag and signature, element and buffer lengths, the receive's id, key and messages seen
	recall               // the receive's id: it wants to be ready no more
	recalled             // the same, in answer

	revoke // context
	heeded // context, whether the sender has revoked it, and so passes that on
	agree  // context, the agreement's number, its step, flag, bid; then what the step needs

	// The origin of a window sends these.
	put   // window, offset; then data
	touch // window, and a touchRecord; then the operand
	mark  // window, kind, a lock's stamp or whether to answer
	// The target sends these.
	fetched // window, failure; or data in place of the text
	answer  // window, failure
	grant   // window, the clock, failure
	exposed // window: it has posted
	absent  // window: there is none
	round   // window, barrier, round, failure

	push    // window or loan, offset, bytes, the send's id, 0
	pull    // window or loan, offset, bytes, the receive's id, key
	refused // the id in a push or pull, failure

	fragment // nothing; then data, which comes before that of the next invoke or reply
	invoke   // window or service, method, the call's id or 0; then data
	reply    // the call's id, failure; or data in place of the text
	withdraw // the call's id

	striped // the receive's id, the bytes that come in stripes

	standstill // the rank that sent the token round, its lap
)

const maxWords = 6

var words = [...]int{
	cts: 5, fin: 2, credit: 2, refund: 1, starved: 1, want: 2, verdict: 2, abort: 4, lack: 2, over: 4, retract: 3, dropped: 1, piece: 2,
	ready: 5, recall: 1, recalled: 1, revoke: 1, heeded: 2, agree: 5,
	put: 2, touch: 6, mark: 3, fetched: 2, answer: 2, grant: 3, exposed: 1, absent: 1, round: 4,
	push: 5, pull: 5, refused: 2, invoke: 3, reply: 2, withdraw: 1, striped: 2, standstill: 2,
}

func putPrefix(record []byte, k kind) {
	binary.BigEndian.PutUint32(record, uint32(k)<<24|uint32(len(record)))
}

var errMalformed = errors.New("it sent a malformed record")

// receive acts on a bundle.
func (p *peer) receive(bundle []byte) {
	p.heard = true
	for len(bundle) > 0 && p.err == nil {
		n := 0
		if len(bundle) >= prefixLen {
			n = int(binary.BigEndian.Uint32(bundle) & (1<<24 - 1))
		}
		if n < prefixLen || n > len(bundle) || !p.receiveRecord(bundle[:n]) {
			p.breakOff(fmt.Errorf("%w (kind %#x)", errMalformed, bundle[0]))
			return
		}
		bundle = bundle[n:]
	}
}

func (p *peer) receiveRecord(record []byte) bool {
	k := kind(record[0])
	if k&isEnvelope != 0 {
		var v envelope
		if !v.decode(record) {
			return false
		}
		if isMailbox(v.key.Context) {
			v.key.Source = int32(p.number) // the sender does not know our number for it
		}
		p.onEnvelope(&v)
		return true
	}
	if int(k) >= len(words) || len(record) < prefixLen+8*words[k] {
		return false
	}
	var w [maxWords]uint64
	for i := range words[k] {
		w[i] = binary.BigEndian.Uint64(record[prefixLen+8*i:])
	}
	rest := record[prefixLen+8*words[k]:]
	if k >= put && k <= withdraw {
		return p.receiveOneSided(k, &w, rest)
	}
	switch k {
	case bye:
		p.onBye()
	case cts:
		return p.onCTS(w[0], w[1], verbs.RKey(w[2]), w[3], w[4])
	case fin:
		return p.onFIN(w[0], w[1] != 0)
	case credit:
		p.onCredit(Credit{int(w[0]), int(w[1])})
	case refund:
		p.collectiveCredit += int(w[0])
	case starved:
		p.onStarved(w[0])
	case want:
		p.onWant(pattern{w[0], int32(w[1])})
	case lack:
		p.onLack(pattern{w[0], int32(w[1])})
	case verdict:
		p.onVerdict(w[0] != 0, w[1] != 0)
	case retract:
		p.onRetract(pattern{w[0], int32(w[1])}, w[2])
	case dropped:
		p.onDropped(w[0])
	case ready:
		p.onReady(&w)
	case recall:
		p.onRecall(w[0])
	case recalled:
		p.onRecalled(w[0])
	case revoke:
		p.onRevoke(w[0])
	case heeded:
		p.onHeeded(w[0], w[1] != 0)
	case agree:
		return p.onAgree(agreementID{w[0], w[1]}, w[2], w[3], w[4], rest)
	case striped:
		return p.onStriped(w[0], w[1])
	case standstill:
		return p.onStandstill(w[0], w[1])
	case piece:
		return p.onPiece(w[0], w[1], rest)
	case abort, over:
		call := match.Key{Context: w[0], Lane: w[1], Source: match.Any, Tag: int32(w[2] & callMask)}
		switch err := p.failureOf(w[3], rest); {
		case err == nil:
			return false
		case k == abort:
			p.onAbort(call, err)
		default:
			p.onOver(call, err)
		}
	}
	return true
}

// control sends a control record as soon as the NIC next sends.
func (p *peer) control(k kind, w ...uint64) {
	p.record(k, 0, w...)
	p.hurry()
}

// record adds one to the open bundle, and returns the n bytes after its words, or nil if the peer has gone.
func (p *peer) record(k kind, n int, w ...uint64) []byte {
	record := p.reserve(prefixLen + 8*len(w) + n)
	if record == nil {
		return nil
	}
	putPrefix(record, k)
	for i, word := range w {
		binary.BigEndian.PutUint64(record[prefixLen+8*i:], word)
	}
	return record[prefixLen+8*len(w):]
}

// put adds an envelope record to the open bundle. The caller decides when that leaves.
func (p *peer) put(v *envelope) {
	if record := p.reserve(v.headerLen() + len(v.data)); record != nil {
		v.encode(record)
		p.carriesData = true
	}
}

func word(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
