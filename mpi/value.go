package mpi

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/verbena-mpi/verbena/internal/gobzero"
	"github.com/verbena-mpi/verbena/mpidev"
)

// ErrEncoding is a value that [encoding/gob] could not encode, here or at the rank that the error names, or could not decode.
// The communicator stays usable.
var ErrEncoding = errors.New("mpi: bad encoding")

// A parcel is a value as it travels. Its first byte says what follows.
type parcel []byte

const (
	holdsGob     = 0xb0 + iota // and after it the note of package gobzero
	holdsNil                   // which gob cannot encode
	holdsFailure               // the text of the error, so that no rank waits for a value that will never come
)

func wrap[T any](value T) parcel {
	if v := reflect.ValueOf(&value).Elem(); (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
		return parcel{holdsNil}
	}
	p, err := encodeValue(&value)
	if err != nil {
		return failure(err)
	}
	return p
}

func encodeValue[T any](value *T) (_ parcel, err error) {
	defer gobzero.Catch(&err)
	buf := bytes.NewBuffer([]byte{holdsGob})
	if err := gob.NewEncoder(buf).Encode(value); err != nil {
		return nil, err
	}
	note, err := gobzero.Note(reflect.ValueOf(value).Elem())
	return append(buf.Bytes(), note...), err
}

func decodeValue[T any](p parcel, value *T) (err error) {
	defer gobzero.Catch(&err)
	buf := bytes.NewBuffer(p[1:])
	if err := gob.NewDecoder(buf).Decode(value); err != nil {
		return err
	}
	return gobzero.Restore(reflect.ValueOf(value).Elem(), buf.Bytes())
}

func failure(err error) parcel { return append(parcel{holdsFailure}, err.Error()...) }

func (p parcel) is(kind byte) bool { return len(p) > 0 && p[0] == kind }

// err is the failure that the parcel holds, or nil.
func (p parcel) err(from int) error {
	if !p.is(holdsFailure) {
		return nil
	}
	return fmt.Errorf("%w: rank %d could not encode its value: %s", ErrEncoding, from, p[1:])
}

func unwrap[T any](p parcel, from int) (T, error) {
	var value, zero T
	switch {
	case p.is(holdsNil) || p.is(holdsFailure):
		return zero, p.err(from)
	case !p.is(holdsGob):
		return zero, fmt.Errorf("%w: rank %d sent a message that is no encoded value", ErrEncoding, from)
	}
	if err := decodeValue(p, &value); err != nil {
		return zero, fmt.Errorf("%w: the value from rank %d is no %v: %w", ErrEncoding, from, reflect.TypeFor[T](), err)
	}
	return value, nil
}

// SendValue sends any value that [encoding/gob] can encode, as one message for [RecvValue]. If it cannot be encoded, both
// calls return [ErrEncoding].
func SendValue[T any](c *Comm, value T, dest, tag int) error {
	p := wrap(value)
	if err := Send(c, p, dest, tag); err != nil {
		return err
	}
	return p.err(c.Rank())
}

// RecvValue receives what [SendValue] sent. The status counts bytes. From [ProcNull] comes the zero value.
func RecvValue[T any](c *Comm, source, tag int) (value T, status Status, err error) {
	p, status, err := RecvNew[byte](c, source, tag)
	if err == nil && source != ProcNull {
		value, err = unwrap[T](p, status.Source)
	}
	return value, status, err
}

// BcastValue returns the root's value at every rank: at the root itself, and elsewhere a copy. Other ranks' value is ignored.
//
// In this and the other collectives of values, a value that cannot be encoded is [ErrEncoding] at every rank. One that cannot
// be decoded is that only where it was to be.
//
// In an inter-communicator, values go to the other group, and the root is named as [Root] describes. A rank to which nothing
// goes gets the zero value, and one that gives [ProcNull] here or to [ScatterValues] hears of no failure.
func BcastValue[T any](c *Comm, value T, root int) (T, error) {
	var zero T
	if c == nil {
		return zero, mpidev.ErrNoContext
	}
	var p parcel
	if c.isRoot(root) {
		p = wrap(value)
	}
	length := []int{len(p)}
	return goOnRooted(c, Bcast(c, length, root), func(c *Comm) (T, error) {
		switch p, err := c.bcastBytes(p, length[0], root); {
		case err != nil || root == ProcNull:
			return zero, err
		case !c.isRoot(root):
			return unwrap[T](p, root)
		case parcel(p).is(holdsFailure):
			return unwrap[T](p, c.Rank())
		}
		return value, nil
	})
}

func (c *Comm) isRoot(root int) bool { return root == Root || root == c.Rank() && !c.IsInter() }

// bcastBytes returns the root's bytes, whose number all ranks know.
func (c *Comm) bcastBytes(b []byte, length, root int) ([]byte, error) {
	if !c.isRoot(root) {
		b = make([]byte, length)
	}
	return b, Bcast(c, b, root)
}

// partners says which ranks the caller exchanges values with, counted through both groups of an inter-communicator.
func (c *Comm) partners() (first, count int) {
	if c.IsInter() {
		return c.group.Endpoint(c.Size()), c.RemoteSize()
	}
	return 0, c.Size()
}

// GatherValues returns the ranks' values at the root, and nil elsewhere.
func GatherValues[T any](c *Comm, value T, root int) ([]T, error) {
	own := parcel{holdsNil}
	if root != Root && root != ProcNull {
		own = wrap(value)
	}
	return gatherValues[T](c, own, func(c *Comm, lengths []int) (all []byte, err error) {
		if c.isRoot(root) {
			all = make([]byte, total(lengths))
		}
		return all, Gatherv(c, all, Blocks{Counts: lengths}, own, root)
	})
}

// AllgatherValues returns the ranks' values at every rank.
func AllgatherValues[T any](c *Comm, value T) ([]T, error) {
	own := wrap(value)
	return gatherValues[T](c, own, func(c *Comm, lengths []int) ([]byte, error) {
		all := make([]byte, total(lengths))
		return all, Allgatherv(c, all, Blocks{Counts: lengths}, own)
	})
}

// gatherValues gives all lengths to all ranks, as that is also how they learn of a failure. Its length is negated.
func gatherValues[T any](c *Comm, own parcel, gather func(c *Comm, lengths []int) ([]byte, error)) ([]T, error) {
	if c == nil {
		return nil, mpidev.ErrNoContext
	}
	joint := c.joint()
	length, lengths := len(own), make([]int, joint.Size())
	if own.is(holdsFailure) {
		length = -length
	}
	return goOn(c, Allgather(joint, lengths, []int{length}), func(c *Comm) ([]T, error) {
		if failed := slices.IndexFunc(lengths, func(n int) bool { return n < 0 }); failed >= 0 {
			why, err := c.joint().bcastBytes(own, -lengths[failed], failed)
			if err != nil {
				return nil, err
			}
			if split := c.group.Split(); failed >= split {
				failed -= split
			}
			return nil, parcel(why).err(failed)
		}
		first, count := c.partners()
		all, err := gather(c, lengths[first:][:count])
		if err != nil || all == nil {
			return nil, err
		}
		return unwrapEach[T](all, lengths[first:][:count])
	})
}

func unwrapEach[T any](all []byte, lengths []int) (values []T, err error) {
	values = make([]T, len(lengths))
	for rank, n := range lengths {
		if values[rank], err = unwrap[T](all[:n], rank); err != nil {
			return nil, err
		}
		all = all[n:]
	}
	return values, nil
}

// ScatterValues returns to each rank a copy of its own among the root's values. Other ranks' values are ignored. If the root
// does not have one for each rank, that too is [ErrEncoding] at all.
func ScatterValues[T any](c *Comm, values []T, root int) (T, error) {
	var zero T
	if c == nil {
		return zero, mpidev.ErrNoContext
	}
	var all []byte
	var lengths []int
	if _, count := c.partners(); c.isRoot(root) {
		all, lengths = wrapEach(values, count)
	}
	length := []int{0}
	return goOnRooted(c, Scatter(c, length, lengths, root), func(c *Comm) (T, error) {
		own := make(parcel, length[0])
		switch err := Scatterv(c, own, all, Blocks{Counts: lengths}, root); {
		case err != nil || root == ProcNull:
			return zero, err
		case root == Root:
			return zero, parcel(all[:lengths[0]]).err(c.Rank())
		}
		return unwrap[T](own, root)
	})
}

// wrapEach lays n parcels end to end. If one is a failure, all are that.
func wrapEach[T any](values []T, n int) (all []byte, lengths []int) {
	forAll := func(p parcel) ([]byte, []int) { return slices.Repeat(p, n), slices.Repeat([]int{len(p)}, n) }
	if len(values) != n {
		return forAll(failure(fmt.Errorf("it has %d values for %d ranks", len(values), n)))
	}
	for _, value := range values {
		p := wrap(value)
		if p.is(holdsFailure) {
			return forAll(p)
		}
		all, lengths = append(all, p...), append(lengths, len(p))
	}
	return all, lengths
}
