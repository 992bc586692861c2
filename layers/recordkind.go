package layers

import "fmt"

// A RecordKind says what a [Record] is.
type RecordKind uint8

// The kinds of control record.
const (
	RecordPing RecordKind = iota
	RecordBye
	RecordCTS
	RecordFIN
	RecordCredit
	RecordRefund
	RecordStarved
	RecordWant
	RecordVerdict
	RecordAbort
	RecordLack
	RecordOver
	RecordRetract
	RecordDropped
	RecordPiece
	RecordReady
	RecordRecall
	RecordRecalled
	RecordRevoke
	RecordHeeded
	RecordAgree
	RecordPut
	RecordTouch
	RecordMark
	RecordFetched
	RecordAnswer
	RecordGrant
	RecordExposed
	RecordAbsent
	RecordRound
	RecordPush
	RecordPull
	RecordRefused
	RecordFragment
	RecordInvoke
	RecordReply
	RecordWithdraw
	RecordStriped
	RecordStandstill
)

// The kind of a message is RecordMessage, and any of the other bits.
const (
	RecordMessage RecordKind = 0x80

	IsRendezvous  RecordKind = 0x01 // the data will follow by WRITE
	IsCollective  RecordKind = 0x02
	IsOffer       RecordKind = 0x04 // a rendezvous out of turn, in answer to [RecordWant]
	ForAnyTag     RecordKind = 0x08 // that had no tag
	IsOldest      RecordKind = 0x10 // nothing older is held in the offer's context
	IsInquiry     RecordKind = 0x20 // no message, only the stamp of a collective that is waiting for one
	IsSynchronous RecordKind = 0x40
)

var controls = [...]struct {
	name  string
	words []string
}{
	RecordPing:     {"ping", nil},
	RecordBye:      {"bye", nil},
	RecordCTS:      {"cts", []string{"send", "receive", "key", "bytes", "offset"}},
	RecordFIN:      {"fin", []string{"receive", "delivered"}},
	RecordCredit:   {"credit", []string{"messages", "bytes"}},
	RecordRefund:   {"refund", []string{"bytes"}},
	RecordStarved:  {"starved", []string{"credits"}},
	RecordWant:     {"want", []string{"context", "tag"}},
	RecordVerdict:  {"verdict", []string{"taken", "wanted"}},
	RecordAbort:    {"abort", []string{"context", "lane", "call", "failure"}},
	RecordLack:     {"lack", []string{"context", "tag"}},
	RecordOver:     {"over", []string{"context", "lane", "call", "failure"}},
	RecordRetract:  {"retract", []string{"context", "tag", "send"}},
	RecordDropped:  {"dropped", []string{"send"}},
	RecordPiece:    {"piece", []string{"receive", "offset"}},
	RecordReady:    {"ready", []string{"context", "tag_signature", "lengths", "receive", "key_seen"}},
	RecordRecall:   {"recall", []string{"receive"}},
	RecordRecalled: {"recalled", []string{"receive"}},
	RecordRevoke:   {"revoke", []string{"context"}},
	RecordHeeded:   {"heeded", []string{"context", "revoked"}},
	RecordAgree:    {"agree", []string{"context", "number", "step", "flag", "bid"}},
	RecordPut:      {"put", []string{"window", "offset"}},
	RecordTouch:    {"touch", []string{"window", "offset", "extent", "stride", "operation", "start"}},
	RecordMark:     {"mark", []string{"window", "mark", "stamp"}},
	RecordFetched:  {"fetched", []string{"window", "failure"}},
	RecordAnswer:   {"answer", []string{"window", "failure"}},
	RecordGrant:    {"grant", []string{"window", "clock", "failure"}},
	RecordExposed:  {"exposed", []string{"window"}},
	RecordAbsent:   {"absent", []string{"window"}},
	RecordRound:    {"round", []string{"window", "barrier", "round", "failure"}},
	RecordPush:     {"push", []string{"window", "offset", "bytes", "send", "key"}},
	RecordPull:     {"pull", []string{"window", "offset", "bytes", "receive", "key"}},
	RecordRefused:  {"refused", []string{"id", "failure"}},
	RecordFragment: {"fragment", nil},
	RecordInvoke:   {"invoke", []string{"window", "method", "call"}},
	RecordReply:    {"reply", []string{"call", "failure"}},
	RecordWithdraw: {"withdraw", []string{"call"}},
	RecordStriped:  {"striped", []string{"receive", "bytes"}},

	RecordStandstill: {"standstill", []string{"origin", "lap"}},
}

// IsMessage reports whether k has the bit [RecordMessage].
func (k RecordKind) IsMessage() bool { return k&RecordMessage != 0 }

// Known reports whether the package can decode a record of the kind.
func (k RecordKind) Known() bool { return k.IsMessage() || int(k) < len(controls) }

// Words returns the names of a control record's words. The caller must not change them.
func (k RecordKind) Words() []string {
	if int(k) < len(controls) {
		return controls[k].words
	}
	return nil
}

func (k RecordKind) String() string {
	switch {
	case !k.Known():
		return fmt.Sprintf("kind %#02x", uint8(k))
	case !k.IsMessage():
		return controls[k].name
	case k&IsInquiry != 0:
		return "inquiry"
	case k&IsOffer != 0:
		return "offer"
	case k&IsRendezvous != 0:
		return "rendezvous"
	case k&IsSynchronous != 0:
		return "synchronous"
	}
	return "eager"
}
