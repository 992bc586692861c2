package mpi

import (
	"bytes"
	"context"
	"errors"
)

// A packedError is an error that can be sent, with its kinds and the start of its text.
type packedError struct {
	failed bool
	kinds  uint32 // a bit for each of packedKinds
	peer   int32  // of a PeerError, or -1
	text   [248]byte
}

// packedKinds has every kind that the package exports.
var packedKinds = [...]error{
	ErrInvalid, ErrRange, ErrNoHandler, ErrHandler, ErrTruncate, ErrMismatch, ErrPanic, ErrLimit, ErrCancelled, ErrRevoked,
	ErrClosed, ErrLeft, ErrCutOff, ErrTerminated, ErrEncoding, context.Canceled, context.DeadlineExceeded,
}

func packError(err error) packedError {
	if err == nil {
		return packedError{}
	}
	p := packedError{failed: true, peer: -1}
	for i, kind := range packedKinds {
		if errors.Is(err, kind) {
			p.kinds |= 1 << i
		}
	}
	if gone, ok := errors.AsType[*PeerError](err); ok {
		p.peer, err = int32(gone.Rank), gone.Err
	}
	copy(p.text[:], err.Error())
	return p
}

func (p *packedError) unpack() error {
	if !p.failed {
		return nil
	}
	err := &unpackedError{text: string(bytes.TrimRight(p.text[:], "\x00"))}
	for i, kind := range packedKinds {
		if p.kinds&(1<<i) != 0 {
			err.kinds = append(err.kinds, kind)
		}
	}
	if p.peer >= 0 {
		return &PeerError{Rank: int(p.peer), Err: err}
	}
	return err
}

type unpackedError struct {
	text  string
	kinds []error
}

func (e *unpackedError) Error() string   { return e.text }
func (e *unpackedError) Unwrap() []error { return e.kinds }
